"""Nodes that the provider has claimed give the right results inside ONNX Runtime."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx_cases import assert_same, edge_cases, graph_model, node_model, official_cases
from ort_sessions import nodes_taken, noise, run_plain, run_profiled, session

POOL = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}


def loadable(model):
    """ONNX Runtime refuses versions that are newer than itself, or older than opset 7."""
    model.ir_version = min(model.ir_version, 10)
    for opset in model.opset_import:
        opset.version = min(max(opset.version, 7), 22)
    return model


@pytest.mark.parametrize(
    "case",
    [case for case in official_cases() + edge_cases() if case.outputs],
    ids=lambda case: case.name,
)
def test_known_cases_pass_and_poolrt_runs_them(case):
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    outputs, count = run_profiled(loadable(model), case.inputs, claim="all")
    assert count == 1
    case.check(dict(zip(case.outputs, outputs, strict=True)))


def dynamic_model(shape):
    model = node_model("MaxPool", {"x": noise(1)}, outputs=("y", "i"), **POOL)
    model.graph.input[0].CopyFrom(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, shape))
    return model


@pytest.mark.parametrize("declared", [["n", "c", "h", "w"], None])
def test_one_session_runs_many_shapes_from_many_threads(declared):
    model = dynamic_model(declared)
    feeds = [{"x": noise(1 + i % 3, 2 + i, 5 + 23 * i, 200 - 19 * i)} for i in range(8)]
    assert nodes_taken(model, feeds[0]) == 1
    expected = [run_plain(model, feed) for feed in feeds]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 3
    ours = session(model, options)

    def check(number):
        for actual, right in zip(
            ours.run(None, feeds[number % 8]), expected[number % 8], strict=True
        ):
            assert_same(actual, right)

    with ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(check, range(200)))) == 200


def test_an_empty_batch():
    values, indices = session(dynamic_model(None)).run(None, {"x": noise(0, 3, 8, 8)})
    assert values.shape == indices.shape == (0, 3, 4, 4)


@pytest.mark.parametrize(
    ("produced", "read"),
    [(["y", "i"], ["y"]), (["y", "i"], ["i"]), (["y", "i"], ["i", "y"]), (["y", ""], ["y"])],
)
def test_outputs_that_are_unread_or_reordered(produced, read):
    feeds = {"x": noise(2, 3, 9, 9)}
    model = graph_model([helper.make_node("MaxPool", ["x"], produced, **POOL)], feeds, read)
    assert nodes_taken(model, feeds) == 1


def test_one_value_as_two_inputs():
    feeds = {"x": noise(1, 18, 9)}
    node = helper.make_node("Col2Im", ["x", "size", "size"], ["y"], pads=[1, 1, 1, 1])
    assert nodes_taken(graph_model([node], feeds, constants={"size": [3, 3]}), feeds) == 1


def test_an_initialiser_that_the_caller_overrides():
    feeds = {"x": noise(1, 4, 12), "image": np.array([4, 5])}
    model = node_model("Col2Im", feeds, {"block": [2, 2]})
    model.graph.initializer.append(numpy_helper.from_array(np.array([5, 4]), "image"))
    assert nodes_taken(model, feeds) == nodes_taken(model, {"x": feeds["x"]}) == 1


@pytest.mark.parametrize("shape_input", [[], [""], ["shape"]])
def test_pool_then_unpool(shape_input):
    side = 9 if shape_input == ["shape"] else 8
    feeds, window = {"x": noise(2, 3, side, side)}, {"kernel_shape": [2, 2], "strides": [2, 2]}
    nodes = [
        helper.make_node("MaxPool", ["x"], ["v", "i"], **window),
        helper.make_node("MaxUnpool", ["v", "i", *shape_input], ["y"], **window),
    ]
    model = graph_model(nodes, feeds, constants={"shape": [2, 3, side, side]}, opset=21)
    (y,), count = run_profiled(model, feeds)
    kept = y != 0
    assert (count, kept.sum()) == (2, 2 * 3 * 4 * 4)
    assert_same(y[kept], feeds["x"][kept])


def test_a_node_inside_a_branch():
    def branch(op):
        node = helper.make_node(op, ["x"], [op], **POOL)
        return helper.make_graph([node], op, [], [onnx.ValueInfoProto(name=op)])

    branches = {"then_branch": branch("MaxPool"), "else_branch": branch("LpPool")}
    for choice in (True, False):
        feeds = {"x": noise(1, 3, 9, 9), "choice": np.array(choice)}
        model = graph_model([helper.make_node("If", ["choice"], ["y"], **branches)], feeds)
        assert nodes_taken(model, feeds) == 1


def test_a_node_inside_a_function():
    opsets = [helper.make_opsetid("", 22), helper.make_opsetid("local", 1)]
    body = [helper.make_node("MaxPool", ["a"], ["b"], **POOL)]
    nodes = [
        helper.make_node("MaxPool", ["x"], ["pooled"], **POOL),
        helper.make_node("Shrink", ["pooled"], ["y"], domain="local"),
    ]
    feeds = {"x": noise(1, 3, 9, 9)}
    model = graph_model(nodes, feeds)
    model.opset_import.append(opsets[1])
    model.functions.append(helper.make_function("local", "Shrink", ["a"], ["b"], body, opsets))
    assert nodes_taken(model, feeds) == 2


def test_a_type_that_onnx_runtime_lacks():
    x = np.arange(8, dtype=np.int32).reshape(1, 4, 2)
    model = node_model("Col2Im", {"x": x}, {"image": [2, 3], "block": [2, 2]})
    (y,), count = run_profiled(model, {"x": x})
    assert (y.tolist(), count) == ([[[[0, 1 + 2, 3], [4, 5 + 6, 7]]]], 1)


def test_bad_data_is_an_error_and_the_session_lives_on():
    feeds = {"x": np.float32([[[5, 6]]]), "i": np.array([[[1, 2]]])}
    ours = session(node_model("MaxUnpool", feeds, kernel_shape=[2], strides=[2]))
    with pytest.raises(Exception, match=r"INVALID_ARGUMENT.*MaxUnpool.*99"):
        ours.run(None, feeds | {"i": np.array([[[1, 99]]])})
    assert ours.run(None, feeds)[0].tolist() == [[[0, 5, 6, 0]]]

"""With engine=onednn, oneDNN's own log shows it running where it is exact, and only there."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

ENGINE = ("--option", "engine=onednn")
IMAGE = (1, 16, 15, 15)
WINDOW = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1]}


def save_model(folder, op, shape, channels_last=False, **attributes):
    inputs, constants = ["in"], []
    if op == "Col2Im":
        for name in ("image_shape", "block_shape"):
            inputs.append(name)
            constants.append(numpy_helper.from_array(np.array(attributes.pop(name)), name))
    there, back = ([0, 3, 1, 2], [0, 2, 3, 1]) if channels_last else [range(len(shape))] * 2
    nodes = [
        helper.make_node("Transpose", ["x"], ["in"], perm=there),
        helper.make_node(op, inputs, ["out"], name="window", **attributes),
        helper.make_node("Transpose", ["out"], ["y"], perm=back)
        if channels_last
        else helper.make_node("Identity", ["out"], ["y"]),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, None)
    graph = helper.make_graph(nodes, "test", [x], [y], constants)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 22)]), folder / "m.onnx"
    )
    return folder / "m.onnx"


def small_integers(shape):
    return np.random.default_rng(0).integers(-9, 9, shape).astype(np.float32)


@pytest.fixture
def executed(command, tmp_path):
    """Checks a run against the reference, and gives (primitive, code) for each line of the log."""

    def run(x, op, env=None, **attributes):
        np.save(tmp_path / "x.npy", x)
        model = save_model(tmp_path, op, x.shape, **attributes)
        words = ("run", model, "--input", f"x={tmp_path / 'x.npy'}", "--output-dir")
        command(*words, tmp_path / "expected", "--device", "reference")
        env = {"ONEDNN_VERBOSE": 1, **(env or {})}
        log = command(*words, tmp_path / "actual", *ENGINE, env=env).stdout
        actual, expected = (np.load(tmp_path / name / "y.npy") for name in ("actual", "expected"))
        np.testing.assert_allclose(actual, expected, rtol=1e-6)
        lines = [line.split(",exec,cpu,")[1] for line in log.splitlines() if ",exec,cpu," in line]
        return [tuple(line.split(",")[:2]) for line in lines]

    return run


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    ("op", "attributes", "phases"),
    [
        ("MaxPool", {"strides": [2, 2]}, 1),
        ("AveragePool", {"count_include_pad": 1}, 1),
        ("AveragePool", {"dilations": [2, 2]}, 4),
        ("MaxPool", {"dilations": [3, 2], "strides": [1, 2]}, 3),
    ],
)
def test_pools_run_on_onednn(executed, op, attributes, phases, channels_last):
    log = executed(small_integers(IMAGE), op, channels_last=channels_last, **WINDOW, **attributes)
    pools = [code for primitive, code in log if primitive.startswith("pooling")]
    assert len(pools) == phases
    assert not any("ref" in code for code in pools)


@pytest.mark.parametrize(
    ("columns", "block", "stride", "reorders"), [((1, 32, 16), 2, 2, 1), ((1, 18, 36), 3, 1, 9)]
)
def test_col2im_runs_on_onednn(executed, columns, block, stride, reorders):
    shapes = {"image_shape": [8, 8], "block_shape": [block] * 2, "strides": [stride] * 2}
    log = executed(small_integers(columns), "Col2Im", **shapes)
    assert [primitive for primitive, _ in log] == ["reorder"] * reorders


@pytest.mark.parametrize(("blocks", "stride", "reorders"), [(449, 4, 0), (448, 4, 1), (449, 2, 1)])
def test_a_reorder_that_would_lose_elements_goes_to_native(executed, blocks, stride, reorders):
    shapes = {"image_shape": [blocks * stride], "block_shape": [1], "strides": [stride]}
    assert len(executed(small_integers((1, 37, blocks)), "Col2Im", **shapes)) == reorders


def test_a_transposition_into_a_strided_view_is_right(executed):
    log = executed(small_integers((1, 618, 392)), "MaxPool", kernel_shape=[3], dilations=[4])
    assert not any("matmul" in code for _, code in log)


@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_a_max_of_nan_or_minus_infinity_goes_to_native(executed, value):
    x = small_integers(IMAGE)
    x[0, -1, -2:, -2:] = value
    assert executed(x, "MaxPool", **WINDOW) == []


@pytest.mark.parametrize(
    "attributes",
    [
        {"kernel_shape": [13, 13]},  # a long sum
        {"kernel_shape": [2, 2], "pads": [2, 0, 0, 0]},  # a window of padding alone
        {**WINDOW, "strides": [4, 4], "ceil_mode": 1, "count_include_pad": 1},  # an overhang
    ],
)
def test_an_average_that_onednn_would_get_wrong_goes_to_native(executed, attributes):
    assert executed(small_integers((1, 16, 16, 16)), "AveragePool", **attributes) == []


def test_another_version_of_onednn_is_left_alone(executed, build):
    env = {"LD_PRELOAD": "libother_onednn.so", "LD_LIBRARY_PATH": build / "tests/onednn"}
    assert executed(small_integers(IMAGE), "MaxPool", env=env, **WINDOW) == []


@pytest.mark.parametrize(("batch", "engine"), [(127, "onednn"), (128, "native")])
def test_onednn_stops_at_2_gib(command, tmp_path, batch, engine):
    model = save_model(tmp_path, "MaxPool", (batch, 64, 256, 256), **WINDOW)
    nodes = json.loads(command("query", model, "--json", *ENGINE).stdout)["nodes"]
    (window,) = (node for node in nodes if node["name"] == "window")
    assert window["implementation"].startswith(engine)

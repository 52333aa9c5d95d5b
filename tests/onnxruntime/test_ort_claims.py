"""Which nodes the provider takes from ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from bench import exported
from onnx import helper
from onnx_cases import graph_model, node_model
from ort_sessions import nodes_taken, noise, run_plain, run_profiled, session

SMALL = {"kernel_shape": [2, 2], "strides": [2, 2]}


def between_convolutions(op, channels, outputs=("pooled",), dtype=np.float32, **attributes):
    axes = len(attributes.get("kernel_shape", "hw"))
    feeds = {"x": noise(1, channels, *[16] * axes, dtype=dtype)}
    nodes = [
        helper.make_node("Conv", ["x", "w"], ["mixed"]),
        helper.make_node(op, ["mixed"], outputs, **attributes),
        helper.make_node("Conv", ["pooled", "w"], ["y"]),
    ]
    weights = noise(channels, channels, *[1] * axes, dtype=dtype) / channels
    return graph_model(nodes, feeds, ["y", *outputs[1:]], {"w": weights}, opset=21), feeds


@pytest.mark.parametrize(
    ("op", "channels", "arguments", "taken"),
    [
        ("MaxPool", 32, SMALL, 0),
        ("AveragePool", 32, {"kernel_shape": [3, 3], "pads": [1] * 4}, 0),
        ("GlobalAveragePool", 32, {}, 0),
        ("AveragePool", 32, {"kernel_shape": [16, 16]}, 0),  # wide, but only one window
        ("MaxPool", 3, SMALL | {"dtype": np.float16}, 0),
        ("MaxPool", 32, SMALL | {"outputs": ["pooled", "indices"]}, 1),
        ("MaxPool", 32, {"kernel_shape": [13, 13], "pads": [6] * 4}, 1),
        ("MaxPool", 3, SMALL, 1),
        ("MaxPool", 32, {"kernel_shape": [3]}, 1),
        ("AveragePool", 32, {"kernel_shape": [2, 2, 2]}, 1),
        ("LpPool", 32, SMALL, 1),
    ],
)
def test_between_convolutions(op, channels, arguments, taken):
    model, feeds = between_convolutions(op, channels, **arguments)
    assert nodes_taken(model, feeds) == taken
    assert nodes_taken(model, feeds, claim="all") == 1


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.float16, np.uint8])
def test_a_lone_pool_is_taken(dtype):
    feeds = {"x": noise(1, 32, 8, 8, dtype=dtype)}
    assert nodes_taken(node_model("MaxPool", feeds, **SMALL), feeds) == 1


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (("DequantizeLinear", ["x", "scale"], {}), ("QuantizeLinear", ["b", "scale"], {})),
        (
            ("Transpose", ["x"], {"perm": [0, 3, 1, 2]}),
            ("Transpose", ["b"], {"perm": [0, 2, 3, 1]}),
        ),
    ],
)
def test_a_pool_that_onnx_runtime_fuses_is_left(before, after):
    feeds = {"x": noise(1, 8, 8, 8, dtype=np.uint8)}
    nodes = [
        helper.make_node(*before[:2], ["a"], **before[2]),
        helper.make_node("MaxPool", ["a"], ["b"], **SMALL),
        helper.make_node(*after[:2], ["y"], **after[2]),
    ]
    model = graph_model(nodes, feeds, constants={"scale": np.float32(0.5)}, opset=21)
    assert nodes_taken(model, feeds) == 0


def test_other_ops_are_left_even_where_poolrt_could_run_them():
    feeds = {"x": noise(1, 3, 4, 4)}
    assert nodes_taken(node_model("Flatten", feeds), feeds, claim="all") == 0


def test_random_pools_keep_the_shapes_of_plain_onnx_runtime():
    random = np.random.default_rng(0)
    counts = []
    for _ in range(120):
        size, kernel, stride, dilation = map(int, random.integers(1, [10, 4, 4, 3]))
        attributes = {"kernel_shape": [kernel], "strides": [stride], "dilations": [dilation]}
        attributes["ceil_mode"] = int(random.integers(2))
        attributes["auto_pad"] = str(random.choice(["NOTSET", "NOTSET", "VALID", "SAME_UPPER"]))
        if attributes["auto_pad"] == "NOTSET":
            attributes["pads"] = random.integers(0, kernel, 2).tolist()
        feeds = {"x": noise(1, 2, size)}
        model = node_model("LpPool", feeds, opset=int(random.choice([18, 22])), **attributes)
        try:
            run_plain(model, feeds)
        except Exception:  # nothing to compare with
            continue
        counts.append(nodes_taken(model, feeds))
    assert counts.count(1) > 40 and counts.count(0) > 10


@pytest.mark.parametrize("name", exported.NETWORKS)
def test_exported_networks_give_the_same_outputs(name):
    assert nodes_taken(exported.export(name, 48), {"x": noise(1, 3, 48, 48)}) >= 1


@pytest.mark.parametrize("name", ["squeezenet", "inception_v1", "shufflenet"])
def test_classic_networks_are_left_alone(name):
    model = onnx.load(Path(onnx.__file__).parent / f"backend/test/data/light/light_{name}.onnx")
    feeds = {x.name: noise(*x.shape) for x in session(model).get_inputs()}
    assert run_profiled(model, feeds)[1] == 0

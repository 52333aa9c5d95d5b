"""The window ops against ONNX's own tests, the edge cases, and ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator
from onnx_cases import (
    NOT_FOLLOWED,
    RANDOM_MODELS,
    assert_same,
    edge_cases,
    graph_model,
    node_cases,
    node_model,
    official_cases,
    onnx_runtime_outputs,
)


def test_all_official_cases_are_found():
    assert len(official_cases()) >= 73


@pytest.mark.parametrize("case", official_cases() + edge_cases(), ids=lambda case: case.name)
def test_case(driver, device_flags, case):
    if case.outputs is None:
        assert 'node "n"' in driver.error(case.model, case.inputs, device_flags)
    else:
        case.check(driver.run(case.model, case.inputs, device_flags))


def test_unpool_indices_address_the_actual_output(driver):
    (case,) = (case for case in node_cases(["MaxUnpool"]) if case.name == NOT_FOLLOWED)
    x, indices, shape = case.inputs.values()
    expected = np.zeros(shape, x.dtype)
    expected.flat[indices] = x
    assert_same(driver.run(case.model, case.inputs)["y"], expected)


@pytest.mark.parametrize("shape", [(2, 3, 7), (2, 3, 5, 7), (3, 5, 7), (1, 2, 3, 5, 3)])
def test_unpool_undoes_a_pool_of_odd_size(driver, device_flags, shape):
    axes = 2 if shape == (3, 5, 7) else len(shape) - 2
    window = {"kernel_shape": [2] * axes, "strides": [2] * axes}
    nodes = [
        helper.make_node("MaxPool", ["x"], ["pooled", "indices"], **window),
        helper.make_node("Shape", ["x"], ["shape"]),
        helper.make_node("MaxUnpool", ["pooled", "indices", "shape"], ["y"], **window),
    ]
    inputs = {"x": np.random.default_rng(0).uniform(1, 2, shape).astype(np.float32)}
    out = driver.run(graph_model(nodes, inputs, ("y", "pooled")), inputs, device_flags)
    kept = out["y"] != 0
    assert_same(out["y"][kept], inputs["x"][kept])
    assert_same(np.sort(out["y"][kept]), np.sort(out["pooled"], axis=None))


@pytest.mark.parametrize("dtype", [np.float64, np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize(
    ("op", "expected"), [("AveragePool", [-0.5, 7]), ("MaxPool", [3, 8]), ("LpPool", [5, 10])]
)
def test_every_float_type(driver, op, expected, dtype):
    x = np.array([[[3, -4], [6, 8]]], dtype)
    for name, attributes in ((op, {"kernel_shape": [2]}), (f"Global{op}", {})):
        y = driver.run(node_model(name, {"x": x}, **attributes), {"x": x})["y"]
        assert_same(y, np.array(expected, dtype).reshape(1, 2, 1), 1e-15)


def test_the_first_lp_pool_takes_a_fractional_p(driver):
    x = np.array([[[4, -9]]], np.float32)
    y = driver.run(node_model("LpPool", {"x": x}, opset=1, kernel_shape=[2], p=0.5), {"x": x})["y"]
    assert_same(y, np.array([[[25]]], np.float32), 1e-6)


def test_unbatched_col2im_wraps_integers(driver):
    x = np.array([[1, 200], [100, 4]], np.uint8)
    model = node_model("Col2Im", {"x": x}, {"image": [3], "block": [2]})
    assert_same(driver.run(model, {"x": x})["y"], np.array([[1, 44, 4]], np.uint8))


def test_one_model_runs_at_any_size(driver):
    model = node_model("GlobalMaxPool", {"x": np.zeros((1, 1, 1, 1), np.float32)})
    for extent in model.graph.input[0].type.tensor_type.shape.dim:
        extent.dim_param = "open"
    for shape in [(1, 3, 4, 5), (4, 1, 9, 2), (0, 2, 3, 3)]:
        x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
        assert_same(driver.run(model, {"x": x})["y"], x.max((2, 3), keepdims=True))


def random_node(rng):
    """A node of the kinds that ONNX Runtime gets right: no NaN, every window has a real tap, and
    automatic padding meets neither dilation, ceil mode nor a stride above the kernel."""
    op = str(rng.choice(["AveragePool", "MaxPool", "LpPool", "MaxUnpool", "Col2Im", "Global"]))
    axes = rng.integers(1, 4)
    kernel, strides, dilations = rng.integers(1, [[5], [4], [3]], (3, axes))
    pads = rng.integers(0, np.tile(kernel, 2))
    image = (kernel - 1) * dilations + rng.integers(1, 7, axes)
    leading = rng.integers(1, 4, 2)
    x = rng.integers(-9, 9, (*leading, *image)).astype(np.float32)
    window = {"strides": strides, "dilations": dilations, "pads": pads}
    if op == "Global":
        return str(rng.choice(["GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool"])), x, {}, {}
    if op == "Col2Im":
        blocks = (image + pads[:axes] + pads[axes:] - (kernel - 1) * dilations - 1) // strides + 1
        x = rng.integers(-9, 9, (leading[0], leading[1] * kernel.prod(), blocks.prod()))
        return op, x.astype(np.float32), {"image": image, "block": kernel}, window
    if op == "MaxUnpool":
        size = leading.prod() * ((image - 1) * strides + kernel).prod()
        indices = rng.integers(0, size, x.shape)
        return op, x, {"indices": indices}, {"kernel_shape": kernel, "strides": strides}

    window["ceil_mode"] = int(rng.integers(2))
    if rng.random() < 0.3:
        mode = str(rng.choice(["VALID", "SAME_UPPER", "SAME_LOWER"]))
        window = {"auto_pad": mode, "strides": np.minimum(strides, kernel)}
    setting = {"AveragePool": "count_include_pad", "MaxPool": "storage_order", "LpPool": "p"}[op]
    window[setting] = int(rng.integers(1, 4) if op == "LpPool" else rng.integers(2))
    return op, x, {}, {"kernel_shape": kernel, **window}


def test_random_nodes_match_onnx_runtime(driver):
    for seed in range(RANDOM_MODELS):
        op, x, constants, attributes = random_node(np.random.default_rng(seed))
        names = ("y", "indices") if op == "MaxPool" and seed % 2 else ("y",)
        model = node_model(op, {"x": x}, constants, names, 21, **attributes)
        outputs = driver.run(model, {"x": x}, ["--device", "reference"])
        right = onnx_runtime_outputs(model, {"x": x})
        if op == "Col2Im" and len(constants["image"]) != 2:  # ONNX Runtime errs on some of these
            (right["y"],) = ReferenceEvaluator(model).run(None, {"x": x})
        for name, expected in right.items():
            assert_same(outputs[name], expected, 1e-5, 1e-6, f"{seed=} {op} {x.shape} {attributes}")

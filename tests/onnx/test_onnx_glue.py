"""The ops that the host evaluates, against ONNX's own tests, NumPy and ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_cases import (
    GLUE_OPS,
    RANDOM_MODELS,
    Case,
    assert_same,
    graph_model,
    node_cases,
    node_model,
    onnx_runtime_outputs,
)

X = np.arange(24, dtype=np.float32).reshape(2, 1, 3, 4)
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]


def holds_numbers(case):
    return all(
        isinstance(x, np.ndarray | np.generic)
        and (x.dtype.kind in "iu" or x.dtype in ("e", "f", "d"))
        for x in [*case.inputs.values(), *case.outputs.values()]
    )


@pytest.mark.parametrize(
    "case", list(filter(holds_numbers, node_cases(GLUE_OPS))), ids=lambda case: case.name
)
def test_official_case(driver, case):
    op = case.model.graph.node[0].op_type
    if op in ("Cast", "Sub") and next(iter(case.inputs.values())).dtype.kind == "f":
        assert "integer" in driver.error(case.model, case.inputs)
    else:
        case.check(driver.run(case.model, case.inputs))


@pytest.mark.parametrize(
    ("op", "opset", "attributes", "expected"),
    [
        ("Reshape", 1, {"shape": [0, -1]}, X.reshape(2, 12)),
        ("Squeeze", 1, {"axes": [1]}, X[:, 0]),
        ("Squeeze", 11, {}, X[:, 0]),
        ("Unsqueeze", 11, {"axes": [-1, 0]}, X[None, ..., None]),
        ("Slice", 1, {"starts": [1, -3], "ends": [9, -1], "axes": [2, 3]}, X[..., 1:, -3:-1]),
        ("Slice", 9, {"starts": [1], "ends": [2]}, X[1:]),
        ("Concat", 1, {}, X),
        ("Cast", 1, {"to": "FLOAT"}, X),
        ("Pad", 1, {"paddings": [0] * 7 + [1]}, np.pad(X, [(0, 0)] * 3 + [(0, 1)])),
        ("Pad", 2, {"pads": [1] * 8, "value": -2.5}, np.pad(X, 1, constant_values=-2.5)),
        ("ReduceMean", 13, {"axes": [-1, -2], "keepdims": 0}, X.mean((2, 3))),
        ("ReduceMax", 17, {"axes": [1, 2]}, X.max((1, 2), keepdims=True)),
        ("ReduceMax", 1, {"keepdims": 0}, X.max()),
        ("ReduceMean", 18, {"noop_with_empty_axes": 1}, X),
    ],
)
def test_arguments_as_attributes(driver, op, opset, attributes, expected):
    model = node_model(op, {"x": X}, opset=opset, **attributes)
    assert_same(driver.run(model, {"x": X})["y"], expected)


@pytest.mark.parametrize(
    ("attribute", "value", "dtype"),
    [
        ("value_int", -3, np.int64),
        ("value_ints", list(range(100)), np.int64),
        ("value_float", 0.5, np.float32),
        ("value_floats", [1.5, 2.0], np.float32),
    ],
)
def test_constant_forms(driver, attribute, value, dtype):
    model = node_model("Constant", {}, **{attribute: value})
    assert_same(driver.run(model)["y"], np.array(value, dtype))


def test_sub_broadcasts_from_an_axis_before_opset_7(driver):
    x, b = X.astype(np.int64), np.array([5, 7])
    model = node_model("Sub", {"x": x}, {"b": b}, opset=6, broadcast=1, axis=0)
    assert_same(driver.run(model, {"x": x})["y"], x - b[:, None, None, None])


@pytest.mark.parametrize("dtype", INTEGERS)
def test_every_integer_type(driver, dtype):
    limits = np.iinfo(dtype)
    x = np.array([limits.min, limits.max, 0, 1, limits.max - 1], dtype)
    expected = {np.dtype(to).name: x.astype(to) for to in INTEGERS}
    nodes = [
        helper.make_node("Cast", ["x"], [name], to=helper.np_dtype_to_tensor_dtype(y.dtype))
        for name, y in expected.items()
    ]
    nodes.append(helper.make_node("Sub", ["x", "column"], ["difference"]))
    expected["difference"] = x - x[:, None]
    nodes.append(helper.make_node("Gather", ["x", "picks"], ["picked"]))
    expected["picked"] = x[[-1, 1]]
    outputs = driver.run(
        graph_model(nodes, {"x": x}, expected, {"column": x[:, None], "picks": [-1, 1]}), {"x": x}
    )
    for name, y in expected.items():
        assert_same(outputs[name], y, label=name)


def test_floats_are_cast_towards_zero(driver):
    x = np.array([2.9, -2.9, -(2.0**63), 2.0**63, 1e300, np.nan])
    y = driver.run(node_model("Cast", {"x": x}, to=TensorProto.INT64), {"x": x})["y"]
    assert_same(y, np.array([2, -2, -(2**63), -(2**63), 0, 0]))


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
def test_pads_that_crop_or_outgrow_the_tensor(driver, mode):
    rng = np.random.default_rng(0)
    nodes, constants, expected = [], {}, {}
    for name in map(str, range(40)):
        pads = rng.integers([0, 0, -1, -1], 12, (2, 4))
        kept = X[tuple(slice(max(-a, 0), min(b, 0) or None) for a, b in pads.T)]
        expected[name] = np.pad(kept, pads.T.clip(0), mode)
        constants[f"pads{name}"] = pads.ravel()
        nodes.append(helper.make_node("Pad", ["x", f"pads{name}"], [name], mode=mode))
    outputs = driver.run(graph_model(nodes, {"x": X}, expected, constants), {"x": X})
    for name, y in expected.items():
        assert_same(outputs[name], y, label=str(constants[f"pads{name}"]))


def test_a_zero_pad_before_a_max_is_data(driver):
    nodes = [
        helper.make_node("Pad", ["x", "pads"], ["padded"]),
        helper.make_node("MaxPool", ["padded"], ["y"], kernel_shape=[2]),
    ]
    inputs = {"x": np.array([[[-1, -2]]], np.float32)}
    model = graph_model(nodes, inputs, constants={"pads": [0, 0, 1, 0, 0, 1]})
    assert_same(driver.run(model, inputs)["y"], np.array([[[0, -1, 0]]], np.float32))


def test_slices_with_extreme_bounds_and_steps(driver):
    low, high = -(2**63), 2**63 - 1
    x = np.arange(10).reshape(5, 2)
    for start, end, step in [(high, low, -1), (low, high, high), (-1, low, low), (high, high, 2)]:
        constants = {"starts": [start], "ends": [end], "axes": [0], "steps": [step]}
        y = driver.run(node_model("Slice", {"x": x}, constants), {"x": x})["y"]
        assert_same(y, x[start:end:step])


def random_step(rng, x):
    """An op for `x`, its further inputs, its attributes, and its result."""
    axis = int(rng.integers(-x.ndim, x.ndim))
    extent = x.shape[axis]
    match int(rng.integers(9)):
        case 0:
            order = rng.permutation(x.ndim)
            return "Transpose", [], {"perm": order}, x.transpose(order)
        case 1:
            start, end = sorted(rng.choice(extent + 1, 2, replace=False))
            step = rng.choice([1, 2, -1, -2])
            if step < 0:
                start, end = end - 1, start - extent - 1
            y = x.take(np.arange(extent)[start:end:step], axis)
            return "Slice", [[start], [end], [axis], [step]], {}, y
        case 2:
            indices = rng.integers(-extent, extent, rng.integers(1, 4, 1 + (x.ndim < 3)), np.int32)
            return "Gather", [indices], {"axis": axis}, x.take(indices, axis)
        case 3:
            return "Concat", [x + 1], {"axis": axis}, np.concatenate([x, x + 1], axis)
        case 4:
            shape = [*rng.permutation(x.shape)[1:], -1]
            return "Reshape", [shape], {}, x.reshape(shape)
        case 5:
            pads = rng.integers(0, 3, (2, x.ndim))
            return "Pad", [pads.ravel(), np.float32(7)], {}, np.pad(x, pads.T, constant_values=7)
        case 6:
            axes = tuple(range(axis % x.ndim, x.ndim - int(rng.integers(2)))) or (-1,)
            return "ReduceMax", [axes], {}, x.max(axes, keepdims=True)
        case 7 if x.ndim in (3, 4, 5):
            kernel = [1] * (x.ndim - 3) + [min(2, x.shape[-1])]
            y = np.maximum(x[..., 1:], x[..., :-1]) if kernel[-1] == 2 else x
            return "MaxPool", [], {"kernel_shape": kernel}, y
        case 8 if x.ndim < 5:
            return "Unsqueeze", [[axis]], {}, np.expand_dims(x, axis)
    return "Flatten", [], {"axis": axis}, x.reshape(int(np.prod(x.shape[:axis])), -1)


def random_chain(seed):
    rng = np.random.default_rng(seed)
    y = x = rng.normal(size=rng.integers(1, 5, rng.integers(1, 5))).astype(np.float32)
    # In every fourth model all is constant, and is folded.
    inputs, constants = ({"t0": x}, {}) if seed % 4 else ({}, {"t0": x})
    nodes = []
    for number in range(6):
        op, arguments, attributes, y = random_step(rng, y)
        named = {f"{number}.{i}": argument for i, argument in enumerate(arguments)}
        constants |= named
        nodes.append(helper.make_node(op, [f"t{number}", *named], [f"t{number + 1}"], **attributes))
    model = graph_model(nodes, inputs, ["t6"], constants, 21)
    return Case(f"{seed=} {[node.op_type for node in nodes]}", model, inputs, {"t6": y}, rtol=0)


def test_random_chains(driver):
    for case in map(random_chain, range(RANDOM_MODELS)):
        case.check(driver.run(case.model, case.inputs))
        case.check(onnx_runtime_outputs(case.model, case.inputs))


@pytest.mark.parametrize(
    ("op", "arguments", "attributes", "expected"),
    [
        ("Reshape", [[5, -1]], {}, "cannot reshape [2, 1, 3, 4]"),
        ("Reshape", [[-1, -1]], {}, "cannot reshape"),
        ("Reshape", [[2**62, 2**62, -1]], {}, "cannot reshape"),
        ("Reshape", [[2, 1, 3, 4, 0]], {}, "cannot reshape"),
        ("Reshape", [[0, -1]], {"allowzero": 1}, "cannot reshape"),
        ("Reshape", [[24] + [1] * 16], {}, "17"),
        ("Flatten", [], {"axis": 5}, "axis 5 is out of range for a tensor of rank 4"),
        ("Squeeze", [[0]], {}, "cannot squeeze axis 0"),
        ("Unsqueeze", [[1, -5]], {}, "axis 1 is named twice"),
        ("Unsqueeze", [list(range(13))], {}, "rank 17 is past the limit"),
        ("Transpose", [], {"perm": [1, 0]}, "2 axes, but the input has rank 4"),
        ("Slice", [[0], [1], [0], [0]], {}, "step must not be 0"),
        ("Slice", [[0], [1, 1]], {}, "as many values as starts"),
        ("Gather", [[2]], {}, "index 2 is out of range for an extent of 2"),
        ("Gather", [[0.0]], {}, "the indices are float64"),
        ("Concat", [X[0]], {"axis": 0}, "cannot join float32 [2, 1, 3, 4] and float32 [1, 3, 4]"),
        ("Pad", [[1, 1]], {}, "4 axes need 8 pads, not 2"),
        ("Pad", [[-2] * 8], {}, "with no valid size"),
        ("Pad", [[2**62] * 8], {}, "with no valid size"),
        ("Pad", [[2**40] * 8], {}, "past the limit"),
        ("Pad", [[1] * 8, 1.0], {}, "must be one float32, not float64"),
        ("Pad", [[-2, 0, 0, 0, 1, 0, 0, 0]], {"mode": "edge"}, "only a constant can pad"),
        ("Cast", [], {"to": TensorProto.BOOL}, "element type bool is not supported"),
        ("Sub", [X.T], {}, "cannot subtract float32 [4, 3, 1, 2] from float32 [2, 1, 3, 4]"),
        ("ReduceMean", [[0, 2]], {}, "only trailing axes"),
    ],
)
def test_bad_arguments(driver, op, arguments, attributes, expected):
    constants = {f"argument{i}": argument for i, argument in enumerate(arguments)}
    message = driver.error(node_model(op, {"x": X}, constants, **attributes), {"x": X})
    assert f'node "n" ({op}, opset 22): ' in message
    assert expected in message


def test_wrap_needs_opset_19(driver):
    model = node_model("Pad", {"x": X}, {"pads": [1] * 8}, opset=18, mode="wrap")
    assert 'mode "wrap" needs opset 19 or later' in driver.error(model, {"x": X})


def test_constant_of_shape_takes_one_value(driver):
    value = numpy_helper.from_array(np.ones(2))
    model = node_model("ConstantOfShape", {}, {"shape": [3]}, value=value)
    assert "must have one element" in driver.error(model)

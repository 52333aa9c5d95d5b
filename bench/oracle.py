"""A case's inputs, and its right result in plain NumPy, which every contender must match."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from bench.case import DTYPES, Array, Case

# Wide enough for a peer that sums naively in the tensor's own type: the check is there to catch a
# different op, or float32 arithmetic on float64, and not to disqualify a fast peer.
RELATIVE_TOLERANCE = {"f64": 1e-11, "f32": 1e-4, "f16": 1e-2, "bf16": 5e-2}


def make_inputs(case: Case) -> list[Array]:
    """Seeded noise: signed for a max, so that zero padding shows, and positive for sums."""
    random = np.random.default_rng(0)
    dtype = np.dtype(DTYPES[case.dtype])
    if dtype.kind in "iu":
        return [case.copy(random.integers(0, 256, case.shape, np.uint8).view(dtype))]
    values = case.empty(case.shape, dtype)
    values[...] = random.random(case.shape, np.float32) + (-0.75 if case.is_max else 0.5)
    if case.op != "unpool":
        return [values]
    starts = np.indices(case.shape, sparse=True)[2:]
    positions = [
        start * stride + random.integers(0, kernel, case.shape)
        for start, stride, kernel in zip(starts, case.strides, case.kernel, strict=True)
    ]
    return [values, case.copy(np.ravel_multi_index(positions, case.image))]


def _axis_taps(case: Case, axis: int) -> Array:
    """The position of each window's taps, as windows by taps."""
    starts = np.arange(case.windows[axis]) * case.strides[axis] - case.pads[axis]
    return starts[:, None] + np.arange(case.kernel[axis]) * case.dilations[axis]


def _pool_axis(case: Case, values: Array, axis: int) -> Array:
    """Every pool here is separable, so it is done an axis at a time, on the first axis."""
    size, count = case.plane[axis], case.windows[axis]
    if not case.kernel:
        parts = [values[i * size // count : -(-(i + 1) * size // count)] for i in range(count)]
        return np.stack([part.max(0) if case.is_max else part.mean(0) for part in parts])
    taps = _axis_taps(case, axis)
    real = (taps >= 0) & (taps < size)
    padding = np.full_like(values[:1], -np.inf if case.is_max else 0)
    padded = np.concatenate([values, padding])
    result = padding.repeat(count, 0)
    for tap in np.where(real, taps, size).T:
        (np.maximum if case.is_max else np.add)(result, padded[tap], out=result)
    if case.op == "avg":
        counted = taps < size + case.pads[axis] if case.count_include_pad else real
        result /= counted.sum(1).reshape(-1, *[1] * (result.ndim - 1))
    return result


def _pool(case: Case, x: Array) -> Array:
    power = case.p_norm or 1
    values: Array = x.astype(np.float32 if case.is_max else np.float64) ** power
    for axis in range(len(case.plane)):
        values = np.moveaxis(_pool_axis(case, np.moveaxis(values, axis + 2, 0), axis), 0, axis + 2)
    return values ** (1 / power)


def _tap_views(case: Case, padded: Array) -> Iterator[Array]:
    """For each tap of the kernel, the elements of a padded image that it visits."""
    axes = list(zip(case.strides, case.dilations, case.windows, strict=True))
    for tap in np.ndindex(*case.kernel):
        spans = [slice(t * d, t * d + n * s, s) for t, (s, d, n) in zip(tap, axes, strict=True)]
        yield padded[:, :, *spans]


def _pad(case: Case, image: Array) -> Array:
    return np.pad(image, [(pad, pad) for pad in (0, 0, *case.pads)])


def _col2im(case: Case, x: Array) -> Array:
    padded = _pad(case, np.zeros(case.output_shape))
    columns = x.reshape(*case.output_shape[:2], -1, *case.windows)
    for tap, view in enumerate(_tap_views(case, padded)):
        view += columns[:, :, tap]
    inside = [slice(pad, pad + size) for pad, size in zip(case.pads, case.image, strict=True)]
    return padded[:, :, *inside]


def _im2col(case: Case, x: Array) -> Array:
    return np.stack(list(_tap_views(case, _pad(case, x))), 2).reshape(case.output_shape)


def _planes(array: Array) -> Array:
    return array.reshape(*array.shape[:2], -1)


def _unpool(case: Case, x: Array, indices: Array) -> Array:
    result = np.zeros(case.output_shape, x.dtype)
    np.put_along_axis(_planes(result), _planes(indices), _planes(x), 2)
    return result


def expected_output(case: Case, inputs: list[Array]) -> Array:
    ops: dict[str, Any] = {"col2im": _col2im, "im2col": _im2col, "unpool": _unpool}
    return case.copy(ops.get(case.op, _pool)(case, *inputs).astype(DTYPES[case.dtype]))


def is_right(case: Case, x: Array, expected: Array, outputs: list[Array]) -> bool:
    """Whether the values match, and the indices, in ONNX's form or PyTorch's, point at them."""
    values = outputs[0]
    if values.shape != expected.shape or values.dtype != expected.dtype:
        return False
    if case.indices:
        offsets = _planes(outputs[1]) % math.prod(case.plane)
        if not np.array_equal(np.take_along_axis(_planes(x), offsets, 2), _planes(expected)):
            return False
    if case.is_max or case.op in ("im2col", "unpool"):
        return np.array_equal(values, expected)
    tolerance = RELATIVE_TOLERANCE[case.dtype]
    return np.allclose(values.astype(np.float64), expected.astype(np.float64), tolerance, 0)

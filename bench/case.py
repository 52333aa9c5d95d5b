"""One benchmark case, in the format of workloads.json, and its tensors."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

DTYPES: dict[str, DTypeLike] = {
    "f32": np.float32,
    "f64": np.float64,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "u8": np.uint8,
    "i8": np.int8,
}
ALIGNMENT = 64


@dataclasses.dataclass(frozen=True)
class Case:
    """`shape` is N, C, spatial in either layout (N, C·taps, blocks for col2im).

    `op` is max, avg, lp, global_max, global_avg, adaptive_max, adaptive_avg, unpool, col2im or
    im2col. `pads` apply to both ends, and `image` is the spatial result of col2im and unpool.
    """

    name: str
    op: str
    dtype: str
    layout: str
    shape: Sequence[int]
    kernel: Sequence[int] = ()
    strides: Sequence[int] = ()
    pads: Sequence[int] = ()
    dilations: Sequence[int] = ()
    output_size: Sequence[int] = ()
    image: Sequence[int] = ()
    p_norm: int = 0
    ceil_mode: bool = False
    count_include_pad: bool = False
    indices: bool = False

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Case":
        return cls(**{f.name: record[f.name] for f in dataclasses.fields(cls) if f.name in record})

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in dataclasses.asdict(self).items() if value}

    @property
    def channels_last(self) -> bool:
        return self.layout == "channels_last"

    @property
    def dilated(self) -> bool:
        return any(dilation > 1 for dilation in self.dilations)

    @property
    def is_max(self) -> bool:
        return self.op.endswith("max")

    @property
    def plane(self) -> Sequence[int]:
        """The extents that the window slides over."""
        return self.image or self.shape[2:]

    @property
    def windows(self) -> list[int]:
        """How many windows there are along each axis."""
        if not self.kernel:
            return list(self.output_size or [1] * len(self.plane))
        counts = []
        axes = zip(self.plane, self.kernel, self.strides, self.pads, self.dilations, strict=True)
        for size, kernel, stride, pad, dilation in axes:
            room = size + 2 * pad - (kernel - 1) * dilation - 1
            last = room // stride
            if self.ceil_mode and room % stride and (last + 1) * stride < size + pad:
                last += 1
            counts.append(last + 1)
        return counts

    @property
    def output_shape(self) -> list[int]:
        batch, channels = self.shape[:2]
        if self.op == "im2col":
            return [batch, channels * math.prod(self.kernel), math.prod(self.windows)]
        if self.op == "col2im":
            channels //= math.prod(self.kernel)
        return [batch, channels, *(self.image or self.windows)]

    @property
    def bytes(self) -> int:
        """The size of all inputs and outputs."""
        read, written = math.prod(self.shape), math.prod(self.output_shape)
        indices = read * (self.op == "unpool") + written * self.indices
        return (read + written) * np.dtype(DTYPES[self.dtype]).itemsize + indices * 8

    def as_plain_pool(self) -> "Case":
        """A global pool, or an adaptive one that divides evenly, as max or avg; else itself."""
        axes = list(zip(self.plane, self.windows, strict=True))
        if self.kernel or any(size % count for size, count in axes):
            return self
        kernel = [size // count for size, count in axes]
        return dataclasses.replace(
            self,
            op="max" if self.is_max else "avg",
            kernel=kernel,
            strides=kernel,
            pads=[0] * len(axes),
            dilations=[1] * len(axes),
        )

    def empty(self, shape: Sequence[int], dtype: DTypeLike) -> Array:
        """An aligned array with axes N, C, spatial, and the case's layout in memory."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        block = np.empty(size + ALIGNMENT, np.uint8)
        flat = block[-block.ctypes.data % ALIGNMENT :][:size].view(dtype)
        if self.channels_last:
            return np.moveaxis(flat.reshape(shape[0], *shape[2:], shape[1]), -1, 1)
        return flat.reshape(shape)

    def copy(self, array: Array) -> Array:
        result = self.empty(array.shape, array.dtype)
        result[...] = array
        return result

    def stored(self, array: Array) -> Array:
        """The array with its axes in memory order."""
        return np.moveaxis(array, 1, -1) if self.channels_last else array

    def empty_outputs(self) -> list[Array]:
        dtypes = [DTYPES[self.dtype], *[np.int64] * self.indices]
        return [self.empty(self.output_shape, dtype) for dtype in dtypes]

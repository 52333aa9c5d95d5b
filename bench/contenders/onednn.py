"""Bare oneDNN 3: a prepared primitive on the tensors as they lie in memory."""

import ctypes
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from bench.contenders import Call, Contender, Job, Settings, Style, compile_library

# From dnnl_common_types.h and dnnl_types.h.
DATA_TYPES = {"f16": 1, "bf16": 2, "f32": 3, "i8": 5, "u8": 6, "f64": 7}
MAX, AVERAGE_WITH_PADDING, AVERAGE = 0x1FF, 0x2FF, 0x3FF
Dims = ctypes.c_int64 * 12


def _dims(*rows: Sequence[int]) -> Any:
    return (Dims * len(rows))(*(Dims(*row) for row in rows))


def _check(status: int) -> None:
    if status:
        raise RuntimeError(f"oneDNN returned status {status}")


class Library(Contender):
    def __init__(self, settings: Settings) -> None:
        prefix = settings.onednn_prefix
        flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ldnnl"]
        self.library = compile_library(Path(__file__).with_suffix(".c"), *flags)
        self.library.dnnl_version.restype = ctypes.POINTER(ctypes.c_int)
        self.version = ".".join(map(str, self.library.dnnl_version()[:3]))
        _check(self.library.pool_open())

    def styles(self, job: Job) -> Iterator[tuple[str, Style]]:
        if job.case.as_plain_pool().op in ("max", "avg") and not job.case.indices:
            yield "primitive", partial(self.prepare, job)

    def prepare(self, job: Job) -> Call:
        case = job.case.as_plain_pool()
        for index, array in enumerate(job.inputs + job.outputs):
            axes = _dims(array.shape, [step // array.itemsize for step in array.strides])
            data = ctypes.c_void_p(array.ctypes.data)
            _check(self.library.pool_bind(index, data, DATA_TYPES[case.dtype], array.ndim, axes))
        geometry = case.plane, case.windows, case.kernel, case.strides, case.pads, case.dilations
        ends = [
            max((count - 1) * stride + (kernel - 1) * dilation + 1 - size - pad, 0)
            for size, count, kernel, stride, pad, dilation in zip(*geometry, strict=True)
        ]
        gaps = [dilation - 1 for dilation in case.dilations]
        average = AVERAGE_WITH_PADDING if case.count_include_pad else AVERAGE
        window = _dims(case.strides, case.kernel, gaps, case.pads, ends)
        _check(self.library.pool_prepare(MAX if case.is_max else average, window))
        return self.library.pool_run

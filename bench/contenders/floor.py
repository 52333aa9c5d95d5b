"""The memory floor, called from Python like the rest."""

import ctypes
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from bench.contenders import Call, Contender, Job, Settings, Style, compile_library

PIECE_BYTES = 2048


class Library(Contender):
    version = ""

    def __init__(self, settings: Settings) -> None:
        self.threads = settings.threads
        self.library = compile_library(Path(__file__).with_suffix(".c"))

    def styles(self, job: Job) -> Iterator[tuple[str, Style]]:
        pieces = job.case.bytes // PIECE_BYTES + 1
        for threads in sorted({1, self.threads}):
            yield f"read, then write, on {threads}", partial(self.prepare, job, threads, threads)
            yield f"interleaved on {threads}", partial(self.prepare, job, pieces, threads)

    def prepare(self, job: Job, pieces: int, threads: int) -> Call:
        arrays = job.inputs + job.outputs
        buffers = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
        sizes = (ctypes.c_size_t * len(arrays))(*(array.nbytes for array in arrays))
        self.library.floor_prepare(buffers, sizes, len(arrays), len(job.inputs), pieces, threads)
        return self.library.floor_run

    def results(self, job: Job, returned: Any) -> None:
        return None

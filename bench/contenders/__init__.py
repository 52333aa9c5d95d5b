"""The libraries under test, a module each. A module is imported only in its own process."""

import ctypes
import dataclasses
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Protocol

from bench.case import Array, Case

PEERS = ("pytorch", "onnxruntime", "openvino", "onednn")
ENGINES = ("poolrt:native", "poolrt:onednn")  # poolrt with the engine forced

Call = Callable[[], Any]
# One way to call a library: it does all the set-up and returns the call to time. Either may raise
# if the library lacks the op. The call fills the job's outputs, unless `Contender.results` differs.
Style = Callable[[], Call]


@dataclasses.dataclass(frozen=True)
class Settings:
    name: str
    threads: int
    onednn_prefix: Path


@dataclasses.dataclass(frozen=True)
class Job:
    case: Case
    inputs: list[Array]
    outputs: list[Array]


class Contender(Protocol):
    version: str

    def styles(self, job: Job) -> Iterator[tuple[str, Style]]:
        """The named calling styles that might be the fastest."""

    def results(self, job: Job, returned: Any) -> list[Array] | None:
        """The outputs of a call, given what it returned; None if there is nothing to check."""
        return job.outputs


def compile_library(source: Path, *flags: str) -> ctypes.CDLL:
    """Builds a C file for this very CPU and loads it."""
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/{source.stem}.so"
        options = ["-O2", "-march=native", "-fopenmp", "-shared", "-fPIC"]
        subprocess.run(["cc", *options, "-o", library, source, *flags], check=True)
        return ctypes.CDLL(library)

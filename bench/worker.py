"""One contender in a process of its own, which is stopped whenever it is not its turn."""

import ctypes
import dataclasses
import gc
import importlib
import math
import multiprocessing
import os
import pickle
import signal
import statistics
import timeit
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bench import oracle
from bench.case import Array, Case
from bench.contenders import Call, Contender, Job, Settings

BATCH_SECONDS = 2e-4  # calls are timed in batches this long, so that the clock costs nothing
TRIAL_SECONDS = 8e-3  # per calling style
SLOW_SECONDS = 0.05  # a call this long needs no warming up
PR_SET_PDEATHSIG = 1

ENVIRONMENT = {
    "ORT_DISABLE_TELEMETRY": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # What a peer allocates is on huge pages, like our arrays, and stays mapped once freed.
    "GLIBC_TUNABLES": ":".join(
        f"glibc.malloc.{option}"
        for option in ("hugetlb=1", "mmap_max=0", f"trim_threshold={4 << 30}")
    ),
}


@dataclasses.dataclass(frozen=True)
class Trial:
    """A contender's fastest style with the right result; or, with no time, why there is none."""

    note: str
    seconds: float = math.inf


def median_seconds(call: Call, duration: float) -> float:
    """The median time of a call over about `duration` seconds, after one to warm the caches."""
    timer = timeit.Timer(call)
    first = timer.timeit(1)
    if first > SLOW_SECONDS:
        return first
    samples = [timer.timeit(1)]
    batch = math.ceil(BATCH_SECONDS / samples[0])
    while sum(samples) * batch < duration:
        samples.append(timer.timeit(batch) / batch)
    return statistics.median(samples)


class Server:
    """What a worker's process can be asked to do."""

    def __init__(self, contender: Contender) -> None:
        self.contender = contender
        self.call: Call | None = None

    def version(self) -> str:
        return self.contender.version

    def load(self, path: Path) -> Trial:
        case, inputs, expected = pickle.loads(path.read_bytes())
        return self.choose_style(case, inputs, expected)

    def choose_style(self, case: Case, inputs: list[Array], expected: Array) -> Trial:
        self.job = job = Job(case, [case.copy(array) for array in inputs], case.empty_outputs())
        best, best_style, style = Trial("lacks the op"), None, None
        for name, style in self.contender.styles(job):
            self.call = None  # ends the threads of the style before
            try:
                self.call = style()
                trial = self.try_call(name, self.call, expected)
            except Exception as error:  # each library refuses an op in its own way
                trial = Trial(f"refused: {' '.join(str(error).split())[:200]}")
            if trial.seconds < best.seconds:
                best, best_style = trial, style
            elif not best_style:
                best = trial
        if best_style and best_style is not style:
            self.call = None
            self.call = best_style()
        return best

    def try_call(self, name: str, call: Call, expected: Array) -> Trial:
        for output in self.job.outputs:
            output.fill(111)  # not the result that the style before left there
        outputs = self.contender.results(self.job, call())
        if outputs and not oracle.is_right(self.job.case, self.job.inputs[0], expected, outputs):
            return Trial("wrong result")
        return Trial(name, median_seconds(call, TRIAL_SECONDS))

    def time(self, duration: float) -> float:
        assert self.call
        return median_seconds(self.call, duration)


def _serve(connection: Connection, settings: Settings) -> None:
    # A stopped process cannot notice that its parent has gone.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    module = importlib.import_module(f"bench.contenders.{settings.name.partition(':')[0]}")
    server = Server(module.Library(settings))
    gc.freeze()
    while True:
        method, arguments = connection.recv()
        connection.send(getattr(server, method)(*arguments))


class Worker:
    """The parent's handle on a Server."""

    def __init__(self, settings: Settings) -> None:
        self.name = settings.name
        os.environ.update(ENVIRONMENT, OMP_NUM_THREADS=str(settings.threads))
        os.environ.pop("OMP_WAIT_POLICY", None)  # every library waits in its default way
        context = multiprocessing.get_context("spawn")
        self.connection, remote = context.Pipe()
        self.process = context.Process(target=_serve, args=(remote, settings))
        self.process.start()
        remote.close()

    def ask(self, method: str, *arguments: Any) -> Any:
        """Runs a method of the Server. Idle thread pools spin, so then the process is stopped."""
        assert self.process.pid
        os.kill(self.process.pid, signal.SIGCONT)
        try:
            self.connection.send((method, arguments))
            answer = self.connection.recv()
        except (EOFError, ConnectionError):
            raise SystemExit(f"the process of {self.name} has died") from None
        os.kill(self.process.pid, signal.SIGSTOP)
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.join()

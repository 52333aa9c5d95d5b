"""Times the contenders on a list of cases, in alternating rounds."""

import contextlib
import dataclasses
import math
import pickle
import statistics
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import oracle
from bench.case import Case
from bench.contenders import PEERS, Settings
from bench.worker import Trial, Worker

ROUND_SECONDS = 0.02
OUT_OF_THE_RACE = 3  # a peer whose trial takes this many times the best peer's gets no rounds


@dataclasses.dataclass
class Result:
    case: Case
    threads: int
    times: dict[str, float]  # in µs, of the contenders with the right result
    notes: dict[str, str]  # the calling style that won, or why there is no time

    @property
    def best_peer(self) -> str | None:
        return min(self.times.keys() & PEERS, key=self.times.__getitem__, default=None)

    @property
    def best(self) -> float | None:
        return self.times[self.best_peer] if self.best_peer else None

    def to_json(self) -> dict[str, Any]:
        return self.case.to_json() | {
            "threads": self.threads,
            "best_peer": self.best_peer,
            "best_us": self.best,
            "floor_us": self.times.get("floor"),
            "times_us": self.times,
            "notes": self.notes,
        }

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Result":
        return cls(Case.from_json(record), record["threads"], record["times_us"], record["notes"])


def _race_case(case: Case, workers: list[Worker], rounds: int, path: Path) -> dict[str, Trial]:
    inputs = oracle.make_inputs(case)
    path.write_bytes(pickle.dumps((case, inputs, oracle.expected_output(case, inputs)), 5))
    trials: dict[str, Trial] = {worker.name: worker.ask("load", path) for worker in workers}
    best = min((trials[name].seconds for name in trials.keys() & PEERS), default=math.inf)

    samples: dict[Worker, list[float]] = {}
    for worker in workers:
        limit = OUT_OF_THE_RACE * best if worker.name in PEERS else math.inf
        if trials[worker.name].seconds < limit:
            samples[worker] = []
    for _ in range(rounds):
        for worker, seconds in samples.items():
            seconds.append(worker.ask("time", ROUND_SECONDS))
    for worker, seconds in samples.items():
        trials[worker.name] = Trial(trials[worker.name].note, statistics.median(seconds))
    return trials


def race(
    cases: list[Case], names: list[str], threads: int, rounds: int, onednn_prefix: Path
) -> Iterator[Result]:
    """Yields a result per case, and shows progress on standard error."""
    with contextlib.ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "case"
        settings = [Settings(name, threads, onednn_prefix) for name in names]
        workers = [stack.enter_context(contextlib.closing(Worker(s))) for s in settings]
        versions = [f"{worker.name} {worker.ask('version')}".strip() for worker in workers]
        print(f"{', '.join(versions)}; threads: {threads}", file=sys.stderr)
        for number, case in enumerate(cases, 1):
            print(f"[{number}/{len(cases)}] {case.name}", file=sys.stderr)
            trials = _race_case(case, workers, rounds, path)
            times = {
                n: round(t.seconds * 1e6, 2) for n, t in trials.items() if t.seconds < math.inf
            }
            yield Result(case, threads, times, {name: trial.note for name, trial in trials.items()})

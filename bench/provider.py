"""Times models in ONNX Runtime with and without poolrt's provider, and prints Markdown."""

import argparse
import os
import re
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import numpy as np
import onnx
import onnxruntime

import poolrt.ort
from bench import exported, onnx_models, suites
from bench.case import Case
from bench.contenders import Job
from bench.report import markdown_table
from bench.worker import median_seconds

ROUNDS = 7
ROUND_SECONDS = 0.05
IMAGE_SIDE = 224


def _lone_node(case: Case) -> bytes:
    job = Job(case, [np.empty(case.shape, np.float32)], case.empty_outputs())
    return next(onnx_models.models(job))[1]


def models() -> Iterator[tuple[str, Callable[[], bytes]]]:
    indices = next(case for case in suites.workloads() if case.name == "segnet_indices")
    box = Case(
        "", "avg", "f32", "channels_first", [1, 3, 224, 224], [15, 15], [1, 1], [7, 7], [1, 1]
    )
    yield "lone 2x2 MaxPool with indices, 64x180x240", partial(_lone_node, indices)
    yield "lone 15x15 AveragePool, 3x224x224", partial(_lone_node, box)
    for name in exported.NETWORKS:
        yield name, partial(exported.export, name, IMAGE_SIDE)
    for path in sorted(Path(onnx.__file__).parent.glob("backend/test/data/light/*.onnx")):
        yield path.stem, path.read_bytes


def _options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.force_spinning_stop", "1")  # between runs
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    return options


def compare(model: bytes, threads: int) -> list[str]:
    """The nodes taken, the two times and their ratio, once the outputs are seen to agree."""
    plain = onnxruntime.InferenceSession(model, _options(threads))
    ours = onnxruntime.InferenceSession(model, poolrt.ort.session_options(_options(threads)))
    random = np.random.default_rng(0)
    feeds = {x.name: random.random(x.shape, np.float32) for x in plain.get_inputs()}
    calls = [partial(session.run, None, feeds) for session in (plain, ours)]
    for expected, actual in zip(calls[0](), calls[1](), strict=True):
        exact = expected.dtype.kind == "i"
        np.testing.assert_allclose(actual, expected, rtol=0, atol=0 if exact else 1e-4)

    rounds = [[median_seconds(call, ROUND_SECONDS) for call in calls] for _ in range(ROUNDS)]
    before, after = map(statistics.median, zip(*rounds, strict=True))
    groups = ours.get_provider_graph_assignment_info()
    taken = sum(group.ep_name == poolrt.ort.PROVIDER for group in groups)
    return [str(taken), f"{before * 1e3:.2f}", f"{after * 1e3:.2f}", f"{before / after:.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.provider", description=__doc__)
    parser.add_argument("--threads", type=int, default=1, metavar="N", help="default 1")
    parser.add_argument("--cases", type=re.compile, default="", metavar="REGEX", help="by name")
    arguments = parser.parse_args()
    onnxruntime.set_default_logger_severity(3)
    rows = []
    for name, build in models():
        if arguments.cases.search(name):
            print(name, file=sys.stderr)
            rows.append([name, *compare(build(), arguments.threads)])
    print(markdown_table(["model", "nodes taken", "plain, ms", "poolrt, ms", "gain"], rows))


if __name__ == "__main__":
    main()

"""The benchmark's own logic. Nothing here depends on how long anything takes."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from bench import oracle, report, suites
from bench.__main__ import merge
from bench.case import Case
from bench.contenders import PEERS, Contender, Job, Settings, pytorch
from bench.race import Result
from bench.worker import Server

ROOT = Path(__file__).parents[2]
WORKLOADS = {case.name: case for case in suites.workloads()}


@pytest.fixture(scope="module", autouse=True)
def restore_autograd():
    """The PyTorch contender turns it off for the whole process."""
    with torch.enable_grad():
        yield


def problem(case):
    inputs = oracle.make_inputs(case)
    return inputs, oracle.expected_output(case, inputs)


def test_cases_keep_the_format_of_the_workloads():
    records = json.loads((ROOT / "bench/workloads.json").read_text())
    assert [case.to_json() for case in WORKLOADS.values()] == records


def test_random_cases_follow_their_seed_and_cover_every_kind():
    cases = suites.random_cases(300, seed=5)
    assert cases[:20] == suites.random_cases(20, seed=5)
    assert [c.shape for c in cases[:20]] != [c.shape for c in suites.random_cases(20, seed=6)]
    assert {case.op for case in cases} == set(suites.OP_WEIGHTS)
    assert {case.dtype for case in cases} == {"f32", "f64", "f16", "bf16", "u8", "i8"}
    assert {len(case.plane) for case in cases} == {1, 2, 3}
    for kind in ("channels_last", "indices", "dilated", "ceil_mode", "count_include_pad"):
        assert {getattr(case, kind) for case in cases} == {False, True}


@pytest.mark.parametrize("name", ["resnet_stem_indices", "segnet_indices_nhwc"])
def test_tensors_are_aligned_and_dense_in_their_layout(name):
    case = WORKLOADS[name]
    arrays = oracle.make_inputs(case) + case.empty_outputs()
    assert all(array.ctypes.data % 64 == 0 for array in arrays)
    assert all(case.stored(array).flags.c_contiguous for array in arrays)
    assert sum(array.nbytes for array in arrays) == case.bytes


def test_the_oracle_agrees_with_pytorch():
    library = pytorch.Library(Settings("pytorch", 1, ROOT))
    seen = set()
    for case in suites.random_cases(500, seed=7):
        pytorch_lacks_it = (case.op == "avg" and case.dilated) or case.dtype not in ("f32", "f64")
        if case.bytes > 1_000_000 or pytorch_lacks_it:
            continue
        inputs, expected = problem(case)
        job = Job(case, inputs, case.empty_outputs())
        outputs = library.results(job, dict(library.styles(job))["functional"]()())
        assert oracle.is_right(case, inputs[0], expected, outputs), case
        seen.add(case.op)
    assert seen == set(suites.OP_WEIGHTS)


def test_a_wrong_index_is_caught():
    case = Case("c", "max", "f32", "channels_first", [1, 1, 4], [2], [2], [0], [1], indices=True)
    x, expected = np.float32([[[1, 2, 4, 3]]]), np.float32([[[2, 4]]])
    assert oracle.is_right(case, x, expected, [expected, np.array([[[1, 2]]])])
    assert not oracle.is_right(case, x, expected, [expected, np.array([[[1, 3]]])])


class Scripted(Contender):
    def __init__(self, names, expected):
        self.names, self.expected = names, expected

    def styles(self, job):
        calls = {
            "right": lambda: np.copyto(job.outputs[0], self.expected),
            "wrong": lambda: np.copyto(job.outputs[0], self.expected + 1e-3),
            "idle": lambda: None,
            "raises": lambda: 1 / 0,
        }
        for name in self.names:
            yield name, lambda name=name: calls[name]


@pytest.mark.parametrize(
    ("styles", "note"),
    [
        (["wrong", "right", "idle", "raises"], "right"),
        (["wrong"], "wrong result"),
        (["raises"], "refused: division by zero"),
        ([], "lacks the op"),
    ],
)
def test_only_a_style_with_the_right_result_is_timed(styles, note):
    case = WORKLOADS["tiny"]
    inputs, expected = problem(case)
    server = Server(Scripted(styles, expected))
    trial = server.choose_style(case, inputs, expected)
    assert (trial.note, trial.seconds < np.inf) == (note, note == "right")
    if note == "right":
        server.job.outputs[0].fill(0)
        server.time(1e-4)
        np.testing.assert_array_equal(server.job.outputs[0], expected)


def result(name, threads=1, **times):
    return Result(WORKLOADS[name], threads, times, dict.fromkeys(times, ""))


def test_the_report_states_the_figures():
    text = report.markdown(
        [
            result("tiny", poolrt=2, pytorch=1, onednn=3, floor=0.5),
            result("box31", poolrt=200, pytorch=9600, openvino=2400, floor=50),
            result("vgg_last", poolrt=30, onnxruntime=40, floor=10),
            result("box31", threads=2, poolrt=125),
        ]
    )
    assert "best peer: geometric mean **2.00** over 3 cases, from 0.50 (tiny) to 12.00" in text
    assert "Slower than the best peer: tiny (0.50)." in text
    assert "4 times the floor: vgg_last (1.33)." in text
    assert "a gain under 1.7: box31 (1.60)." in text


def test_a_new_failure_replaces_a_reused_time():
    results = [result("tiny", poolrt=2, pytorch=1), result("tiny", threads=2, poolrt=3)]
    merge(results, Result(WORKLOADS["tiny"], 1, {"floor": 0.5}, {"floor": "", "poolrt": "wrong"}))
    assert [r.times for r in results] == [{"pytorch": 1, "floor": 0.5}, {"poolrt": 3}]


def test_a_whole_run(tmp_path):
    names = ["poolrt", "poolrt:onednn", *PEERS, "floor"]
    saved, chart = tmp_path / "results.json", tmp_path / "chart.svg"
    options = ["--cases", "^(tiny|resnet_head_nhwc)$", "--rounds", "1", "--contenders", *names]
    command = [sys.executable, "-m", "bench", *options, "--json", saved, "--chart", chart]
    run = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True, check=True)
    records = json.loads(saved.read_text())
    assert [set(record["times_us"]) for record in records] == [set(names)] * 2
    assert run.stdout.strip() == report.markdown([Result.from_json(r) for r in records])
    assert "resnet_head_nhwc" in chart.read_text()

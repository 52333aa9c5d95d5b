"""Each engine of `cpu` against `reference`. $POOLRT_CASES sets the count for a long run."""

import json
import os
from collections import Counter

import pytest

# 2000 reach the edge cases of float32, and random ones of each op.
CASES = int(os.environ.get("POOLRT_CASES", "2000"))


@pytest.fixture(scope="module")
def engines_used(command):
    """Runs the check, which must pass, and counts the cases by op and engine."""

    def check(*flags, cases=CASES, env=None):
        result = command("check", "cpu", "--json", "--cases", cases, *flags, env=env)
        used = Counter()
        for row in json.loads(result.stdout)["ops"]:
            for name, count in row["implementations"].items():
                used[row["op"], name.split()[0]] += count
        assert used.total() == cases, "cpu declines nothing"
        return used

    return check


@pytest.mark.parametrize(("seed", "engine"), [(0, "auto"), (1, "native"), (2, "onednn")])
def test_an_engine_agrees_with_the_reference(engines_used, seed, engine):
    used = engines_used("--option", f"engine={engine}", "--seed", seed)
    on_onednn = {op for op, name in used if name == "onednn"}
    if engine == "onednn":
        assert on_onednn >= {"max_pool", "average_pool", "col2im"}
    if engine == "native":
        assert not on_onednn


@pytest.mark.parametrize(("seed", "level"), [(3, "baseline"), (4, "avx2")])
def test_a_lower_simd_level_agrees(engines_used, seed, level):
    used = engines_used("--option", "engine=native", "--option", f"simd={level}", "--seed", seed)
    assert {name for _, name in used} == {"native"}


# On AVX2, oneDNN's 8-bit max would reach outside a tensor of few channels.
@pytest.mark.parametrize("instructions", ["ALL", "AVX2"])
@pytest.mark.parametrize(
    ("op", "dtype"),
    [
        ("max_pool", "float32"),
        ("max_pool", "int8"),
        ("average_pool", "float32"),
        ("col2im", "float32"),
    ],
)
def test_onednn_agrees_on_each_instruction_set(engines_used, instructions, op, dtype):
    flags = ("--option", "engine=onednn", "--op", op, "--type", dtype, "--seed", 3)
    used = engines_used(*flags, cases=CASES // 10, env={"ONEDNN_MAX_CPU_ISA": instructions})
    assert used[op, "onednn"] > 0

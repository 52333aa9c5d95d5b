"""Times the headers of poolrt emit-c beside the cpu plugin and plain loops, on one thread."""

import argparse
import ctypes
import hashlib
import os
import re
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from bench import onnx_models, oracle, suites
from bench.case import Case
from bench.contenders import Call, Job, Settings
from bench.contenders.poolrt import Library
from bench.report import markdown_table
from bench.worker import median_seconds

ROUNDS = 5
ROUND_SECONDS = 0.01
COMPILER = ("cc", "-O2", "-march=native", "-shared", "-fPIC")
LOOP_OPS = {"max": "MAX", "avg": "AVERAGE", "lp": "LP", "col2im": "COL2IM"}
HEADER_USER = """
const size_t workspace_bytes = NET_WORKSPACE_BYTES;
int run(const float *x, float *y, int64_t *indices, void *workspace)
{
    return net_run(x, y, %s workspace);
}
"""


def compile_source(text: str, folder: Path) -> Path:
    """A library, which is kept for the next run."""
    library = folder / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.so"
    if not library.exists():
        command = [*COMPILER, "-xc", "-", "-o", str(library), "-lm"]
        subprocess.run(command, input=text, text=True, check=True)
    return library


def header_source(case: Case, build: Path, folder: Path) -> str:
    job = Job(case, [case.empty(case.shape, np.float32)], case.empty_outputs())
    model, header = folder / f"{case.name}.onnx", folder / f"{case.name}.h"
    model.write_bytes(next(onnx_models.models(job))[1])
    subprocess.run([build / "bin/poolrt", "emit-c", model, "-o", header], check=True)
    return header.read_text() + HEADER_USER % ("indices," * case.indices)


def loop_source(case: Case) -> str:
    case = case.as_plain_pool()
    batch, channels = case.output_shape[:2]
    sizes = {"IMAGE": case.plane, "WINDOWS": case.windows, "KERNEL": case.kernel}
    sizes |= {"STRIDE": case.strides, "PAD": case.pads, "DILATION": case.dilations}
    macros = {
        "OP": LOOP_OPS[case.op],
        "OUTER": batch if case.channels_last else batch * channels,
        "INNER": channels if case.channels_last else 1,
        "INDICES": int(case.indices),
        "COUNT_PADDING": int(case.count_include_pad),
    }
    for name, values in sizes.items():
        macros[name] = ", ".join(map(str, [int(name != "PAD")] * (3 - len(values)) + [*values]))
    defines = "".join(f"#define {name} {value}\n" for name, value in macros.items())
    return defines + Path(__file__).with_name("plain_loops.c").read_text()


def build_case(build: Path, case: Case) -> tuple[Path, Path]:
    folder = build / "emitted"
    folder.mkdir(exist_ok=True)
    header = compile_source(header_source(case, build, folder), folder)
    return header, compile_source(loop_source(case), folder)


def time_case(case: Case, header: Path, loops: Path) -> list[float]:
    """Seconds for the header, the plugin and the loops, whose results are checked first."""
    job = Job(case, oracle.make_inputs(case), case.empty_outputs())
    emitted = ctypes.CDLL(str(header))
    workspace = np.empty(ctypes.c_size_t.in_dll(emitted, "workspace_bytes").value, np.uint8)
    arrays = job.inputs[0], job.outputs[0], job.outputs[-1], workspace
    pointers = [ctypes.c_void_p(array.ctypes.data) for array in arrays]
    _, plugin = next(Library(Settings("poolrt", 1, Path())).styles(job))
    calls: list[Call] = [
        partial(emitted.run, *pointers),
        plugin(),
        partial(ctypes.CDLL(str(loops)).run, *pointers[:3]),
    ]
    expected = oracle.expected_output(case, job.inputs)
    for call in calls:
        for output in job.outputs:
            output.fill(111)
        call()
        if not oracle.is_right(case, job.inputs[0], expected, job.outputs):
            sys.exit(f"{case.name}: wrong result from {call}")
    rounds = [[median_seconds(call, ROUND_SECONDS) for call in calls] for _ in range(ROUNDS)]
    return [statistics.median(samples) for samples in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.emitted", description=__doc__)
    parser.add_argument("--cases", type=re.compile, default="", metavar="REGEX", help="by name")
    parser.add_argument("--compile-only", action="store_true", help="a later run reuses the result")
    arguments = parser.parse_args()
    cases = [
        case
        for case in suites.workloads()
        if case.dtype == "f32"
        and case.as_plain_pool().op in LOOP_OPS
        and arguments.cases.search(case.name)
    ]
    build = Path(os.environ.get("POOLRT_BUILD", "build")).resolve()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        libraries = list(pool.map(partial(build_case, build), cases))
    if arguments.compile_only:
        return
    times = {case.name: time_case(case, *pair) for case, pair in zip(cases, libraries, strict=True)}
    rows = [[name, *(f"{s * 1e6:.1f}" for s in seconds)] for name, seconds in times.items()]
    print(markdown_table(["case", "header, µs", "plugin, µs", "plain loops, µs"], rows))
    header, plugin, loops = map(statistics.geometric_mean, zip(*times.values(), strict=True))
    print(f"\nGeometric means of {len(times)} cases:")
    print(f"header / plugin {header / plugin:.2f}, plain loops / header {loops / header:.1f}")


if __name__ == "__main__":
    main()

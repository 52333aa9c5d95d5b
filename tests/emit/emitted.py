"""Emits headers, builds them into one program, runs it, and compares with `reference`."""

import itertools
from dataclasses import dataclass
from urllib.parse import unquote

import numpy as np
import onnx
from onnx import compose, helper, numpy_helper
from onnx_cases import assert_same

WARNINGS = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")
SANITIZED = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")
C_TYPES = {"float32": "float", "float64": "double", "float16": "uint16_t", "bfloat16": "uint16_t"}
# An ulp for the short floats; for the others, what the cpu plugin promises.
TOLERANCES = {"float32": 1e-5, "float64": 1e-12, "float16": 2**-10, "bfloat16": 2**-7}

# Every buffer has its exact size, for AddressSanitizer to guard, and starts out as NaNs.
DRIVER = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *dirty(size_t bytes)
{
    return memset(malloc(bytes + !bytes), 0xff, bytes);
}

static void *load(size_t bytes)
{
    void *data = dirty(bytes);
    if (fread(data, 1, bytes, stdin) != bytes)
        abort();
    return data;
}
"""


@dataclass
class Job:
    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]


@dataclass
class Emitted:
    name: str
    inputs: list[np.ndarray]
    expected: dict[str, np.ndarray]  # in the graph's order


def side_by_side(jobs):
    """A job for each opset that does the work of all its jobs, so that they share their kernels."""
    merged = {}
    for number, job in enumerate(jobs):
        prefix = f"job{number}_"
        model = compose.add_prefix(job.model, prefix)
        inputs = {prefix + name: x for name, x in job.inputs.items()}
        whole = merged.setdefault(model.opset_import[0].version, Job(model, inputs))
        if whole.model is not model:
            whole.model.graph.MergeFrom(model.graph)
            whole.inputs |= inputs
    return list(merged.values())


def c_call(emitted):
    """A block that reads the inputs, runs, and writes the status and the outputs."""
    macro = emitted.name.upper()
    lines, names = [], []
    for side, arrays in ("input", emitted.inputs), ("output", emitted.expected.values()):
        for number, x in enumerate(arrays):
            kind = C_TYPES.get(x.dtype.name, f"{x.dtype.name}_t")
            source = "load" if side == "input" else "dirty"
            elements = f"{macro}_{side.upper()}{number}_ELEMENTS"
            lines.append(
                f"{kind} *{side}{number} = ({kind} *){source}({elements} * sizeof({kind}));"
            )
            names.append(f"{side}{number}")
    lines.append(f"void *workspace = dirty({macro}_WORKSPACE_BYTES);")
    names.append("workspace")
    lines.append(f"putchar({emitted.name}_run({', '.join(names)}));")
    for number, y in enumerate(emitted.expected.values()):
        lines.append(f"fwrite(output{number}, 1, {y.nbytes}, stdout);")
    return "\n".join(["{", *lines, *(f"free({name});" for name in names), "}"])


class Workshop:
    def __init__(self, folder, command, run):
        self.folder = folder
        self._command = command
        self._run = run
        self._numbers = itertools.count()

    def save(self, job):
        """The job as arguments of the command."""
        stem = self.folder / str(next(self._numbers))
        onnx.save(job.model, f"{stem}.onnx")
        arguments = [f"{stem}.onnx"]
        for number, (name, x) in enumerate(job.inputs.items()):
            onnx.save_tensor(numpy_helper.from_array(np.asarray(x)), f"{stem}_{number}.pb")
            arguments += ["--input", f"{name}={stem}_{number}.pb"]
        return arguments

    def emit(self, job):
        arguments = self.save(job)
        name = f"net{next(self._numbers)}"
        self._command("emit-c", *arguments, "--name", name, "-o", self.folder / f"{name}.h")
        out = self.folder / name
        self._command("run", *arguments, "--device", "reference", "--output-dir", out)
        outputs = {unquote(file.stem): np.load(file) for file in out.iterdir()}
        bfloat16 = helper.tensor_dtype_to_np_dtype(onnx.TensorProto.BFLOAT16)
        outputs = {
            key: y.view(bfloat16) if y.dtype.kind == "V" else y for key, y in outputs.items()
        }
        expected = {port.name: outputs[port.name] for port in job.model.graph.output}
        return Emitted(name, list(job.inputs.values()), expected)

    def execute(self, models, compiler, launcher=()):
        """Yields each model's status and outputs. All the headers share a translation unit."""
        program = self.folder / f"program{next(self._numbers)}"
        includes = "".join(f'#include "{each.name}.h"\n' for each in models)
        calls = "\n".join(map(c_call, models))
        program.with_suffix(".c").write_text(f"{includes}{DRIVER}int main(void)\n{{\n{calls}\n}}\n")
        self._run(*compiler, *WARNINGS, program.with_suffix(".c"), "-o", program, "-lm")
        given, written = program.with_suffix(".in"), program.with_suffix(".out")
        given.write_bytes(b"".join(x.tobytes() for each in models for x in each.inputs))
        self._run("sh", "-c", '"$@" <"$0.in" >"$0.out"', program, *launcher, program)
        with written.open("rb") as stream:
            for each in models:
                yield (
                    stream.read(1)[0],
                    {
                        name: np.frombuffer(stream.read(y.nbytes), y.dtype).reshape(y.shape)
                        for name, y in each.expected.items()
                    },
                )

    def check(self, models, compiler, launcher=()):
        results = self.execute(models, compiler, launcher)
        for each, (status, outputs) in zip(models, results, strict=True):
            assert status == 0
            for name, y in each.expected.items():
                tolerance = TOLERANCES.get(y.dtype.name, 0)
                # ONNX's tests have terms of both signs, up to about 1, which cancel.
                assert_same(outputs[name], y, tolerance, tolerance / 10, f"{each.name}: {name}")

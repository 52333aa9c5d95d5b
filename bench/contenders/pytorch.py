"""Eager PyTorch without autograd: the functional call, and ATen's forms that take out=."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch

from bench.case import Array, Case
from bench.contenders import Call, Contender, Job, Settings, Style
from bench.contenders.functional import as_tensor, functional_call

NATIVE: Any = torch._C._nn


def _functional(case: Case, inputs: list[Any]) -> Call:
    name, arguments = functional_call(case)
    return partial(getattr(torch.nn.functional, name), *inputs, **arguments)


def _native(case: Case, inputs: list[Any], outputs: list[Any]) -> Call:
    """Skips the Python wrapper and the allocation. ATen's max pools always write indices."""
    name, arguments = functional_call(case)
    arguments.pop("return_indices", None)
    if case.op in ("col2im", "im2col"):
        name, arguments = case.op, {"dilation": (1, 1), "padding": (0, 0)} | arguments
    out = outputs[0]
    if case.is_max:
        name += "_with_indices" if case.op == "max" else ""
        out = (out, outputs[1] if case.indices else torch.empty_like(out, dtype=torch.int64))
    return partial(getattr(NATIVE, name), *inputs, **arguments, out=out)


def _reduction(case: Case, x: Any, out: Any) -> Call:
    reduce: Any = torch.amax if case.is_max else torch.mean
    return partial(reduce, x, tuple(range(2, x.dim())), True, out=out)


class Library(Contender):
    version = str(torch.__version__)

    def __init__(self, settings: Settings) -> None:
        torch.set_num_threads(settings.threads)
        torch.set_grad_enabled(False)

    def styles(self, job: Job) -> Iterator[tuple[str, Style]]:
        case = job.case
        inputs, outputs = list(map(as_tensor, job.inputs)), list(map(as_tensor, job.outputs))
        yield "functional", partial(_functional, case, inputs)
        yield "out=", partial(_native, case, inputs, outputs)
        if case.op.startswith("global"):
            yield "reduction", partial(_reduction, case, inputs[0], outputs[0])

    def results(self, job: Job, returned: Any) -> list[Array]:
        tensors = returned if isinstance(returned, tuple) else (returned,)
        return [
            (t.view(torch.int16) if t.dtype == torch.bfloat16 else t).numpy().view(output.dtype)
            for t, output in zip(tensors, job.outputs, strict=False)
        ]

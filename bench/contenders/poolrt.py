"""poolrt's public Python functions, with out=. A name such as poolrt:native forces an engine."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import poolrt
from bench.contenders import Call, Contender, Job, Settings, Style
from bench.contenders.functional import as_tensor, functional_call


class Library(Contender):
    version = poolrt.__version__

    def __init__(self, settings: Settings) -> None:
        poolrt.set_num_threads(settings.threads)
        engine = settings.name.partition(":")[2]
        self.options = {"device": poolrt.Device("cpu", engine=engine)} if engine else {}

    def styles(self, job: Job) -> Iterator[tuple[str, Style]]:
        name, arguments = functional_call(job.case)
        function, arguments = getattr(poolrt, name), arguments | self.options
        inputs: list[Any] = job.inputs
        outputs: list[Any] = job.outputs
        if job.case.dtype == "bf16":
            inputs, outputs = list(map(as_tensor, inputs)), list(map(as_tensor, outputs))
        out = tuple(outputs) if job.case.indices else outputs[0]
        call: Call = partial(function, *inputs, **arguments, out=out)
        yield str(poolrt.query(function, *inputs, **arguments).implementation), lambda: call

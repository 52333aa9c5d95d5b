"""OpenVINO's CPU plugin, tuned for latency, on tensors that share our memory."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np

from bench import onnx_models
from bench.contenders import Call, Contender, Job, Settings, Style

# Importing the model converter reports to an analytics service; OpenVINO works without it.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino as ov  # noqa: E402
import openvino.opset13 as ops  # noqa: E402


def _adaptive_model(job: Job) -> ov.Model:
    """ONNX has no adaptive pools, but OpenVINO does."""
    case = job.case
    x = case.stored(job.inputs[0])
    parameter = ops.parameter(x.shape, ov.Type.bf16 if case.dtype == "bf16" else x.dtype)
    order = case.stored(np.empty(range(x.ndim))).shape
    operands = ops.transpose(parameter, np.argsort(order)), np.array(case.output_size)
    if case.is_max:  # the CPU plugin has only 32-bit indices here
        values, indices = ops.adaptive_max_pool(*operands, "i32").outputs()
        outputs = [values, ops.convert(indices, "i64")][: len(job.outputs)]
    else:
        outputs = [ops.adaptive_avg_pool(*operands)]
    results = [ops.transpose(y, np.array(order)) for y in outputs]
    return ov.Model(results, [parameter])


class Library(Contender):
    version = ov.__version__.split("-")[0]

    def __init__(self, settings: Settings) -> None:
        self.core = ov.Core()
        self.config = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_NUM_THREADS": settings.threads}

    def styles(self, job: Job) -> Iterator[tuple[str, Style]]:
        models: list[tuple[str, bytes | None]] = list(onnx_models.models(job))
        if job.case.op.startswith("adaptive"):
            models.append(("AdaptivePool", None))
        # Left alone, OpenVINO would compute float32 in bfloat16 on a CPU that has it.
        precisions = ["f32", *({job.case.dtype} & {"f16", "bf16"})]
        for op, model in models:
            for precision in precisions:
                yield f"{op} in {precision}", partial(self.prepare, job, model, precision)

    def prepare(self, job: Job, onnx_model: bytes | None, precision: str) -> Call:
        model = self.core.read_model(onnx_model) if onnx_model else _adaptive_model(job)
        config = self.config | {"INFERENCE_PRECISION_HINT": precision}
        compiled = self.core.compile_model(model, "CPU", config)
        request = compiled.create_infer_request()
        inputs, outputs = onnx_models.ports(job)
        self.shared = [*inputs.values(), *outputs.values()]
        for port, array in zip([*compiled.inputs, *compiled.outputs], self.shared, strict=True):
            request.set_tensor(port, ov.Tensor(array.view(np.uint8), port.shape, port.element_type))
        # The base class skips the Python wrapper's sorting of inputs, which are already set.
        return partial(ov._pyopenvino.InferRequest.infer, request, {}, True, False)

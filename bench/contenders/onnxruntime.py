"""ONNX Runtime's CPU provider, with inputs and outputs bound in place."""

from collections.abc import Iterator
from functools import partial

import onnxruntime as ort
from onnx.helper import np_dtype_to_tensor_dtype

from bench import onnx_models
from bench.contenders import Call, Contender, Job, Settings, Style

# The highest level moves pools to a blocked layout, which for a lone node can gain or lose.
LEVELS = {
    "all optimisations": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
    "no layout changes": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
}


class Library(Contender):
    version = ort.__version__

    def __init__(self, settings: Settings) -> None:
        self.threads = settings.threads
        ort.set_default_logger_severity(4)

    def styles(self, job: Job) -> Iterator[tuple[str, Style]]:
        for op, model in onnx_models.models(job):
            for name, level in LEVELS.items():
                yield f"{op}, {name}", partial(self.prepare, job, model, level)

    def prepare(self, job: Job, model: bytes, level: int) -> Call:
        options = ort.SessionOptions()
        options.graph_optimization_level = level
        options.intra_op_num_threads = self.threads
        session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
        binding = session.io_binding()
        self.bound = onnx_models.ports(job)  # the binding holds only their addresses
        for bind, arrays in zip((binding.bind_input, binding.bind_output), self.bound, strict=True):
            for name, array in arrays.items():
                element_type = np_dtype_to_tensor_dtype(array.dtype)
                bind(name, "cpu", 0, element_type, array.shape, array.ctypes.data)
        return partial(session.run_with_iobinding, binding)

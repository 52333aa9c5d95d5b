"""Sessions with and without poolrt, and the evidence of who ran each node."""

import json
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime

import poolrt.ort


def noise(*shape, dtype=np.float32):
    values = np.random.default_rng(0).random(shape) * 100
    return (values if np.dtype(dtype).kind in "iu" else values / 50 - 1).astype(dtype)


def _bytes(model):
    return model if isinstance(model, bytes) else model.SerializeToString()


def session(model, base=None, **settings):
    options = poolrt.ort.session_options(base, **settings)
    return onnxruntime.InferenceSession(_bytes(model), options, enable_fallback=False)


def run_plain(model, feeds):
    return onnxruntime.InferenceSession(_bytes(model)).run(None, feeds)


def run_profiled(model, feeds, **settings):
    """The outputs, and how many nodes ONNX Runtime's profile says that poolrt ran."""
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.enable_profiling = True
        options.profile_file_prefix = f"{folder}/profile"
        ours = session(model, options, **settings)
        outputs = ours.run(None, feeds)
        events = json.loads(Path(ours.end_profiling()).read_text())
    return outputs, [event["args"].get("provider") for event in events].count("poolrt")


def nodes_taken(model, feeds, **settings):
    """How many nodes poolrt ran, once the outputs are seen to be plain ONNX Runtime's."""
    outputs, count = run_profiled(model, feeds, **settings)
    for actual, expected in zip(outputs, run_plain(model, feeds), strict=True):
        tolerance = {"float16": 2e-3, "float32": 1e-5, "float64": 1e-12}.get(expected.dtype.name, 0)
        np.testing.assert_allclose(actual, expected, tolerance, tolerance, strict=True)
    return count

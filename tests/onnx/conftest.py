"""Running and querying ONNX models through the poolrt command."""

import itertools
import json
from urllib.parse import unquote

import ml_dtypes
import numpy as np
import onnx
import pytest


class Driver:
    """A model is a ModelProto, the bytes of a file, or a path."""

    def __init__(self, folder, command, refused):
        self._folders = (folder / str(number) for number in itertools.count())
        self._command = command
        self._refused = refused

    def _save(self, model, inputs):
        folder = next(self._folders)
        folder.mkdir()
        if isinstance(model, onnx.ModelProto):
            model = model.SerializeToString()
        if isinstance(model, bytes):
            (folder / "model.onnx").write_bytes(model)
            model = folder / "model.onnx"
        arguments = [model]
        for number, (name, x) in enumerate((inputs or {}).items()):
            file = folder / f"{number}.pb"
            onnx.save_tensor(onnx.numpy_helper.from_array(np.asarray(x)), file)
            arguments += ["--input", f"{name}={file}"]
        return arguments, folder / "out"

    def run(self, model, inputs=None, flags=()):
        """The outputs by name."""
        arguments, out = self._save(model, inputs)
        self._command("run", *arguments, "--output-dir", out, *flags, timeout=60)
        outputs = {unquote(file.stem): np.load(file) for file in out.iterdir()}
        return {
            name: y.view(ml_dtypes.bfloat16) if y.dtype.kind == "V" else y
            for name, y in outputs.items()
        }

    def error(self, model, inputs=None, flags=()):
        """The message of a run that must fail, and write nothing."""
        arguments, out = self._save(model, inputs)
        message = self._refused("run", *arguments, "--output-dir", out, *flags, timeout=60)
        assert not list(out.glob("*"))
        return message

    def query(self, model, inputs=None, flags=()):
        """A report for each node."""
        arguments, _ = self._save(model, inputs)
        return json.loads(self._command("query", *arguments, "--json", *flags).stdout)["nodes"]


@pytest.fixture
def driver(tmp_path, command, refused):
    return Driver(tmp_path, command, refused)


@pytest.fixture(params=["reference", "auto", "native", "onednn"])
def device_flags(request):
    """Flags for `reference`, and for `cpu` with each engine."""
    if request.param == "reference":
        return ["--device", "reference"]
    return ["--option", f"engine={request.param}"]

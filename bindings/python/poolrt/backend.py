"""poolrt behind onnx.backend's interface, for ONNX's backend test runner.

`device` is ONNX's "CPU", or else what Model takes.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from poolrt import Device, Model, plugins


class BackendRep(base.BackendRep):
    def __init__(self, model: Model) -> None:
        self.model = model

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes a dict, a list in the order of the model's inputs, or the only input."""
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [port.name for port in self.model.inputs]
            if len(arrays) != len(names):
                raise ValueError(f"{len(arrays)} inputs were given; the model's are {names}")
            inputs = dict(zip(names, arrays, strict=True))
        outputs = self.model.run(
            {name: np.asarray(x) if np.isscalar(x) else x for name, x in inputs.items()}
        )
        names = [port.name for port in self.model.outputs]
        return base.namedtupledict("Outputs", names)(*(outputs[name] for name in names))


def prepare(model: onnx.ModelProto, device: str | Device = "CPU", **kwargs: Any) -> BackendRep:
    """Loads a model, to be run many times."""
    return BackendRep(Model(model.SerializeToString(), "cpu" if device == "CPU" else device))


def is_compatible(model: onnx.ModelProto, device: str | Device = "CPU", **kwargs: Any) -> bool:
    """Whether the device, with the host's glue, takes every node."""
    try:
        return all(node.device for node in prepare(model, device).model.query())
    except (TypeError, ValueError):
        return False


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str | Device = "CPU", **kwargs: Any
) -> tuple[Any, ...]:
    """Loads a model and runs it once."""
    return prepare(model, device).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Any,
    device: str | Device = "CPU",
    outputs_info: object = None,
    **kwargs: Any,
) -> tuple[Any, ...]:
    """Runs one node on a list of inputs, in `opset_version` or else in onnx's newest opset."""
    arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
    helper = onnx.helper
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in arrays.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
    opset = helper.make_opsetid("", kwargs.get("opset_version", onnx.defs.onnx_opset_version()))
    graph = helper.make_graph([node], node.op_type, ports, results)
    return run_model(helper.make_model(graph, opset_imports=[opset]), arrays, device)


def supports_device(device: str) -> bool:
    """Whether this is "CPU" or the name of a plugin."""
    return device == "CPU" or any(each.name == device and not each.rejection for each in plugins())

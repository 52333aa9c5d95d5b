"""A case as ONNX models, for the peers that read them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.case import Array, Case
from bench.contenders import Job

Form = tuple[str, list[Any], dict[str, Any]]  # an op, its constant inputs and its attributes


def _forms(case: Case) -> Iterator[Form]:
    if case.op.startswith("global"):
        yield "GlobalMaxPool" if case.is_max else "GlobalAveragePool", [], {}
        yield "ReduceMax" if case.is_max else "ReduceMean", [range(2, len(case.shape))], {}
        return
    case = case.as_plain_pool()
    window: dict[str, Any] = {"strides": case.strides, "pads": [*case.pads, *case.pads]}
    if case.dilated:
        window["dilations"] = case.dilations
    pool = window | {"kernel_shape": case.kernel, "ceil_mode": case.ceil_mode}
    forms: dict[str, Form] = {
        "max": ("MaxPool", [], pool),
        "avg": ("AveragePool", [], pool | {"count_include_pad": case.count_include_pad}),
        "lp": ("LpPool", [], pool | {"p": case.p_norm}),
        "col2im": ("Col2Im", [case.image, case.kernel], window),
        "unpool": ("MaxUnpool", [case.output_shape], window | {"kernel_shape": case.kernel}),
    }
    if case.op in forms:
        yield forms[case.op]


def ports(job: Job) -> tuple[dict[str, Array], dict[str, Array]]:
    """The models' inputs and outputs by name, with their axes in memory order."""
    case, inputs = job.case, list(job.inputs)
    if case.op == "unpool":  # ONNX counts indices from the start of the whole tensor
        planes = np.arange(math.prod(case.shape[:2])).reshape(
            *case.shape[:2], *[1] * len(case.plane)
        )
        inputs[1] = case.copy(inputs[1] + planes * math.prod(case.plane))
    return (
        {f"x{i}": case.stored(array) for i, array in enumerate(inputs)},
        {f"y{i}": case.stored(array) for i, array in enumerate(job.outputs)},
    )


def _declare(arrays: dict[str, Array]) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape)
        for name, a in arrays.items()
    ]


def models(job: Job) -> Iterator[tuple[str, bytes]]:
    """Each way to write the case. Channels-last is a pool between transposes, as exported."""
    inputs, outputs = ports(job)
    last = len(job.case.shape) - 1
    suffix = "_nchw" if job.case.channels_last else ""
    for op, values, attributes in _forms(job.case):
        constants = [numpy_helper.from_array(np.array(v), f"c{i}") for i, v in enumerate(values)]
        operands = [name + suffix for name in inputs] + [constant.name for constant in constants]
        nodes = [helper.make_node(op, operands, [name + suffix for name in outputs], **attributes)]
        if suffix:
            first, back = [0, last, *range(1, last)], [0, *range(2, last + 1), 1]
            nodes[:0] = [
                helper.make_node("Transpose", [x], [x + suffix], perm=first) for x in inputs
            ]
            nodes += [helper.make_node("Transpose", [y + suffix], [y], perm=back) for y in outputs]
        graph = helper.make_graph(nodes, op, _declare(inputs), _declare(outputs), constants)
        opset = helper.make_opsetid("", 22 if job.case.dtype == "bf16" else 19)
        yield op, helper.make_model(graph, opset_imports=[opset], ir_version=10).SerializeToString()

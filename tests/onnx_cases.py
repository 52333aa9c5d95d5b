"""ONNX models with their inputs and right outputs, for every test that runs such models."""

import importlib
import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import onnx.backend.test.case.node as node_tests
import onnxruntime
from onnx import helper, numpy_helper

ROOT = Path(__file__).parent.parent
RANDOM_MODELS = int(os.environ.get("POOLRT_ONNX_MODELS", 200))
WINDOW_OPS = (
    "AveragePool",
    "MaxPool",
    "LpPool",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "GlobalLpPool",
    "MaxUnpool",
    "Col2Im",
)
GLUE_OPS = (
    *("Constant", "ConstantOfShape", "Shape", "Identity", "Reshape", "Flatten", "Squeeze"),
    *("Unsqueeze", "Transpose", "Slice", "Gather", "Concat", "Pad", "Cast", "Sub"),
    *("ReduceMean", "ReduceMax"),
)
# Its indices address a smaller shape than its output has, which breaks a round trip on odd sizes.
NOT_FOLLOWED = "test_maxunpool_export_with_output_shape"


@dataclass
class Case:
    name: str
    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]
    outputs: dict[str, np.ndarray] | None  # in the graph's order; None where the run must fail
    rtol: float = 1e-6
    atol: float = 0

    def check(self, outputs):
        """Asserts that `outputs`, a dict by name, are the right ones."""
        assert set(outputs) == set(self.outputs)
        for name, expected in self.outputs.items():
            assert_same(outputs[name], expected, self.rtol, self.atol, f"{self.name}: {name}")


def assert_same(actual, expected, rtol=0, atol=0, label=""):
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), label
    if expected.dtype.kind in "iu":
        np.testing.assert_array_equal(actual, expected, err_msg=label)
    else:
        np.testing.assert_allclose(
            actual.astype(np.float64), expected.astype(np.float64), rtol, atol, err_msg=label
        )


def onnx_runtime_outputs(model, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in model.graph.output]
    return dict(zip(names, session.run(names, inputs), strict=True))


def graph_model(nodes, inputs, outputs=("y",), constants=None, opset=22):
    """A model whose inputs are declared like the arrays in `inputs`; its outputs are untyped."""
    graph = helper.make_graph(
        nodes,
        "test",
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in inputs.items()
        ],
        [onnx.ValueInfoProto(name=name) for name in outputs],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


def node_model(op, inputs, constants=None, outputs=("y",), opset=22, **attributes):
    """A model of one node, named "n", which reads `inputs` and then `constants`."""
    node = helper.make_node(op, [*inputs, *(constants or {})], outputs, name="n", **attributes)
    return graph_model([node], inputs, outputs, constants, opset)


def _official_case(name, model, inputs, outputs, rtol=1e-3, atol=1e-7):
    def by_name(ports, values):
        return {
            port.name: numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x
            for port, x in zip(ports, values, strict=True)
        }

    graph = model.graph
    return Case(
        name, model, by_name(graph.input, inputs), by_name(graph.output, outputs), rtol, atol
    )


def node_cases(ops):
    """The installed onnx package's tests of `ops`. Importing their modules generates them."""
    with np.errstate(all="ignore"):
        for op in ops:
            importlib.import_module(f"{node_tests.__name__}.{op.lower()}")
    return [
        _official_case(test.name, test.model, *test.data_sets[0], test.rtol, test.atol)
        for test in node_tests._NodeTestCases
        if [node.op_type in ops for node in test.model.graph.node] == [True]
    ]


def stored_cases():
    """The tests that onnx 1.22 has as files. Later releases lack those that came from PyTorch."""
    package = os.environ.get("POOLRT_ONNX_1_22", ROOT / "build/onnx-1.22")
    data = Path(package) / "onnx/backend/test/data"
    folders = sorted([*data.glob("*/test_*[Pp]ool*"), *data.glob("node/test_col2im*")])
    assert folders, f"run: pip install --no-deps --target {package} onnx==1.22.0"

    def tensors(folder, role):
        return [onnx.load_tensor(path) for path in sorted(folder.glob(f"*_0/{role}_*.pb"))]

    return [
        _official_case(
            folder.name,
            onnx.load(folder / "model.onnx"),
            tensors(folder, "input"),
            tensors(folder, "output"),
        )
        for folder in folders
    ]


@cache
def official_cases():
    """Every pooling, unpooling and Col2Im test of ONNX, apart from NOT_FOLLOWED."""
    # Stored outputs win: onnx 1.24 generates one that divides by the ceil overhang too, unlike
    # onnx 1.22 and ONNX Runtime (test_averagepool_3d_dilations_large_..._is_1_ceil_mode_is_True).
    cases = {case.name: case for case in node_cases(WINDOW_OPS) + stored_cases()}
    del cases[NOT_FOLLOWED]
    return list(cases.values())


def _edge_case(entry):
    def array(tensor):
        return np.array(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])

    extras = entry.get("extra_inputs", [])
    inputs = {"x": array(entry["input"])}
    inputs |= {extra["name"]: array(extra) for extra in extras if not extra["constant"]}
    constants = {extra["name"]: array(extra) for extra in extras if extra["constant"]}
    names = ("y", "indices")[: entry["outputs"]]
    model = node_model(entry["op"], inputs, constants, names, entry["opset"], **entry["attrs"])
    if entry["expected"] == "error":
        return Case(entry["name"], model, inputs, None)
    outputs = dict(zip(names, map(array, entry["expected"]), strict=True))
    return Case(entry["name"], model, inputs, outputs)


@cache
def edge_cases():
    """The ONNX cases of tests/data/edge-cases.json."""
    entries = json.loads((ROOT / "tests/data/edge-cases.json").read_text())
    return [_edge_case(entry) for entry in entries if entry["frontend"] == "onnx"]

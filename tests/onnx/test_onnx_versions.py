"""Each opset accepts exactly the attributes, inputs, outputs and types that onnx.defs gives it."""

import numpy as np
import onnx
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnx_cases import GLUE_OPS, WINDOW_OPS, graph_model, node_model

OPS = WINDOW_OPS + GLUE_OPS
NEWEST = onnx.defs.onnx_opset_version()
HISTORY = {op: [] for op in OPS}
for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
    if schema.domain == "" and schema.name in OPS:
        HISTORY[schema.name].append(schema)

TYPES = [
    "float",
    "double",
    "float16",
    "bfloat16",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "uint64",
]
TEXTS = {"auto_pad": "VALID", "mode": "edge", "round_mode": "up", "to": "INT64"}
VALUES = {
    AttributeProto.INT: 1,
    AttributeProto.FLOAT: 1.0,
    AttributeProto.INTS: [1],
    AttributeProto.FLOATS: [1.0],
    AttributeProto.TENSOR: numpy_helper.from_array(np.ones(1, np.float32)),
}
# The specification gives these no default, but does not mark them as required.
NEEDED = {"LpPool": "kernel_shape", "Reshape": "shape", "Constant": "value"}


def attribute(definition):
    """A valid value for an attribute, or None if it holds what poolrt does not read."""
    name, kind = definition.name, int(definition.type)
    value = TEXTS.get(name) if kind == AttributeProto.STRING else VALUES.get(kind)
    return value and helper.make_attribute(name, [1, 1] if name == "pads" else value)


def required(schema):
    return [
        name
        for name, definition in schema.attributes.items()
        if definition.required or NEEDED.get(schema.name) == name
    ]


def plain_node(schema, inputs=None, outputs=1, attributes=None):
    node = helper.make_node(
        schema.name, ["x"] * (schema.min_input if inputs is None else inputs), [""] * outputs
    )
    node.attribute.extend(
        attribute(schema.attributes[name])
        for name in (required(schema) if attributes is None else attributes)
    )
    return node


def allowed_types(schema):
    return next(
        constraint.allowed_type_strs
        for constraint in schema.type_constraints
        if constraint.type_param_str == schema.inputs[0].type_str
    )


def absence(op, opset, has):
    """How a message ends for something that `has` finds in other versions than this opset's."""
    later = [s.since_version for s in HISTORY[op] if s.since_version > opset and has(s)]
    if later:
        return f"needs opset {later[0]} or later"
    return "was removed in opset" if any(map(has, HISTORY[op])) else "is in no version"


def attribute_trials(schema, opset):
    op = schema.name
    known = {name: a for s in [*HISTORY[op], schema] for name, a in s.attributes.items()}
    for name, definition in known.items():
        if attribute(definition):
            others = [] if op == "Constant" else [a for a in required(schema) if a != name]
            node = plain_node(schema, attributes=others)
            node.attribute.append(attribute(definition))
            ending = absence(op, opset, lambda s, name=name: name in s.attributes)
            yield node, None if name in schema.attributes else f'attribute "{name}" {ending}'
    for name in required(schema):
        node = plain_node(schema, attributes=[a for a in required(schema) if a != name])
        yield node, "one attribute" if op == "Constant" else f'attribute "{name}" is missing'
    node = plain_node(schema)
    node.attribute.append(helper.make_attribute("novel", 1))
    yield node, 'attribute "novel" is in no version'


def port_trials(schema, _):
    for count in range(7):
        fits = schema.min_input <= count <= schema.max_input
        yield plain_node(schema, inputs=count), None if fits else "input "
    for count in range(4):
        fits = schema.min_output <= count <= schema.max_output
        yield plain_node(schema, outputs=count), None if fits else "output "


def query_trials(driver, trials, opset, inputs):
    """Yields each trial's label and expectation, with the host's reason to refuse it."""
    for number, (node, _) in enumerate(trials):
        node.output[:] = [f"{number}.{i}" for i in range(len(node.output))]
    names = [name for node, _ in trials for name in node.output]
    model = graph_model([node for node, _ in trials], {}, names, {"list": [1]}, opset)
    model.graph.input.extend(inputs)
    for (node, expected), report in zip(trials, driver.query(model), strict=True):
        reasons = [r["reason"] for r in report["refusals"] if r["device"] == "host"]
        yield node, expected, "".join(reasons)


def schemas(opset):
    return [
        onnx.defs.get_schema(op, min(opset, NEWEST))
        for op in OPS
        if HISTORY[op][0].since_version <= opset
    ]


@pytest.mark.parametrize("opset", [*range(1, NEWEST + 1), 1000])
def test_attributes_inputs_and_outputs(driver, opset):
    trials = [
        trial
        for schema in schemas(opset)
        for kind in (attribute_trials, port_trials)
        for trial in kind(schema, opset)
    ]
    # With no shape, only what is wrong for every shape is refused.
    inputs = [helper.make_tensor_value_info("x", TensorProto.FLOAT, None)]
    for node, expected, reason in query_trials(driver, trials, opset, inputs):
        assert expected in reason if expected else not reason, f"{node}{reason}"


@pytest.mark.parametrize("opset", [*range(1, NEWEST + 1), 1000])
def test_types(driver, opset):
    trials = []
    for schema in (s for s in schemas(opset) if not s.name.startswith("Constant")):
        for name in TYPES:
            node = plain_node(schema)
            node.input[:] = [name] + ["list"] * (len(node.input) - 1)

            def has(schema, name=name):
                return f"tensor({name})" in allowed_types(schema)

            trials.append((node, None if has(schema) else absence(schema.name, opset, has)))
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.DataType.Value(name.upper()), [1, 1, 1])
        for name in TYPES
    ]
    for node, expected, reason in query_trials(driver, trials, opset, inputs):
        is_about_type = reason.startswith("type ")
        assert is_about_type and expected in reason if expected else not is_about_type, (
            f"{node}{reason}"
        )


@pytest.mark.parametrize(("op", "first"), [("MaxUnpool", 9), ("Col2Im", 18)])
def test_an_op_before_its_first_opset(driver, op, first):
    inputs = {"x": np.ones((1, 1, 2), np.float32)}
    message = driver.error(node_model(op, inputs, opset=first - 1), inputs)
    assert f"{op} needs opset {first} or later" in message


def test_a_message_names_the_node_the_attribute_and_the_opset(driver):
    inputs = {"x": np.ones((1, 1, 4), np.float32)}
    model = node_model("AveragePool", inputs, opset=11, kernel_shape=[2], dilations=[2])
    assert driver.error(model, inputs).endswith(
        'node "n" (AveragePool, opset 11): attribute "dilations" needs opset 19 or later\n'
    )

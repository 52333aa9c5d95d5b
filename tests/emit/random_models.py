"""Seeded models: a view or a copy, then a window op, in either layout."""

import ml_dtypes
import numpy as np
from emitted import Job
from onnx import helper
from onnx_cases import graph_model

FLOATS = (np.float32, np.float64, np.float16, ml_dtypes.bfloat16)
OPS = ("MaxPool", "AveragePool", "LpPool", "GlobalMaxPool", "GlobalAveragePool", "Col2Im")


class Chain:
    def __init__(self):
        self.nodes = []
        self.constants = {}
        self.last = "x"

    def add(self, op, *arguments, more_outputs=(), **attributes):
        """An argument is a tensor's name, or a constant."""
        names = [self.last]
        for argument in arguments:
            names.append(argument if isinstance(argument, str) else f"c{len(self.constants)}")
            if not isinstance(argument, str):
                self.constants[names[-1]] = argument
        self.last = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [self.last, *more_outputs], **attributes))


def random_values(rng, shape, dtype, op):
    if np.dtype(dtype).kind in "iu":
        return rng.integers(-128, 256, shape).astype(dtype)
    if "Max" not in op:
        return rng.uniform(0.5, 2, shape).astype(dtype)
    x = rng.integers(-20, 20, shape).astype(np.float64)  # with ties
    x[rng.random(shape) < 0.003] = rng.choice([np.nan, np.inf, -np.inf])
    return x.astype(dtype)


def add_glue(rng, chain, shape, dtype):
    """Adds an op that gives `shape`, or none, and returns the shape that it takes."""
    axis = int(rng.integers(len(shape)))
    kind = rng.choice(["none", "Slice", "Pad", "Concat", "Transpose"])
    taken = list(shape)
    if kind == "Slice":
        step = int(rng.choice([-2, -1, 2]))
        taken[axis] *= abs(step)
        chain.add("Slice", [0 if step > 0 else -1], [step * 2**40], [axis], [step])
    elif kind == "Pad" and shape[axis] > 4:
        taken[axis] -= 3
        mode = str(rng.choice(["constant", "reflect", "edge", "wrap"]))
        chain.add("Pad", [1, 2], np.array(3, dtype), [axis], mode=mode)
    elif kind == "Concat" and shape[axis] > 1:
        taken[axis] -= 1
        tail = [1 if a == axis else size for a, size in enumerate(shape)]
        chain.add("Concat", rng.integers(1, 9, tail).astype(dtype), axis=axis)
    elif kind == "Transpose":
        order = rng.permutation(len(shape))
        taken = np.array(shape)[np.argsort(order)]
        chain.add("Transpose", perm=order)
    return taken


def random_window(rng):
    """The image's extents, and the attributes of a window that fits in it."""
    axes = int(rng.integers(1, 4))
    kernel = rng.integers(1, rng.choice([4, 4, (40, 14, 5)[axes - 1]]), axes)
    strides, dilations = rng.choice([1, 1, 2, 2, 3, 5], axes), rng.choice([1, 1, 1, 2], axes)
    if rng.random() < 0.5:
        kernel[:], strides[:], dilations[:] = kernel[0], strides[0], dilations[0]
    image = (kernel - 1) * dilations + rng.integers(1, (600, 60, 12)[axes - 1], axes)
    pads = rng.integers(0, np.tile(kernel, 2))
    return image, kernel, {"strides": strides, "dilations": dilations, "pads": pads}


def random_job(seed, dtypes):
    rng = np.random.default_rng(seed)
    op, dtype = str(rng.choice(OPS)), dtypes[rng.integers(len(dtypes))]
    op = op if dtype in FLOATS else str(rng.choice(["MaxPool", "Col2Im"]))
    image, kernel, window = random_window(rng)
    leading = [rng.integers(1, 3), rng.choice([1, 3, 8, 19])]
    chain, outputs = Chain(), []
    if op == "Col2Im":
        room = image + window["pads"].reshape(2, -1).sum(0) - (kernel - 1) * window["dilations"]
        blocks = ((room - 1) // window["strides"] + 1).prod()
        shape = add_glue(rng, chain, [leading[0], 2 * kernel.prod(), blocks], dtype)
        chain.add(op, image, kernel, **window)
    elif rng.random() < 0.3:
        shape = [leading[0], *image, leading[1]]
        chain.add("Transpose", perm=[0, len(shape) - 1, *range(1, len(shape) - 1)])
        outputs = add_pool(rng, chain, op, kernel, window)
        chain.add("Transpose", perm=[0, *range(2, len(shape)), 1])
    else:
        shape = add_glue(rng, chain, [*leading, *image], dtype)
        outputs = add_pool(rng, chain, op, kernel, window)
        if outputs and dtype in FLOATS and "storage_order" not in window:
            chain.add("MaxUnpool", "indices", [*leading, *image], kernel_shape=kernel)
    inputs = {"x": random_values(rng, tuple(shape), dtype, op)}
    return Job(graph_model(chain.nodes, inputs, [chain.last, *outputs], chain.constants), inputs)


def add_pool(rng, chain, op, kernel, window):
    """Returns the names of its further outputs."""
    if op.startswith("Global"):
        chain.add(op)
        return []
    outputs = ["indices"] if op == "MaxPool" and rng.random() < 0.5 else []
    if op == "AveragePool":
        window["count_include_pad"] = int(rng.integers(2))
    elif op == "LpPool":
        window["p"] = int(rng.integers(1, 5))
    elif rng.random() < 0.2:
        window["storage_order"] = 1
    ceil_mode = int(rng.integers(2))
    chain.add(op, more_outputs=outputs, kernel_shape=kernel, ceil_mode=ceil_mode, **window)
    return outputs

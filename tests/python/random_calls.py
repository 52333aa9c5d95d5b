"""Seeded random calls of torch.nn.functional's pooling functions, and tensors in any layout."""

import math
from dataclasses import dataclass

import torch
import torch.nn.functional as F

FLOATS = [torch.float32, torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.uint8, torch.int8, torch.int32, torch.int64]
FAMILIES = [
    "max_pool",
    "avg_pool",
    "lp_pool",
    "adaptive_max_pool",
    "adaptive_avg_pool",
    "max_unpool",
    "fold",
    "unfold",
]


@dataclass
class Call:
    family: str
    dimensions: int
    inputs: list[torch.Tensor]  # contiguous
    keywords: dict

    @property
    def name(self):
        return self.family if self.family.endswith("fold") else f"{self.family}{self.dimensions}d"

    def __str__(self):
        return f"{self.name}({self.inputs[0].dtype} {list(self.inputs[0].shape)}, {self.keywords})"


def draw_values(random, shape, dtype, on_grid=False):
    generator = torch.Generator().manual_seed(random.getrandbits(32))
    if not dtype.is_floating_point:
        low, high = max(torch.iinfo(dtype).min, -(2**40)), min(torch.iinfo(dtype).max, 2**40)
        high = random.choice([high, low + 2])
        return torch.randint(low, high + 1, shape, generator=generator, dtype=dtype)
    values = torch.randn(shape, generator=generator, dtype=torch.float64)
    if on_grid or random.random() < 0.3:  # many ties, and sums without rounding
        values = (values * 2).round() / 2
    for special in (math.nan, math.inf, -math.inf):
        share = random.choice([0] * 7 + [0.01, 0.1, 0.9])
        values[torch.rand(shape, generator=generator) < share] = special
    return values.to(dtype)


def draw_window(random, dimensions):
    """Kernel, stride, padding and dilation, each with a value per axis."""

    def axis():
        kernel = random.choice([1, 2, 2, 3, 3, 4, 5, 7, 13][: 12 - 2 * dimensions])
        stride = random.choice([1, 1, 2, 2, 3, kernel])
        return kernel, stride, random.randint(0, kernel // 2), random.choice([1, 1, 1, 2, 3])

    axes = [axis()] * dimensions if random.random() < 0.5 else [axis() for _ in range(dimensions)]
    return dict(
        zip(["kernel_size", "stride", "padding", "dilation"], zip(*axes, strict=True), strict=True)
    )


def draw_keywords(random, family, dimensions):
    window = draw_window(random, dimensions)

    def flag():
        return random.random() < 0.5

    if family.endswith("fold"):
        return window
    if family.startswith("adaptive"):
        choices = [1, 1, 2, 3, 4, 7, 11] + [None] * (dimensions > 1)
        sizes = {"output_size": tuple(random.choice(choices) for _ in range(dimensions))}
        return sizes | ({"return_indices": flag()} if "max" in family else {})
    if random.random() < 0.2:
        del window["stride"]
    if family == "max_pool":
        return window | {"ceil_mode": flag(), "return_indices": flag()}
    del window["dilation"]
    if family == "avg_pool":
        divisor = {"divisor_override": random.choice([None, None, 1, -3])} if dimensions > 1 else {}
        return window | {"ceil_mode": flag(), "count_include_pad": flag()} | divisor
    if family == "lp_pool":
        del window["padding"]
        if dimensions == 1:  # PyTorch takes no list here
            (window["kernel_size"],) = window["kernel_size"]
        norm_type = random.choice([1, 2, 2, 3, 4, 1.5, 0.75, -2, math.inf, -math.inf])
        return window | {"ceil_mode": flag(), "norm_type": norm_type}
    return window


def draw_inputs(random, family, shape, dtype, keywords):
    """May add to the keywords. Raises what PyTorch raises where the window does not fit."""
    if family == "fold":
        keywords["output_size"] = tuple(shape[-2:])
        window = {key: value for key, value in keywords.items() if key != "output_size"}
        shape = F.unfold(torch.empty(shape), **window).shape
    if family != "max_unpool":
        return [draw_values(random, shape, dtype, on_grid=family == "lp_pool")]
    dimensions = len(keywords["kernel_size"])
    image = draw_values(random, shape, torch.float32)
    _, indices = getattr(F, f"max_pool{dimensions}d")(image, **keywords, return_indices=True)
    keywords["output_size"] = tuple(shape[-dimensions:])
    return [draw_values(random, indices.shape, dtype), indices]


def draw_call(random, family):
    dimensions = 2 if family.endswith("fold") else random.choice([1, 2, 2, 3])
    takes_integers = family in ("max_pool", "adaptive_max_pool", "fold", "unfold")
    dtype = random.choice(FLOATS + INTEGERS * takes_integers)
    largest = random.choice([[9, 40, 300], [6, 20, 70], [4, 8, 18]][dimensions - 1])
    batch = [random.randint(1, 3)] if random.random() < 0.7 else []
    channels = random.choice([1, 2, 3, 8, 17, 35])
    shape = [*batch, channels, *(random.randint(1, largest) for _ in range(dimensions))]
    keywords = draw_keywords(random, family, dimensions)
    try:
        inputs = draw_inputs(random, family, shape, dtype, keywords)
        call = Call(family, dimensions, inputs, keywords)
        getattr(F, call.name)(torch.ones(inputs[0].shape), *inputs[1:], **keywords)
    except RuntimeError:
        return draw_call(random, family)
    for key, value in keywords.items():
        uniform = isinstance(value, tuple) and len(set(value)) == 1 and value[0] is not None
        if uniform and random.random() < 0.5 and (family, key) != ("max_unpool", "output_size"):
            keywords[key] = value[0]
    return call


def channels_last(tensor, dimensions):
    """The same values, with the channels innermost in memory."""
    return tensor.movedim(-1 - dimensions, -1).contiguous().movedim(-1, -1 - dimensions)


def scattered(random, tensor):
    """The same values, with the axes in any order in memory and gaps between the elements."""
    order = random.sample(range(tensor.dim()), tensor.dim())
    steps = [random.choice([1, 1, 2]) for _ in order]
    shape = [tensor.shape[axis] * step + 1 for axis, step in zip(order, steps, strict=True)]
    view = tensor.new_zeros(shape)[tuple(slice(1, None, step) for step in steps)]
    return view.permute([order.index(axis) for axis in range(tensor.dim())]).copy_(tensor)

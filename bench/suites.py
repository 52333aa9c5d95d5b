"""The lists of cases: the named workloads, narrow and wide windows, and random shapes."""

import dataclasses
import json
import math
import random
from pathlib import Path
from typing import Any

from bench.case import Case

WINDOW_SIDES = (5, 31)

OP_WEIGHTS = {
    "max": 36,
    "avg": 24,
    "lp": 4,
    "global_avg": 5,
    "global_max": 3,
    "adaptive_avg": 5,
    "adaptive_max": 3,
    "unpool": 3,
    "col2im": 11,
    "im2col": 6,
}
FLOAT_WEIGHTS = {"f32": 76, "f16": 6, "bf16": 6, "f64": 4}
INTEGER_WEIGHTS = {"u8": 8, "i8": 4}
CHANNELS = (1, 2, 3, 4, 8, 16, 17, 24, 32, 40, 48, 64, 96, 128, 160, 192, 256, 384, 512, 768, 1024)
SIDE_RANGES = {1: (32, 48000), 2: (6, 640), 3: (4, 64)}  # by number of axes
COMMON_WINDOWS = ((2, 2), (2, 2), (3, 2), (3, 2), (3, 1), (3, 1), (2, 1), (5, 1), (3, 3), (4, 4))
WIDE_KERNELS = {1: (5, 9, 16, 25, 51, 100), 2: (5, 7, 8, 9, 11, 13, 16, 21), 3: (4, 5)}
BYTES_RANGE = (8 << 10, 24 << 20)
MAX_TAPS = 40_000_000  # visited by all windows together: the slowest peers take 10 ns for each


def workloads() -> list[Case]:
    records = json.loads(Path(__file__).with_name("workloads.json").read_text())
    return [Case.from_json(record) for record in records]


def windows() -> list[Case]:
    """Pairs of cases with the same output that differ only in the size of the window."""
    return [
        Case(
            f"window{side}_{op}{suffix}",
            op,
            "f32",
            layout,
            shape,
            kernel=[side, side],
            strides=[1, 1],
            pads=[side // 2] * 2,
            dilations=[1, 1],
        )
        for op in ("max", "avg")
        for suffix, layout, shape in (
            ("", "channels_first", [1, 4, 352, 352]),
            ("_nhwc", "channels_last", [1, 32, 128, 128]),
        )
        for side in WINDOW_SIDES
    ]


def _pick(draw: random.Random, weights: dict[str, int]) -> str:
    return draw.choices(list(weights), list(weights.values()))[0]


def _draw_plane(draw: random.Random, axes: int) -> list[int]:
    low, high = SIDE_RANGES[axes]
    side = low * (high / low) ** draw.random()
    square = draw.random() < 0.6
    return [round(side if square else side * draw.uniform(0.6, 1.5)) for _ in range(axes)]


def _draw_window(draw: random.Random, op: str, axes: int) -> dict[str, Any]:
    kernel, stride = draw.choice(COMMON_WINDOWS)
    if op == "unpool":
        stride = kernel
    elif draw.random() < 0.25:
        kernel = draw.choice(WIDE_KERNELS[axes])
        stride = draw.choice((1, 1, 2, kernel // 2, kernel))
    plain = op in ("lp", "unpool")  # PyTorch has neither padding nor dilation there
    dilation = draw.choice((2, 2, 3)) if not plain and draw.random() < 0.12 else 1
    pad = (kernel - 1) // 2 if not plain and stride < kernel and draw.random() < 0.7 else 0
    window = {"kernel": kernel, "strides": stride, "pads": pad, "dilations": dilation}
    fields: dict[str, Any] = {key: [value] * axes for key, value in window.items()}
    if axes == 3 and draw.random() < 0.25:  # video, pooled frame by frame
        fields = {key: [int(key != "pads"), *values[1:]] for key, values in fields.items()}
    fields["ceil_mode"] = op in ("max", "avg") and stride > 1 and draw.random() < 0.2
    fields["count_include_pad"] = op == "avg" and pad > 0 and draw.random() < 0.5
    fields["p_norm"] = draw.choice((1, 2, 2, 2, 3)) if op == "lp" else 0
    return fields


def _draw_case(draw: random.Random, name: str, op: str) -> Case:
    columns = op in ("col2im", "im2col")
    axes = 2 if columns else draw.choices((1, 2, 3), (15, 72, 13))[0]
    dtype = _pick(draw, FLOAT_WEIGHTS | INTEGER_WEIGHTS if op == "max" else FLOAT_WEIGHTS)
    layout = "channels_last" if not columns and draw.random() < 0.3 else "channels_first"
    batch, channels = draw.choice((1, 1, 1, 1, 2, 4, 8, 32)), draw.choice(CHANNELS)
    plane = _draw_plane(draw, axes)
    fields: dict[str, Any] = {}
    if op.startswith("adaptive"):
        fields["output_size"] = [draw.choice((2, 3, 4, 6, 7, 14, 32))] * axes
    elif not op.startswith("global"):
        fields = _draw_window(draw, op, axes)
    fields["indices"] = op in ("max", "adaptive_max") and draw.random() < 0.2
    case = Case(name, op, dtype, layout, [batch, channels, *plane], **fields)
    if op == "unpool":
        return dataclasses.replace(case, shape=[batch, channels, *case.windows], image=plane)
    if op == "col2im":
        shape = [batch, channels * math.prod(case.kernel), math.prod(case.windows)]
        return dataclasses.replace(case, shape=shape, image=plane)
    return case


def _is_realistic(case: Case) -> bool:
    spans = [(k - 1) * d + 1 for k, d in zip(case.kernel, case.dilations, strict=True)]
    if any(span > size for span, size in zip(spans or case.windows, case.plane, strict=True)):
        return False
    pools = case.op in ("max", "avg", "lp")
    taps = math.prod(case.output_shape) * math.prod(case.kernel) if pools else 0
    return BYTES_RANGE[0] <= case.bytes <= BYTES_RANGE[1] and taps <= MAX_TAPS


def random_cases(count: int, seed: int) -> list[Case]:
    """Shapes such as networks have. A longer list starts with the shorter one of the same seed."""
    draw = random.Random(seed)
    cases = []
    for number in range(count):
        op = _pick(draw, OP_WEIGHTS)
        while not _is_realistic(case := _draw_case(draw, f"seed{seed}_{number:02}_{op}", op)):
            pass
        cases.append(case)
    return cases

"""A case as a call of torch.nn.functional, whose names and arguments poolrt shares."""

from typing import Any

import numpy as np

from bench.case import Array, Case


def functional_call(case: Case) -> tuple[str, dict[str, Any]]:
    """The function's name, and its arguments after the tensors."""
    window: dict[str, Any] = {"kernel_size": tuple(case.kernel), "stride": tuple(case.strides)}
    if len(case.kernel) == 1:  # lp_pool1d takes no tuple
        window["kernel_size"] = case.kernel[0]
    if any(case.pads):
        window["padding"] = tuple(case.pads)
    if case.dilated:
        window["dilation"] = tuple(case.dilations)
    if case.ceil_mode:
        window["ceil_mode"] = True
    indices = {"return_indices": True} if case.indices else {}
    adaptive = {"output_size": tuple(case.windows)} | indices
    calls: dict[str, tuple[str, dict[str, Any]]] = {
        "max": ("max_pool{}d", window | indices),
        "avg": ("avg_pool{}d", window | {"count_include_pad": case.count_include_pad}),
        "lp": ("lp_pool{}d", window | {"norm_type": case.p_norm}),
        "global_max": ("adaptive_max_pool{}d", adaptive),
        "global_avg": ("adaptive_avg_pool{}d", adaptive),
        "adaptive_max": ("adaptive_max_pool{}d", adaptive),
        "adaptive_avg": ("adaptive_avg_pool{}d", adaptive),
        "unpool": ("max_unpool{}d", window | {"output_size": tuple(case.image)}),
        "col2im": ("fold", window | {"output_size": tuple(case.image)}),
        "im2col": ("unfold", window),
    }
    name, arguments = calls[case.op]
    return name.format(len(case.plane)), arguments


def as_tensor(array: Array) -> Any:
    """A PyTorch tensor on the same memory."""
    import torch  # only now: poolrt's process needs it for bfloat16 alone

    if array.dtype.name == "bfloat16":
        return torch.from_numpy(array.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(array)

"""Small networks with convolutions around the nodes that ONNX Runtime is slow at."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional


class Encoder(nn.Module):
    """Three stages that keep their pooling indices for a decoder, as in SegNet."""

    def __init__(self) -> None:
        super().__init__()
        widths = ((3, 32), (32, 64), (64, 128))
        self.stages = nn.ModuleList(nn.Conv2d(*pair, 3, padding=1) for pair in widths)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        kept = []
        for stage in self.stages:
            x, indices = functional.max_pool2d(stage(x).relu(), 2, return_indices=True)
            kept.append(indices)
        return x, *kept


class FoldBlock(nn.Module):
    """Overlapping 7x7 patches become tokens, and are folded back, as in FuseFormer."""

    def __init__(self) -> None:
        super().__init__()
        self.split = nn.Conv2d(3, 64, 7, stride=3, padding=3)
        self.expand = nn.Conv2d(64, 16 * 49, 1)
        self.merge = nn.Conv2d(16, 3, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        patches = self.expand(self.split(x).relu()).flatten(2)
        image: Tensor = self.merge(functional.fold(patches, x.shape[2:], 7, padding=3, stride=3))
        return image


class BoxFilter(nn.Module):
    """A 15x15 local mean is taken from a predicted image, as in unsharp masking."""

    def __init__(self) -> None:
        super().__init__()
        self.predict = nn.Sequential(
            nn.Conv2d(3, 32, 3, padding=1), nn.ReLU(), nn.Conv2d(32, 3, 3, padding=1)
        )
        self.refine = nn.Conv2d(3, 3, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        x = self.predict(x)
        image: Tensor = self.refine(x - functional.avg_pool2d(x, 15, stride=1, padding=7))
        return image


NETWORKS: dict[str, Callable[[], nn.Module]] = {
    "encoder with pooling indices": Encoder,
    "block with fold": FoldBlock,
    "15x15 box filter": BoxFilter,
}


def export(name: str, side: int) -> bytes:
    """The network with seeded weights, as ONNX, for one square RGB image."""
    torch.manual_seed(0)
    example = torch.zeros(1, 3, side, side)
    program = torch.onnx.export(NETWORKS[name]().eval(), (example,), verbose=False)
    assert program
    return bytes(program.model_proto.SerializeToString())

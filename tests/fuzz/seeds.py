"""Writes the fuzz targets' first inputs, made from the tests' own models, into a folder."""

import io
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx_cases import GLUE_OPS, WINDOW_OPS, edge_cases, node_cases
from test_onnx_glue import random_chain


def models():
    for case in edge_cases() + node_cases(WINDOW_OPS + GLUE_OPS) + [*map(random_chain, range(200))]:
        # As constants, shapes and indices are part of what is mutated.
        for name, x in case.inputs.items():
            if isinstance(x, np.ndarray) and x.dtype == np.int64:
                case.model.graph.initializer.append(onnx.numpy_helper.from_array(x, name))
        yield case.model.SerializeToString()
    for x in edge_cases()[0].inputs.values():
        yield onnx.numpy_helper.from_array(x).SerializeToString()


def npy_files():
    for dtype in ("<f4", ">f8", "<f2", "|u1", ">i8", "|V2"):
        for shape in ((), (0,), (3,), (2, 1, 3)):
            for major, order in ((1, "C"), (2, "F"), (3, "C")):
                file = io.BytesIO()
                np.lib.format.write_array(file, np.zeros(shape, dtype, order), (major, 0))
                yield file.getvalue()


def choices():
    rng = np.random.default_rng(0)
    return (rng.bytes(160) for _ in range(500))


if __name__ == "__main__":
    for target, seeds in (("model", models()), ("npy", npy_files()), ("attributes", choices())):
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True)
        for number, seed in enumerate(seeds):
            (folder / f"seed{number}").write_bytes(seed)

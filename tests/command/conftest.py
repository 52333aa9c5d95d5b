import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_cases import graph_model, node_model


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def pool():
    """Saves pool.onnx, a 2x2 max, and its input x.npy; returns the right output."""
    x = np.random.default_rng(0).standard_normal((1, 3, 4, 6), np.float32)
    onnx.save(node_model("MaxPool", {"x": x}, kernel_shape=[2, 2], strides=[2, 2]), "pool.onnx")
    np.save("x.npy", x)
    return x.reshape(1, 3, 2, 2, 3, 2).max((3, 5))


@pytest.fixture
def copier():
    """copier(x, outputs) saves copy.onnx, each of whose outputs is its input x."""

    def save(x, outputs=("y",)):
        nodes = [helper.make_node("Identity", ["x"], [name]) for name in outputs]
        onnx.save(graph_model(nodes, {"x": x}, outputs), "copy.onnx")

    return save

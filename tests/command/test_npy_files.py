"""Tensor files as people save them, checked against NumPy's own reader and writer."""

import io
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.lib import format as npy

TYPES = ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", ml_dtypes.bfloat16]
X = np.arange(6, dtype="f4").reshape(2, 3)


def saved(x, save=np.save):
    file = io.BytesIO()
    save(file, x)
    return file.getvalue()


def with_header(text, data=None):
    data = X.tobytes() if data is None else data
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(text)) + text.encode() + data


def with_shape(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


@pytest.fixture
def copied(command, copier):
    """Asserts that the command reads `path` as x, and writes it as NumPy would."""

    def check(path, x):
        copier(x)
        command("run", "copy.onnx", "--input", f"x={path}", "--output-dir", "out")
        assert Path("out/y.npy").read_bytes()[:8] == b"\x93NUMPY\1\0"
        y, expected = np.load("out/y.npy"), np.load(io.BytesIO(saved(x)))
        assert (y.dtype, y.shape, y.tobytes()) == (expected.dtype, x.shape, x.tobytes())

    return check


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_in_every_form(copied, dtype):
    rng = np.random.default_rng(1)
    for version, order, endian in [(1, "C", "<"), (2, "F", "<"), (3, "C", ">"), (1, "F", ">")]:
        x = rng.uniform(0, 120, rng.integers(2, 5, rng.integers(2, 6))).astype(dtype)
        stored = np.asarray(x, order=order)
        if endian == ">" and dtype in TYPES[:-1]:
            stored = stored.astype(x.dtype.newbyteorder(">"))
        with open("x.npy", "wb") as file:
            npy.write_array(file, stored, (version, 0))
        copied("x.npy", x)
    onnx.save_tensor(onnx.numpy_helper.from_array(x), "x.pb")
    copied("x.pb", x)


@pytest.mark.parametrize("shape", [(), (5,), (0,), (2, 0, 3), (1,) * 16, (3, 1500, 1500)])
def test_shapes(copied, shape):
    x = np.random.default_rng(2).random(shape, "f4")
    np.save("x.npy", x)
    copied("x.npy", x)


@pytest.mark.parametrize(
    "header",
    [
        '{"shape":(2,3),"fortran_order":False,"descr":"<f4"}',
        "{'descr': '<f4', 'fortran_order': False, 'shape': (2L, 3L), }  \n",
        "{ 'descr' : 'f4' , 'fortran_order' : False , 'shape' : ( 2 , 3 , ) }\n",
    ],
)
def test_headers_of_other_writers(copied, header):
    Path("x.npy").write_bytes(with_header(header))
    copied("x.npy", X)


BAD_FILES = {
    "empty": (b"", "no .npy file"),
    "text": (b"1,2,3\n4,5,6\n", "no .npy file"),
    "npz": (saved(X, np.savez), "archive"),
    "cut in the header": (saved(X)[:40], "cut off"),
    "cut in the data": (saved(X)[:-1], "23 bytes of data"),
    "two arrays": (saved(X) * 2, "need 24"),
    "version 4": (saved(X).replace(b"NUMPY\1", b"NUMPY\4"), "version 4"),
    "complex": (saved(X.astype("c8")), '"<c8"'),
    "bool": (saved(X > 0), '"|b1"'),
    "objects": (saved(X.astype(object)), '"|O"'),
    "records": (saved(np.zeros(2, "f4,i4")), "records"),
    "17 axes": (saved(np.zeros((1,) * 17, "f4")), "17 axes"),
    "no shape": (with_header("{'descr': '<f4', 'fortran_order': False}"), "header"),
    "negative extent": (with_shape((-2, -3)), "header"),
    "extent past int64": (with_shape((2**64 + 6,)), "header"),
    "size that wraps": (with_shape((2**62 + 6,)), ""),
    "size past the file": (with_shape((2**20, 2**10)), "24 bytes of data"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_bad_files_are_named_with_the_cause(refused, copier, name):
    content, cause = BAD_FILES[name]
    copier(X)
    Path("bad.npy").write_bytes(content)
    message = refused("run", "copy.onnx", "--input", "x=bad.npy", "--output-dir", "out")
    assert "bad.npy: " in message and cause in message
    assert not Path("out").exists()

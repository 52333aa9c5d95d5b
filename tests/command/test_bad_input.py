"""Bad input gets one line that names the cause, a failing status, and no output file."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx_cases import node_model

X = np.zeros((1, 3, 4, 6), "f4")


@pytest.fixture
def run_fails(refused, pool):
    def check(*extra, inputs=("--input", "x=x.npy"), **options):
        message = refused("run", "pool.onnx", *inputs, "--output-dir", "out", *extra, **options)
        assert not Path("out").exists()
        return message

    return check


def test_unknown_plugin_lists_the_known_ones(run_fails, refused):
    for message in run_fails("--device", "tpu"), refused("ops", "--device", "tpu"):
        assert all(name in message for name in ("tpu", "cpu", "reference"))


def test_file_that_is_no_plugin(run_fails, refused, tmp_path):
    Path("libpoolrt_plugin_text.so").write_text("not a library")
    env = {"POOLRT_PLUGIN_PATH": tmp_path}
    assert "libpoolrt_plugin_text.so" in run_fails("--device", "text", env=env)
    assert "libpoolrt_plugin_text.so" in refused("ops", "--device", "text", env=env)


def test_wrong_abi_major(run_fails, run, root, tmp_path):
    source = """
        #include <poolrt/plugin.h>
        const poolrt_plugin *poolrt_plugin_entry(uint32_t major, uint32_t minor)
        {
            static const poolrt_plugin table = {sizeof table, 7, 0, "future", "1", ""};
            return &table;
        }"""
    library = "libpoolrt_plugin_future.so"
    run("cc", "-shared", "-fPIC", "-I", root / "abi", "-xc", "-", "-o", library, input=source)
    message = run_fails("--device", "future", env={"POOLRT_PLUGIN_PATH": tmp_path})
    assert "ABI" in message and "7" in message.replace(str(tmp_path), "")


def test_model_cut_at_any_length(run_fails):
    whole = Path("pool.onnx").read_bytes()
    for size in range(0, len(whole), 7):
        Path("pool.onnx").write_bytes(whole[:size])
        assert "pool.onnx" in run_fails()


def test_missing_model(refused):
    assert "absent.onnx" in refused("query", "absent.onnx")


def test_unsupported_op_is_named_before_inputs_are_asked_for(run_fails, refused):
    onnx.save(node_model("Relu", {"x": X}), "pool.onnx")
    for message in run_fails(), run_fails(inputs=()), refused("bench", "pool.onnx"):
        assert "Relu" in message and '"n"' in message


def test_wrong_attribute(run_fails):
    model = node_model("AveragePool", {"x": X}, opset=11, kernel_shape=[2, 2], dilations=[2, 2])
    onnx.save(model, "pool.onnx")
    message = run_fails()
    assert all(word in message for word in ('"n"', "dilations", "opset 11"))


@pytest.mark.parametrize(
    ("x", "words"),
    [(X.astype("f8"), ("float32", "float64")), (X[..., :5], ("5", "6")), (X[0], ("3", "4"))],
)
def test_wrong_type_or_shape(run_fails, x, words):
    np.save("x.npy", x)
    message = run_fails()
    assert all(word in message for word in ('"x"', *words))


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ((), 'input "x" is missing'),
        (("--input", "z=x.npy"), 'the model has "x"'),
        (("--input", "x=absent.npy"), "absent.npy: No such file"),
        (("--input", "x=."), "not a regular file"),
        (("--input", "x=pipe"), "not a regular file"),
        (("--input", "x=model.pb"), "model.pb: "),
        (("--input", "x=x.npy") * 2, "given twice"),
        (("--input", "x=a\nb"), "a\\x0ab"),
    ],
)
def test_wrong_input_flag(run_fails, inputs, cause):
    os.mkfifo("pipe")
    os.link("pool.onnx", "model.pb")
    assert cause in run_fails(inputs=inputs)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (("--threads", "0"), "--threads"),
        (("--threads", "2x"), "--threads"),
        (("--threads",), "--threads needs a value"),
        (("--option", "engine=steam"), "steam"),
        (("--option", "colour=red"), "colour"),
        (("--fast",), "unknown flag --fast"),
        (("-z",), "unknown flag -z"),
        (("second.onnx",), "second.onnx"),
    ],
)
def test_wrong_flag(run_fails, extra, cause):
    assert cause in run_fails(*extra)


@pytest.mark.parametrize("shape", ["", "1x", "1x-3", "1*3", "9" * 20, "1x" * 16 + "1"])
def test_wrong_shape_flag(refused, pool, shape):
    assert "such as 1x3x224x224" in refused("query", "pool.onnx", "--shape", f"x={shape}")


def test_incomplete_command_lines(refused, pool):
    assert "MODEL.onnx is missing" in refused("run")
    assert "--output-dir DIR is missing" in refused("run", "pool.onnx")
    assert '"walk"' in refused("walk")

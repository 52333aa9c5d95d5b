"""What the conformance check's small cases do not reach in the cpu plugin."""

import json
import os
import platform

import numpy as np
import pytest
import torch

import poolrt

CASES = int(os.environ.get("POOLRT_CASES", "2000"))
LEVELS = ["baseline", "avx2", "avx512"]
TINY_CACHES = {
    "HWLOC_SYNTHETIC": "l2:2(size=4096) l1d:1(size=512) core:1 pu:1",
    "HWLOC_THISSYSTEM": 1,
}


def native(level="avx512", threads=2):
    return poolrt.Device("cpu", engine="native", simd=level, threads=threads)


def implementations(report):
    return {name for row in json.loads(report.stdout)["ops"] for name in row["implementations"]}


@pytest.mark.parametrize("level", LEVELS)
def test_tiny_caches_cut_every_dimension_into_tiles(command, level):
    flags = ("--option", "engine=native", "--option", f"simd={level}", "--seed", 20)
    assert implementations(
        command("check", "cpu", "--json", "--cases", CASES, *flags, env=TINY_CACHES)
    )


@pytest.mark.parametrize("engine", ["native", "auto"])
def test_a_processor_without_avx_gets_the_baseline(run, root, build, tmp_path, engine):
    emulator = ["qemu-x86_64", "-cpu", "Nehalem"] if platform.machine() == "x86_64" else []
    command = [*emulator, build / "bin/poolrt"]
    model = root / "examples/demo.onnx"
    flags = ("--option", f"engine={engine}")
    query = run(*command, "query", model, "--json", "--shape", "x=2x16x64x64", *flags)
    on_cpu = [node for node in json.loads(query.stdout)["nodes"] if node["device"] == "cpu"]
    assert {node["implementation"] for node in on_cpu} == {"native baseline"}

    x = np.random.default_rng(0).random((2, 16, 64, 64), np.float32)
    np.save(tmp_path / "x.npy", x)
    run(*command, "run", model, "--input", "x=x.npy", "--output-dir", "out", *flags, cwd=tmp_path)
    for name, expected in poolrt.Model(model, device="reference").run({"x": x}).items():
        np.testing.assert_allclose(np.load(tmp_path / f"out/{name}.npy"), expected, rtol=1e-5)


def test_auto_gives_onednn_only_global_averages_over_many_channels():
    def engine(pool, channels, *arguments):
        x = np.zeros((16, 8, 8, channels), np.float32).transpose(0, 3, 1, 2)
        return poolrt.query(pool, x, *arguments).implementation.split()[0]

    assert engine(poolrt.avg_pool2d, 256, 8) == "onednn"
    assert engine(poolrt.avg_pool2d, 256, 3) == "native"
    assert engine(poolrt.avg_pool2d, 128, 8) == "native"
    assert engine(poolrt.max_pool2d, 256, 8) == "native"


def test_an_unknown_level_is_named(refused, root):
    message = refused("query", root / "examples/demo.onnx", "--option", "simd=sse9")
    assert '"sse9"' in message and "baseline, avx2 or avx512" in message


# Each method at a size that takes many tiles: shape, kernel, stride, padding, dilation.
LARGE = [
    ((1, 1, 40, 9000), 3, 1, 1, 1),
    ((1, 2, 300, 301), 3, 2, 1, 1),
    ((1, 1, 150, 700), 31, 1, 15, 1),
    ((1, 2, 200, 210), (70, 9), (2, 1), (35, 4), 1),
    ((1, 3, 120, 500), 11, 2, 5, 1),
    ((1, 1, 60, 900), (5, 9), 1, (4, 12), (2, 3)),
    ((1, 2, 1, 30000), (1, 300), 1, (0, 150), 1),
    ((1, 600, 20, 21), 13, 1, 6, 1),
    ((1, 70, 50, 51), 5, 1, 2, 1),
    ((2, 40, 90, 90), 90, 1, 0, 1),
]


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(("shape", "kernel", "stride", "padding", "dilation"), LARGE)
def test_large_pools(shape, kernel, stride, padding, dilation, channels_last):
    x = np.random.default_rng(0).random(shape, np.float32)
    if channels_last:
        x = np.ascontiguousarray(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
    for pool, options, error in (
        (poolrt.max_pool2d, {}, 0),
        (poolrt.avg_pool2d, {"count_include_pad": False}, 1e-5),
    ):

        def on(device, pool=pool, options=options):
            return pool(x, kernel, stride, padding, dilation=dilation, device=device, **options)

        expected = on("reference")
        for level in LEVELS:
            result = on(native(level))
            np.testing.assert_allclose(result, expected, rtol=error, atol=0)
            np.testing.assert_array_equal(result, on(native(level, threads=1)))


@pytest.mark.parametrize("level", LEVELS)
def test_the_mean_of_a_hundred_million_ones_is_one(level):
    x = np.ones((1, 1, 10**8), np.float32)
    assert poolrt.adaptive_avg_pool1d(x, 1, device=native(level)).item() == 1


@pytest.mark.parametrize("taps", [41, 47, 55, 61])
def test_a_mean_divides_where_the_reciprocal_would_round(taps):
    x = np.ones((1, 20, 3 * taps), np.float32)
    assert (poolrt.avg_pool1d(x, taps, 1, device=native()) == 1).all()


def test_col2im_keeps_a_long_sum_accurate():
    taps = 3000
    columns = np.full((1, taps, taps), 0.1, np.float32)
    image = poolrt.fold(columns, (2 * taps - 1,), (taps,), device=native())
    overlaps = np.convolve(np.ones(taps), np.ones(taps))
    np.testing.assert_allclose(image[0, 0], overlaps * np.float32(0.1), rtol=1e-6)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("p", [np.inf, -np.inf, 1, 3])
def test_nan_survives_rounding_to_16_bits(level, dtype, p):
    x = torch.tensor([[1, np.nan, 2, 0, np.nan, 1]], dtype=dtype)
    result = poolrt.lp_pool1d(x, p, 2, device=native(level))
    assert result.isnan().tolist() == [[True, False, True]]

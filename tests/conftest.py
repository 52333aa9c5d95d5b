"""Fixtures that every test folder shares. $POOLRT_BUILD names the build folder."""

import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def call(*command, check=True, env=None, **options):
    result = subprocess.run(
        [str(word) for word in command],
        env={**os.environ, **{key: str(value) for key, value in (env or {}).items()}},
        capture_output=True,
        text=True,
        errors="surrogateescape",
        check=False,
        **options,
    )
    if check:
        assert result.returncode == 0, f"{command}\n{result.stdout}{result.stderr}"
    return result


@pytest.fixture(scope="session")
def root():
    """The source tree."""
    return ROOT


@pytest.fixture(scope="session")
def build():
    """The build folder, with bin/poolrt, lib/ and lib/poolrt/."""
    folder = Path(os.environ.get("POOLRT_BUILD", ROOT / "build")).resolve()
    assert (folder / "CMakeCache.txt").exists(), f"{folder} holds no build: run ./dev test"
    return folder


@pytest.fixture(scope="session")
def run():
    """run(*command, check=True, env=None, ...) gives a CompletedProcess; `env` adds variables."""
    return call


@pytest.fixture(scope="session")
def command(build):
    """command("query", model, "--json") runs the poolrt command, with the keywords of `run`."""
    return lambda *arguments, **options: call(build / "bin/poolrt", *arguments, **options)


@pytest.fixture(scope="session")
def refused(command):
    """refused("run", model, ...) expects exit status 1 or 2, and returns the one line of error."""

    def refuse(*arguments, **options):
        result = command(*arguments, check=False, **options)
        assert result.returncode in (1, 2), f"status {result.returncode}: {result.stderr}"
        assert result.stderr.count("\n") == 1, result.stderr
        return result.stderr

    return refuse


@pytest.fixture(scope="session")
def installed(build, tmp_path_factory):
    """The prefix of a tree that was installed, and then moved."""
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")

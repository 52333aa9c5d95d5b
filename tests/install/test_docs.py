"""Runs the blocks fenced as c, python or sh in the README and the docs.

A page's blocks run in order in one folder, against an installed tree. The folder starts with
model.onnx (the demo model), x.npy (an input for it), examples/ and plugins/. A C block is a whole
program, and a page's Python blocks are one script. Blocks with any other fence do not run.
"""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])


def examples(page):
    blocks = re.findall(r"^```(.*)\n((?s:.*?))^```$", page.read_text(), re.MULTILINE)
    script = "\n".join(text for fence, text in blocks if fence == "python")
    others = [(fence, text) for fence, text in blocks if fence in ("c", "sh")]
    return [*others, ("python", script)] if script else others


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(run, build, installed, tmp_path, page):
    shutil.copy(ROOT / "examples/demo.onnx", tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.random.default_rng(0).random((1, 16, 64, 64), "f4"))
    for folder in "examples", "plugins":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    env = {
        "PATH": f"{installed}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PKG_CONFIG_PATH": installed / "lib/pkgconfig",
        "CMAKE_PREFIX_PATH": installed,
        "PYTHONPATH": build / "python",
    }
    compile_and_run = "cc -Wall -Wextra -Werror example.c $(pkg-config --cflags --libs poolrt)"
    commands = {
        "c": ("example.c", "sh", "-c", f"{compile_and_run} -o example && ./example"),
        "python": ("example.py", sys.executable, "example.py"),
        "sh": ("example.sh", "bash", "-e", "-o", "pipefail", "example.sh"),
    }
    for fence, text in examples(page):
        file, *command = commands[fence]
        (tmp_path / file).write_text(text)
        run(*command, cwd=tmp_path, env=env)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []

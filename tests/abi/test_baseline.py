"""The headers and the library against the recorded ABI, and proof that a change would show."""

import re
import shutil

import baseline
import pytest

RECORD = "if the change keeps the ABI's promises, run: python3 tests/abi/baseline.py"


def pinned_structs():
    return re.findall(r"^(\w+): \d+ bytes", baseline.LAYOUT.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def abidiff(build, run):
    """abidiff(recorded) compares a baseline with the library as it is now."""
    folder = build / "abi"
    description = baseline.library_abi(folder)
    (folder / "libpoolrt.abi").write_text(description)
    current = folder / "libpoolrt.abi"
    return lambda recorded: run("abidiff", "--harmless", recorded, current, check=False)


def test_offsets_and_constants_are_as_recorded():
    assert baseline.layout() == baseline.LAYOUT.read_text().splitlines(), RECORD


def test_every_struct_is_pinned():
    source = "".join(file.read_text() for file in baseline.HEADERS.glob("*.h"))
    assert sorted(re.findall(r"struct (\w+) {", source)) == pinned_structs()


def test_a_field_added_at_the_end_changes_struct_size(run):
    """In padding at a struct's end, it would not, and garbage would be read from older callers."""
    pinned = baseline.LAYOUT.read_text()
    growing = re.findall(r"^(\w+)\.struct_size at 0", pinned, re.MULTILINE)
    assert "poolrt_plugin" in growing
    source = "#include <poolrt/poolrt.h>\n"
    for struct in growing:
        last = re.findall(rf"^{struct}\.(\w+)", pinned, re.MULTILINE)[-1]
        end = f"offsetof({struct}, {last}) + sizeof((({struct} *)0)->{last})"
        source += f'_Static_assert({end} == sizeof({struct}), "{struct} ends in padding");\n'
    run("gcc", "-fsyntax-only", "-I", baseline.HEADERS.parent, "-xc", "-", input=source)


@pytest.mark.parametrize(
    ("header", "pattern", "replacement", "broken"),
    [
        ("op.h", r"(int64_t stride;)(\s+)(int64_t dilation;)", r"\3\2\1", "poolrt_axis.stride"),
        ("plugin.h", r"const char \*version;", r"int added; \g<0>", "poolrt_plugin.execute"),
        ("plugin.h", r"void \*\*out_buffer", r"int flags, \g<0>", "poolrt_memory_extension.alloc"),
        ("op.h", "POOLRT_COL2IM = 7", "POOLRT_COL2IM = 9", "POOLRT_COL2IM"),
    ],
)
def test_a_changed_header_breaks_its_pin(tmp_path, header, pattern, replacement, broken):
    headers = shutil.copytree(baseline.HEADERS, tmp_path / "poolrt")
    (headers / header).write_text(re.sub(pattern, replacement, (headers / header).read_text()))
    lost = set(baseline.LAYOUT.read_text().splitlines()) - set(baseline.layout(headers))
    assert any(line.startswith(broken) for line in lost)


def test_the_library_is_as_recorded(abidiff):
    result = abidiff(baseline.LIBRARY)
    assert result.returncode == 0, f"{result.stdout}{result.stderr}{RECORD}"


def test_abidiff_sees_a_moved_field(abidiff, tmp_path):
    swapped = {"'dtype'": "'rank'", "'rank'": "'dtype'"}
    moved = re.sub("|".join(swapped), lambda name: swapped[name[0]], baseline.LIBRARY.read_text())
    (tmp_path / "moved.abi").write_text(moved)
    result = abidiff(tmp_path / "moved.abi")
    assert result.returncode != 0
    assert "offset changed" in result.stdout


def test_the_baseline_has_no_private_struct_and_no_absolute_path():
    recorded = baseline.LIBRARY.read_text()
    assert set(re.findall(r"class-decl name='(\w+)' size", recorded)) <= set(pinned_structs())
    assert not re.findall(r"='/[^']*'", recorded)

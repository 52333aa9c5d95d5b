"""Results as Markdown, and as a chart."""

import math
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from bench.contenders import ENGINES, PEERS
from bench.race import Result
from bench.suites import WINDOW_SIDES

TITLES = {
    "pytorch": "PyTorch",
    "onnxruntime": "ONNX Runtime",
    "openvino": "OpenVINO",
    "onednn": "oneDNN",
}
ROOM_TO_LEAD = 4  # a peer that takes this many times the floor should be beaten twice over
WORTH_THREADS_US = 100
TINY_US = 10
CACHE_BYTES = 16 << 20

Ratios = dict[str, float]  # by case


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column is text, and the rest are numbers. Padded, to read well in a terminal."""
    lines = [header, *rows]
    first, *widths = (max(4, *map(len, column)) for column in zip(*lines, strict=True))
    lines.insert(1, ["-" * first, *("-" * (width - 1) + ":" for width in widths)])
    padded = ([line[0].ljust(first), *map(str.rjust, line[1:], widths)] for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def _ratios(results: list[Result], above: str, below: str) -> Ratios:
    """One time over another, for the cases that have both. "best" is the best peer's."""
    ratios = {}
    for result in results:
        times = result.times | ({"best": result.best} if result.best else {})
        if above in times and below in times:
            ratios[result.case.name] = times[above] / times[below]
    return ratios


def table(results: list[Result]) -> str:
    names = [n for n in ("poolrt", *ENGINES, *PEERS, "floor") if any(n in r.notes for r in results)]
    columns = {
        "lead": _ratios(results, "best", "poolrt"),
        "over floor": _ratios(results, "poolrt", "floor"),
        "onednn / native": _ratios(results, "poolrt:onednn", "poolrt:native"),
    }
    columns = {title: ratios for title, ratios in columns.items() if ratios}
    rows = []
    for result in results:
        case = result.case.name
        row = [case]
        for name in names:
            absent = "wrong" if result.notes.get(name) == "wrong result" else "-"
            row.append(f"{result.times[name]:.1f}" if name in result.times else absent)
        row += [f"{ratios[case]:.2f}" if case in ratios else "-" for ratios in columns.values()]
        rows.append(row)
    return markdown_table(["case", *(TITLES.get(name, name) for name in names), *columns], rows)


def _spread(title: str, ratios: Ratios) -> list[str]:
    if not ratios:
        return []
    mean = statistics.geometric_mean(ratios.values())
    low, high = (pick(ratios, key=ratios.__getitem__) for pick in (min, max))
    ends = f"from {ratios[low]:.2f} ({low}) to {ratios[high]:.2f} ({high})"
    return [f"- {title}: geometric mean **{mean:.2f}** over {len(ratios)} cases, {ends}."]


def _below(title: str, ratios: Ratios, limit: float) -> list[str]:
    misses = sorted((ratio, name) for name, ratio in ratios.items() if ratio < limit)
    listed = ", ".join(f"{name} ({ratio:.2f})" for ratio, name in misses)
    return [f"- {title}: {listed or 'none'}."] if ratios else []


def _window_costs(results: list[Result]) -> Ratios:
    narrow, wide = (f"window{side}_" for side in WINDOW_SIDES)
    times = {r.case.name: r.times["poolrt"] for r in results if "poolrt" in r.times}
    pairs = ((name, name.replace(wide, narrow)) for name in times if name.startswith(wide))
    return {name: times[name] / times[other] for name, other in pairs if other in times}


def summary(results: list[Result]) -> list[str]:
    """The figures for results at one thread count."""
    leads, room = _ratios(results, "best", "poolrt"), _ratios(results, "best", "floor")
    roomy = {name: lead for name, lead in leads.items() if room.get(name, 0) >= ROOM_TO_LEAD}
    narrow, wide = WINDOW_SIDES
    return [
        *_spread("Lead over the best peer", leads),
        *_below("Slower than the best peer", leads, 1),
        *_below(f"Lead under 2 where that peer takes {ROOM_TO_LEAD} times the floor", roomy, 2),
        *_spread("poolrt's time over the floor", _ratios(results, "poolrt", "floor")),
        *_spread("The best peer's time over the floor", room),
        *_spread(f"Time of a window of side {wide} over one of {narrow}", _window_costs(results)),
    ]


def scaling(single: list[Result], many: list[Result]) -> list[str]:
    """What poolrt gains from more threads."""
    before = {r.case.name: r.times["poolrt"] for r in single if "poolrt" in r.times}
    large: Ratios = {}
    tiny: Ratios = {}
    for result in many:
        name = result.case.name
        if name in before and "poolrt" in result.times:
            gain = before[name] / result.times["poolrt"]
            if before[name] > WORTH_THREADS_US and result.case.bytes <= CACHE_BYTES:
                large[name] = gain
            elif before[name] < TINY_US:
                tiny[name] = gain
    limits = f"above {WORTH_THREADS_US} µs and within {CACHE_BYTES >> 20} MiB"
    return [
        *_spread(f"Gain over one thread, {limits}", large),
        *_below("Of those, a gain under 1.7", large, 1.7),
        *_spread(f"Gain over one thread, under {TINY_US} µs", tiny),
    ]


def markdown(results: list[Result]) -> str:
    counts = sorted({result.threads for result in results})
    groups = {count: [r for r in results if r.threads == count] for count in counts}
    sections = []
    for count, group in groups.items():
        figures = summary(group) + (scaling(groups.get(1, []), group) if count > 1 else [])
        title = f"### {count} thread{'s' * (count > 1)}, times in µs"
        sections += [title, table(group), "\n".join(figures)]
    return "\n\n".join(sections)


def draw_chart(results: list[Result], path: Path) -> None:
    """poolrt's lead in each case beside the floor's, at the lowest thread count."""
    from matplotlib import rc_context  # slow to import, and rarely needed
    from matplotlib.figure import Figure

    threads = min(result.threads for result in results)
    results = [result for result in results if result.threads == threads]
    leads, room = _ratios(results, "best", "poolrt"), _ratios(results, "best", "floor")
    names = sorted(leads, key=leads.__getitem__)
    figure = Figure(figsize=(8, 1.2 + 0.17 * len(names)), layout="constrained")
    axes = figure.subplots()
    axes.barh(names, [leads[name] - 1 for name in names], left=1, label="poolrt")
    floors = [room.get(name, math.nan) for name in names]
    axes.scatter(floors, names, marker="|", color="black", label="memory floor", zorder=3)
    axes.axvline(1, color="grey", linewidth=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set_xlabel(f"times faster than the best peer for each case (threads: {threads})")
    axes.tick_params(axis="y", labelsize=8)
    axes.margins(y=0.01)
    axes.grid(axis="x", alpha=0.3)
    axes.legend(loc="lower right")
    with rc_context({"svg.fonttype": "none"}):
        figure.savefig(path)

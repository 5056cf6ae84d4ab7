"""A benchmark's rows, as JSON, as a Markdown table and as an SVG plot."""

import json
import os
import re
from dataclasses import asdict, dataclass, field
from html import escape
from pathlib import Path

from lab import Figures
from other_schedulers import PEERS


@dataclass
class Row:
    measure: str
    # What is plotted, by system.
    values: dict[str, float]
    goal: str
    # None if what the goal is measured against was left out.
    met: bool | None
    details: Figures = field(default_factory=dict)
    note: str = ""


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def markdown(rows: list[Row]) -> str:
    lines = ["| Measure | Result | Goal | Met |", "|---|---|---|---|"]
    for row in rows:
        parts = [f"{name} {number(value)}" for name, value in row.values.items()] + [row.note] * bool(row.note)
        met = {True: "yes", False: "NO", None: "not judged"}[row.met]
        lines.append(f"| {row.measure} | {'; '.join(parts)} | {row.goal} | {met} |")
    return "\n".join(lines) + "\n"


def svg(rows: list[Row]) -> str:
    """A group of bars for each row, each on its own scale."""
    left, longest, shapes, y = 190, 480, [], 0
    for row in (row for row in rows if row.values):
        y += 34
        shapes.append(f'<text x="12" y="{y}" font-weight="bold">{escape(row.measure)}</text>')
        for name, value in row.values.items():
            y += 22
            width = max(1, round(longest * value / (max(row.values.values()) or 1)))
            colour = "#9aa4af" if name in PEERS else "#0b6bcb"
            shapes.append(f'<text x="{left - 8}" y="{y}" text-anchor="end">{escape(name)}</text>')
            shapes.append(f'<rect x="{left}" y="{y - 12}" width="{width}" height="16" fill="{colour}"/>')
            shapes.append(f'<text x="{left + width + 6}" y="{y}">{number(value)}</text>')
    font = 'font-family="sans-serif" font-size="13"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{y + 20}" {font}>'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])


def machine() -> Figures:
    models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return {"cpu": models[0] if models else "", "cores": len(os.sched_getaffinity(0)), "memory_gib": memory >> 30}


def write(rows: list[Row], stem: Path) -> None:
    stem.parent.mkdir(parents=True, exist_ok=True)
    everything = {"machine": machine(), "rows": [asdict(row) for row in rows]}
    stem.with_suffix(".json").write_text(json.dumps(everything, indent=1) + "\n")
    stem.with_suffix(".md").write_text(markdown(rows))
    stem.with_suffix(".svg").write_text(svg(rows))

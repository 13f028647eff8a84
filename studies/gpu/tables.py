"""Write the pages' GPU cells from the recorded results. A cell that has none says "not run"."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from docstrata.benchmark.timing import FAMILIES
from docstrata.system.errors import UserError
from docstrata.system.storage import write_bytes

NOT_RUN = "not run"
Results = Mapping[str, Any]


def write_pages(pages: Iterable[Path], results: Results) -> None:
    """Replace the text between each `<!-- gpu NAME -->` and the next `<!-- end -->`."""
    blocks = {"headline": _headline(results), "speed": _speed(results), "tests": _tests(results)}
    for page in pages:
        text, n_blocks = re.subn(
            r"(<!-- gpu (\w+) -->).*?(<!-- end -->)",
            lambda match: f"{match[1]}\n\n{blocks[match[2]]}\n\n{match[3]}",
            page.read_text(encoding="utf-8"),
            flags=re.DOTALL,
        )
        if not n_blocks:
            raise UserError(
                f"{page} has no place for the GPU's results; restore its <!-- gpu ... --> comments"
            )
        write_bytes(page, text.encode())


def status(report: Mapping[str, Any]) -> str:
    """Say in a few words how a job ended."""
    if "failure" in report:
        return f"failed: {report['failure']}"
    return "passed" if "value" in report else NOT_RUN


def _headline(results: Results) -> str:
    report = results.get("speed", {}).get("han", {})
    card = results.get("versions", {}).get("card", NOT_RUN)
    cells = ["failed" if "failure" in report else NOT_RUN] * 2
    if "value" in report:
        cells = [_speed_up(report["value"][mode]) for mode in ("train", "predict")]
    columns = ("GPU", "Its tests", "`han`'s speed-up in training", "In prediction")
    return _markdown(columns, [[card, _count_of_tests(results), *cells]])


def _speed(results: Results) -> str:
    columns = ("Preset", "Mode", "ms a batch", "Tokens a second", "Baseline, ms", "Its layout", "Speed-up")
    rows = []
    for name in FAMILIES:
        report = results.get("speed", {}).get(name, {})
        if "value" not in report:
            filler = "failed" if "failure" in report else NOT_RUN
            rows.append([f"`{name}`", status(report), *[filler] * (len(columns) - 2)])
        for mode, timing in report.get("value", {}).items():
            ours = [f"{timing['ms']:.2f}", f"{timing['tokens_per_s']:,.0f}"]
            baseline = [f"{timing['baseline_ms']:.2f}", timing["baseline"]]
            rows.append([f"`{name}`", mode, *ours, *baseline, _speed_up(timing)])
    return _markdown(columns, rows)


def _tests(results: Results) -> str:
    machine = ", ".join(f"{name} {version}" for name, version in results.get("versions", {}).items())
    rows = [["Machine", machine or NOT_RUN], ["All tests", _count_of_tests(results)]]
    for title, report in results.get("tests", {}).items():
        if "value" not in report:
            rows.append([title, status(report)])
    return _markdown(("What", "Result"), rows)


def _count_of_tests(results: Results) -> str:
    reports = results.get("tests", {}).values()
    if not any(reports):
        return NOT_RUN
    return f"{sum('value' in report for report in reports)} of {len(reports)} passed"


def _speed_up(timing: Mapping[str, Any]) -> str:
    return f"{timing['baseline_ms'] / timing['ms']:.1f}×"


def _markdown(columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(cell.replace('|', '/') for cell in row)} |" for row in (columns, *rows)]
    lines.insert(1, "|" + "---|" * len(columns))
    return "\n".join(lines)

"""The suite's results as Markdown, between `<!-- suite: KIND -->` and the next `<!-- end -->`.

`full` has a table for each size, `means` the means by size, `compact` those and a row for each corpus,
`first-draw` the sizes at which systems differ in their number of draws, `members` docstrata's members
alone, and `speed` the speed of prediction. Those leave out the further corpora, which `further` gives.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from docstrata.system.errors import UserError
from docstrata.targets.evaluation.metrics import METRICS
from studies.suite.declaration import Cell, Rows
from studies.suite.means import Key, Mean, first_draws, over_draws
from studies.tables import NOT_RUN, markdown

_BLOCK = re.compile(r"(<!-- suite: ([\w-]+) -->)(.*?)(<!-- end -->|\Z)", re.DOTALL)
_OPENING = re.compile(r"<!-- \w+:")

Means = Mapping[Key, Mean | None]


class _Axes(NamedTuple):
    """Each list is in the order of params.yaml."""

    corpora: list[str]
    sizes: list[Rows]
    systems: list[str]


def fill(page: str, cells: Sequence[Cell]) -> str:
    """Return the page with each of its marked tables written afresh."""

    def block(match: re.Match[str]) -> str:
        opening, kind, old, closing = match.groups()
        if not closing or _OPENING.search(old):
            raise UserError(f"{opening} is never closed; put <!-- end --> after it")
        if kind not in _KINDS:
            raise UserError(f"{opening} names no table; write one of {', '.join(_KINDS)}")
        shown = [cell for cell in cells if cell.is_further == (kind == "further")]
        return f"{opening}\n\n{_KINDS[kind](shown) or NOT_RUN}\n\n{closing}"

    return _BLOCK.sub(block, page)


def _full(cells: Sequence[Cell]) -> str:
    means = over_draws(cells)
    return "\n\n".join(_table_of_size(means, rows, _title(rows)) for rows in _axes(means).sizes)


def _first_draw(cells: Sequence[Cell]) -> str:
    draws = {(cell.rows, cell.system): cell.draw for cell in cells}  # the last of each is the highest
    means = over_draws(cell for cell in cells if cell.draw == 0)
    return "\n\n".join(
        _table_of_size(means, rows, f"{_title(rows)}, first draw")
        for rows in _axes(means).sizes
        if len({last for (size, _), last in draws.items() if size == rows}) > 1
    )


def _means_by_size(cells: Sequence[Cell]) -> str:
    means = over_draws(cells)
    corpora, sizes, _ = _axes(means)
    heading = f"Mean of {len(corpora)} corpora"
    return markdown([{heading: _title(rows), **_columns(means, corpora, rows)} for rows in sizes])


def _compact(cells: Sequence[Cell]) -> str:
    means = over_draws(cells)
    corpora, sizes, systems = _axes(means)
    heading = f"With {' / '.join(_count(rows) for rows in sizes)} rows"
    lines = []
    for corpus in corpora:
        scores = {f"`{system}`": _by_size(means, corpus, system) for system in systems}
        lines.append({heading: corpus, **scores})
    return f"{_means_by_size(cells)}\n\n{markdown(lines)}"


def _members(cells: Sequence[Cell]) -> str:
    found = {key: mean for key, mean in over_draws(cells).items() if mean and mean.members}
    names = dict.fromkeys(name for mean in found.values() for name in mean.members)
    lines = []
    for (corpus, rows, system), mean in found.items():
        line = {"Rows": _count(rows), "Corpus": corpus, f"`{system}`": _percent(mean.score)}
        for name in names:
            line[f"{name} alone"] = _percent(mean.members[name]) if name in mean.members else ""
        lines.append(line)
    return markdown(lines) if lines else ""


def _speed(cells: Sequence[Cell]) -> str:
    lines: dict[tuple[str, Rows], dict[str, str]] = {}
    for (corpus, rows, system), mean in first_draws(cells).items():
        if (corpus, rows) not in lines:
            lines[corpus, rows] = {"Rows": _count(rows), "Corpus": corpus, "Cost of the cascade": ""}
        line = lines[corpus, rows]
        line[f"`{system}`"] = f"{mean.predict_docs_per_cpu_second:,.0f}"
        if mean.without_cascade is not None:
            line["Cost of the cascade"] = _percent(mean.without_cascade - mean.score)
    if not lines:
        return ""
    columns = dict.fromkeys(name for line in lines.values() for name in line)
    return markdown([{name: line.get(name, NOT_RUN) for name in columns} for line in lines.values()])


def _further(cells: Sequence[Cell]) -> str:
    means = over_draws(cells)
    distinct = dict.fromkeys((cell.corpus, cell.rows, cell.metric) for cell in cells)
    lines = []
    for corpus, rows, metric in sorted(distinct, key=lambda key: key[0]):
        line = {"Corpus": corpus, "Metric": METRICS[metric].title, "Rows": _count(rows)}
        line.update(_columns(means, [corpus], rows))
        for system in _axes(means).systems:
            mean = means.get((corpus, rows, system))
            if mean and mean.coverage:
                line[f"`{system}`"] += f", covering {_percent(mean.coverage)}"
        lines.append(line)
    return markdown(lines) if lines else ""


def _table_of_size(means: Means, rows: Rows, heading: str) -> str:
    corpora = _axes(means).corpora
    lines = [{heading: corpus, **_columns(means, [corpus], rows)} for corpus in corpora]
    return markdown([*lines, {heading: "**Mean**", **_columns(means, corpora, rows)}])


def _columns(means: Means, corpora: Sequence[str], rows: Rows) -> dict[str, str]:
    """Give each system's score and training time, averaged over these corpora if it ran on them all."""
    columns = {}
    for system in _axes(means).systems:
        found = [means.get((corpus, rows, system)) for corpus in corpora]
        ran = [mean for mean in found if mean]
        if len(ran) < len(corpora):
            columns[f"`{system}`"] = NOT_RUN
            continue
        seconds = fmean(mean.train_cpu_seconds for mean in ran)
        shown = f"{seconds:.1f}" if seconds < 10 else f"{seconds:,.0f}"
        columns[f"`{system}`"] = f"{_percent(fmean(mean.score for mean in ran))} ({shown} s)"
    return columns


def _by_size(means: Means, corpus: str, system: str) -> str:
    found = [means.get((corpus, rows, system)) for rows in _axes(means).sizes]
    if not any(found):
        return NOT_RUN
    return " / ".join(_percent(mean.score) if mean else NOT_RUN for mean in found)


def _axes(means: Means) -> _Axes:
    corpora, sizes, systems = (list(dict.fromkeys(axis)) for axis in zip(*means, strict=True))
    return _Axes(corpora, sizes, systems)


def _count(rows: Rows) -> str:
    return rows if rows == "all" else f"{rows:,}"


def _title(rows: Rows) -> str:
    return f"{_count(rows).capitalize()} rows"


def _percent(score: float) -> str:
    return f"{100 * score:.1f}"


_KINDS: dict[str, Callable[[Sequence[Cell]], str]] = {
    "full": _full,
    "means": _means_by_size,
    "compact": _compact,
    "first-draw": _first_draw,
    "members": _members,
    "speed": _speed,
    "further": _further,
}

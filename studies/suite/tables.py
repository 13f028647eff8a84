"""The suite's results as Markdown, between `<!-- suite: KIND -->` and the next `<!-- end -->`.

`full` has a table for each size, `compact` the means by size and a row for each corpus, `first-draw` the
sizes at which systems differ in their number of draws, `members` docstrata's members alone, and `speed`
the speed of prediction. Those leave out the further corpora, which `further` gives.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from docstrata.system.errors import UserError
from docstrata.targets.evaluation.metrics import METRICS
from studies.suite.declaration import Cell, Rows
from studies.suite.means import Key, Mean, first_draws, over_draws
from studies.tables import NOT_RUN, markdown

_BLOCK = re.compile(r"(<!-- suite: ([\w-]+) -->)(.*?)(<!-- end -->|\Z)", re.DOTALL)
_OPENING = re.compile(r"<!-- \w+:")

Means = Mapping[Key, Mean | None]


def fill(page: str, cells: Sequence[Cell]) -> str:
    def block(match: re.Match[str]) -> str:
        opening, kind, old, closing = match.groups()
        if not closing or _OPENING.search(old):
            raise UserError(f"{opening} is never closed; put <!-- end --> after it")
        if kind not in _KINDS:
            raise UserError(f"{opening} names no table; write one of {', '.join(_KINDS)}")
        own = [cell for cell in cells if cell.is_further == (kind == "further")]
        return f"{opening}\n\n{_KINDS[kind](own) or NOT_RUN}\n\n{closing}"

    return _BLOCK.sub(block, page)


def _full(cells: Sequence[Cell]) -> str:
    means = over_draws(cells)
    return "\n\n".join(_table_of_size(means, rows, _title(rows)) for rows in _axes(means)[1])


def _first_draw(cells: Sequence[Cell]) -> str:
    draws = {(cell.rows, cell.system): cell.draw for cell in cells}  # the last of each is the highest
    means = over_draws(cell for cell in cells if cell.draw == 0)
    return "\n\n".join(
        _table_of_size(means, rows, f"{_title(rows)}, first draw")
        for rows in _axes(means)[1]
        if len({last for (size, _), last in draws.items() if size == rows}) > 1
    )


def _compact(cells: Sequence[Cell]) -> str:
    means = over_draws(cells)
    corpora, sizes, _ = _axes(means)
    by_size = [
        {f"Mean of {len(corpora)} corpora": _title(rows), **_columns(means, corpora, rows)} for rows in sizes
    ]
    heading = f"With {' / '.join(_count(rows) for rows in sizes)} rows"
    by_corpus = [
        {heading: corpus} | {f"`{system}`": _by_size(means, corpus, system) for system in _axes(means)[2]}
        for corpus in corpora
    ]
    return f"{markdown(by_size)}\n\n{markdown(by_corpus)}"


def _members(cells: Sequence[Cell]) -> str:
    found = {key: mean for key, mean in over_draws(cells).items() if mean and mean.members}
    names = dict.fromkeys(name for mean in found.values() for name in mean.members)
    lines = [
        {"Rows": _count(rows), "Corpus": corpus, f"`{system}`": _percent(mean.score)}
        | {f"{name} alone": _percent(mean.members[name]) if name in mean.members else "" for name in names}
        for (corpus, rows, system), mean in found.items()
    ]
    return markdown(lines) if lines else ""


def _speed(cells: Sequence[Cell]) -> str:
    lines: dict[tuple[str, Rows], dict[str, str]] = {}
    for (corpus, rows, system), mean in first_draws(cells).items():
        line = lines.setdefault(
            (corpus, rows), {"Rows": _count(rows), "Corpus": corpus, "Cost of the cascade": ""}
        )
        line[f"`{system}`"] = f"{mean.predict_docs_per_cpu_second:,.0f}"
        if mean.without_cascade is not None:
            line["Cost of the cascade"] = _percent(mean.without_cascade - mean.score)
    columns = dict.fromkeys(name for line in lines.values() for name in line)
    return (
        markdown([{name: line.get(name, NOT_RUN) for name in columns} for line in lines.values()])
        if lines
        else ""
    )


def _further(cells: Sequence[Cell]) -> str:
    means, lines = over_draws(cells), []
    for corpus, rows, metric in sorted(
        {(each.corpus, each.rows, each.metric): 0 for each in cells}, key=lambda key: key[0]
    ):
        line = {"Corpus": corpus, "Metric": METRICS[metric].title, "Rows": _count(rows)}
        for system, cell in zip(_axes(means)[2], _columns(means, [corpus], rows).values(), strict=True):
            mean = means.get((corpus, rows, system))
            line[f"`{system}`"] = cell + (
                f", covering {_percent(mean.coverage)}" if mean and mean.coverage else ""
            )
        lines.append(line)
    return markdown(lines) if lines else ""


def _table_of_size(means: Means, rows: Rows, heading: str) -> str:
    corpora = _axes(means)[0]
    lines = [{heading: corpus, **_columns(means, [corpus], rows)} for corpus in corpora]
    return markdown([*lines, {heading: "**Mean**", **_columns(means, corpora, rows)}])


def _columns(means: Means, corpora: Sequence[str], rows: Rows) -> dict[str, str]:
    """Each system's score and training time, averaged over these corpora if it ran on them all."""
    columns = {}
    for system in _axes(means)[2]:
        ran = [mean for corpus in corpora if (mean := means.get((corpus, rows, system)))]
        if len(ran) < len(corpora):
            columns[f"`{system}`"] = NOT_RUN
            continue
        seconds = fmean(mean.train_cpu_seconds for mean in ran)
        shown = f"{seconds:,.{1 if seconds < 10 else 0}f}"
        columns[f"`{system}`"] = f"{_percent(fmean(mean.score for mean in ran))} ({shown} s)"
    return columns


def _by_size(means: Means, corpus: str, system: str) -> str:
    found = [means.get((corpus, rows, system)) for rows in _axes(means)[1]]
    return " / ".join(_percent(mean.score) if mean else NOT_RUN for mean in found) if any(found) else NOT_RUN


def _axes(means: Means) -> tuple[list[str], list[Rows], list[str]]:
    """The corpora, sizes and systems, in the order of params.yaml."""
    corpora, sizes, systems = (list(dict.fromkeys(axis)) for axis in zip(*means, strict=True))
    return corpora, sizes, systems


def _count(rows: Rows) -> str:
    return rows if rows == "all" else f"{rows:,}"


def _title(rows: Rows) -> str:
    return f"{_count(rows).capitalize()} rows"


def _percent(score: float) -> str:
    return f"{100 * score:.1f}"


_KINDS: dict[str, Callable[[Sequence[Cell]], str]] = {
    "full": _full,
    "compact": _compact,
    "first-draw": _first_draw,
    "members": _members,
    "speed": _speed,
    "further": _further,
}

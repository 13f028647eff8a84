"""Does a model keep its promises of precision, on clean tables and on tables as they really are?"""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import docstrata
from docstrata.api.training import train_on_file
from docstrata.config.resolve import resolve
from docstrata.targets.evaluation.promise import Outcomes, Promise
from studies.at_work.rows import drawn
from studies.at_work.tables import ROWS, Row, Rows, Suggestions, plain, tables

CORPORA = ("newsgroups", "ohsumed", "issues", "imdb", "reuters")
NEW_ROWS = 1500
LEVELS = (0.7, 0.8, 0.9, 0.95)


class Run(NamedTuple):
    """This is what became of one model's promises."""

    table: str
    looks_edited: bool
    # For each level, the outcome on the new rows, or None if the level is refused.
    outcomes: list[dict[str, Any] | None]
    naive_outcomes: list[dict[str, Any] | None]  # had every held-out row counted as a trial


def promises(settings: dict[str, Any], draws: range) -> Iterator[dict[str, str]]:
    """Yield a row for each kind of table, over all the corpora, draws and levels."""
    runs = [run for corpus in CORPORA for draw in draws for run in _runs(corpus, draw, settings)]
    for table in dict.fromkeys(run.table for run in runs):
        chosen = [run for run in runs if run.table == table]
        made, broken, coverage = _tally([outcome for run in chosen for outcome in run.outcomes])
        naive = _tally([outcome for run in chosen for outcome in run.naive_outcomes])
        yield {
            "Table": table,
            f"Made, of {len(chosen) * len(LEVELS)}": str(made),
            "Broken": str(broken),
            "Coverage": f"{coverage:.1%}",
            f"Taken for edited, of {len(chosen)}": str(sum(run.looks_edited for run in chosen)),
            "Naive: made": str(naive[0]),
            "Naive: broken": str(naive[1]),
            "Naive: coverage": f"{naive[2]:.1%}",
        }


def _runs(corpus: str, draw: int, settings: dict[str, Any]) -> Iterator[Run]:
    """The new rows are further training rows, since some corpora's test rows are from a later time."""
    rows = plain(drawn(corpus, draw)[0])
    review = partial(_review, settings=settings)
    for name, table, new in tables(
        rows[:ROWS], rows[ROWS : ROWS + NEW_ROWS], review, len(CORPORA) * draw + CORPORA.index(corpus)
    ):
        model = _train(table, settings)
        stack = model.model
        spellings = [row.label if isinstance(row.label, str) else json.dumps(row.label) for row in new]
        predictions = model.predict_table([row.text for row in new])
        outcomes = stack.outcomes(predictions, stack.target.cells(spellings))
        naive = replace(Promise.of(stack.held_out.outcomes(stack.target)), ceiling=1.0)
        yield Run(
            name, stack.description.edited, _results(stack.promise, outcomes), _results(naive, outcomes)
        )


def _review(rows: Rows, settings: dict[str, Any]) -> Suggestions:
    listed = docstrata.review([row.text for row in rows], [row.label for row in rows], settings=settings)
    return dict(zip(listed["index"].to_pylist(), listed["suggested"].to_pylist(), strict=True))


def _train(rows: list[Row], settings: dict[str, Any]) -> Any:
    """It trains from a file, so that docstrata must find the authors' column by itself."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "table.jsonl"
        file.write_text("".join(json.dumps(row._asdict()) + "\n" for row in rows))
        chosen = {"data.name": "file", "data.path": str(file), "split.test": 0, **settings}
        train_on_file(resolve(chosen), Path(folder) / "model")
        return docstrata.load(Path(folder) / "model")


def _results(promise: Promise, outcomes: Outcomes) -> list[dict[str, Any] | None]:
    results: list[dict[str, Any] | None] = []
    for level in LEVELS:
        if promise.highest >= level:
            results.append({"promised": level, **outcomes.at(promise.threshold(level))})
        else:
            results.append(None)
    return results


def _tally(outcomes: list[dict[str, Any] | None]) -> tuple[int, int, float]:
    """These are the promises made and broken, and the mean coverage, in which a refusal counts as 0."""
    made = [outcome for outcome in outcomes if outcome is not None]
    kept = [outcome["precision"] is None or outcome["precision"] >= outcome["promised"] for outcome in made]
    coverage = np.sum([outcome["coverage"] for outcome in made]) / len(outcomes)
    return len(made), kept.count(False), float(coverage)

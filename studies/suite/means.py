"""The cells' results, averaged over their draws."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from studies.suite.declaration import Cell, Rows

Key = tuple[str, Rows, str]  # corpus, rows, system


@dataclass(frozen=True)
class Mean:
    """These are one system's figures on one corpus and size, averaged over the draws."""

    metric: str
    score: float
    members: dict[str, float]
    train_cpu_seconds: float
    predict_docs_per_cpu_second: float
    draws: int
    coverage: float | None
    without_cascade: float | None


def over_draws(cells: Iterable[Cell]) -> dict[Key, Mean | None]:
    """Average each system's draws. Unless all have run the mean is None, since it would not compare."""
    results: dict[Key, list[Any]] = defaultdict(list)
    for cell in cells:
        results[cell.corpus, cell.rows, cell.system].append(cell.result())
    return {key: _mean(draws) if all(draws) else None for key, draws in results.items()}


def first_draws(cells: Iterable[Cell]) -> dict[Key, Mean]:
    """Return the first draw of each drawn size, which every system runs, and on which speeds compare."""
    means = over_draws(
        cell for cell in cells if cell.draw == 0 and cell.rows != "all" and not cell.is_further
    )
    return {key: mean for key, mean in means.items() if mean}


def _mean(draws: list[dict[str, Any]]) -> Mean:
    members = [name for name in draws[0]["members"] if all(name in draw["members"] for draw in draws)]
    return Mean(
        metric=draws[0]["metric"],
        score=fmean(draw["score"] for draw in draws),
        members={name: fmean(draw["members"][name] for draw in draws) for name in members},
        train_cpu_seconds=fmean(draw["train_cpu_seconds"] for draw in draws),
        predict_docs_per_cpu_second=fmean(draw["test_rows"] / draw["predict_cpu_seconds"] for draw in draws),
        draws=len(draws),
        coverage=_mean_if_known(draws, "coverage"),
        without_cascade=_mean_if_known(draws, "without_cascade"),
    )


def _mean_if_known(draws: list[dict[str, Any]], key: str) -> float | None:
    if any(draw.get(key) is None for draw in draws):
        return None
    return fmean(draw[key] for draw in draws)

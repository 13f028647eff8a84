"""Record how a fit went, epoch by epoch. A model with no network gives its whole fit as one epoch."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from docstrata.members.base import Task
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.targets.evaluation.metrics import Metric

SAMPLED_DOCUMENTS = 2000  # at most so many, taken evenly, give the training loss

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Epoch:
    """This holds one epoch's figures, under the names that history.json gives them."""

    epoch: int  # from 1
    train_loss: float
    validation_loss: float
    validation_score: float  # by the target's metric

    def figures(self, metric: Metric) -> dict[str, float]:
        """Return the fields as files and MLflow name them, with the score under its metric's key."""
        figures = asdict(self)
        figures[f"validation_{metric.key}"] = figures.pop("validation_score")
        return figures


def one_epoch(
    task: Task, logits: Callable[[np.ndarray], np.ndarray], validation_logits: np.ndarray
) -> dict[str, Any]:
    """Return the history of a fit with no epochs. `logits` scores the rows for which its argument is true."""
    rows, sampled = task.parts.sample(TRAIN, SAMPLED_DOCUMENTS)
    _, train_loss = task.target.validate(logits(rows), task.truth(TRAIN)[sampled])
    score, loss = task.target.validate(validation_logits, task.truth(VALIDATION))
    epoch = Epoch(1, train_loss, loss, score)
    metric = task.target.metric
    if task.settings.recipe:
        log.info(
            "%s: validation loss %.4f, %s %s", task.settings.name, loss, metric.title, metric.show(score)
        )
    if task.on_epoch:
        task.on_epoch(epoch)
    return {"epochs": [epoch.figures(metric)], "best": epoch.figures(metric), "unreadable": 0}

"""What to try next when a batch exhausts the GPU's memory."""

import logging
from collections.abc import Iterator

import numpy as np

from docstrata.system.errors import UserError

log = logging.getLogger(__name__)


def shrinking_budgets(budget: int, word_counts: np.ndarray) -> Iterator[int]:
    """Token budgets for documents of these lengths. Asking for another means that the last one failed."""
    yield budget
    budget = min(budget, int(word_counts.sum()))
    while budget > word_counts.min():  # from there on, each document is already alone
        budget //= 2
        log.warning("the GPU ran out of memory; trying again in parts of %s tokens", f"{budget:,}")
        yield budget
    raise UserError(
        f"the GPU's memory cannot hold one document of {word_counts.max():,} words; "
        "split the document, lower model.hidden, or set DOCSTRATA_DEVICE=cpu"
    )

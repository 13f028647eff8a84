"""What to do when a model or a batch exhausts the GPU's memory."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from docstrata.system.errors import UserError

log = logging.getLogger(__name__)


@contextmanager
def moving_to_gpu() -> Iterator[None]:
    """Blame the GPU, and not the weights' file, if the block fails to move weights that have been read."""
    try:
        yield
    except RuntimeError as error:
        # With no room even for its context, CUDA raises a plainer error than torch.OutOfMemoryError.
        reason = str(error).strip().partition("\n")[0]
        if "out of memory" in reason:
            problem = "has too little free memory for the model"
        else:
            problem = f"failed ({reason}) to load the model"
        raise UserError(
            f"the GPU {problem}; check what else is using it, or set DOCSTRATA_DEVICE=cpu"
        ) from error


def shrinking_budgets(budget: int, word_counts: np.ndarray) -> Iterator[int]:
    """Yield ever smaller token budgets for documents of these lengths. Ask again when one has failed."""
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

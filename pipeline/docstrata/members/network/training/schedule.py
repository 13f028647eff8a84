"""Decide how long training lasts. The budget reads this too, so it needs no torch."""

from dataclasses import dataclass

from docstrata.config.sections import TrainSettings

PAPER_BATCH_SIZE = 64
SMALLEST_BATCH_SIZE = 8
FEWEST_STEPS_PER_EPOCH = 75
SMALL_CORPUS = 2000  # documents


@dataclass(frozen=True)
class Schedule:
    """This holds the settings of a fit that may be `auto`, as numbers."""

    batch_size: int
    epochs: int
    patience: int

    @classmethod
    def of(cls, settings: TrainSettings, n_documents: int) -> "Schedule":
        """Resolve `auto`: a small corpus gets smaller batches and more epochs, to have steps enough."""
        batch_size = settings.batch_size
        if batch_size == "auto":
            batch_size = n_documents // FEWEST_STEPS_PER_EPOCH
            batch_size = min(max(batch_size, SMALLEST_BATCH_SIZE), PAPER_BATCH_SIZE)
        epochs = settings.epochs
        if epochs == "auto":
            # Short epochs make as many passes over the corpus as whole ones would.
            n_read = _passes(settings, n_documents) * n_documents
            epochs = round(n_read / epoch_documents(settings, n_documents, batch_size))
        patience = settings.patience
        if patience == "auto":
            patience = 8 if n_documents < SMALL_CORPUS else 2
        return cls(batch_size, epochs, patience)


def epoch_documents(settings: TrainSettings, n_documents: int, batch_size: int) -> int:
    """Return how many of the training documents one epoch reads."""
    if settings.epoch_steps == "all":
        return n_documents
    return min(n_documents, settings.epoch_steps * batch_size)


def _passes(settings: TrainSettings, n_documents: int) -> int:
    if settings.schedule == "linear":  # its last epochs are its best, so it must be able to reach them
        fewest = 5 if n_documents < 30_000 else 3
        return min(max(round(200 / n_documents**0.5), fewest), 15)
    return 30 if n_documents < SMALL_CORPUS else 10

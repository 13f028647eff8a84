"""How long training lasts. The budget reads this too, so it needs no torch."""

from dataclasses import dataclass

from docstrata.config.sections import TrainSettings

PAPER_BATCH_SIZE, SMALLEST_BATCH_SIZE, FEWEST_STEPS_PER_EPOCH = 64, 8, 75


@dataclass(frozen=True)
class Schedule:
    batch_size: int
    epochs: int
    patience: int

    @classmethod
    def of(cls, settings: TrainSettings, n_documents: int) -> "Schedule":
        """Resolve `auto`: a small corpus gets smaller batches and more epochs, to have steps enough."""
        small = n_documents < 2000
        batch_size = min(max(n_documents // FEWEST_STEPS_PER_EPOCH, SMALLEST_BATCH_SIZE), PAPER_BATCH_SIZE)
        epochs = 30 if small else 10
        if settings.schedule == "linear":  # its last epochs are its best, so it must be able to reach them
            epochs = min(max(round(200 / n_documents**0.5), 5 if n_documents < 30_000 else 3), 15)
        batch_size = batch_size if settings.batch_size == "auto" else settings.batch_size
        # With short epochs, as many passes over the corpus as with whole ones.
        epochs = round(epochs * n_documents / epoch_documents(settings, n_documents, batch_size))
        return cls(
            batch_size,
            epochs if settings.epochs == "auto" else settings.epochs,
            (8 if small else 2) if settings.patience == "auto" else settings.patience,
        )


def epoch_documents(settings: TrainSettings, n_documents: int, batch_size: int) -> int:
    steps = settings.epoch_steps
    return n_documents if steps == "all" else min(n_documents, steps * batch_size)

"""Estimates of the seconds that each part of a run takes. The constants are those of a reference machine."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from docstrata.config.sections import EmbedSettings, ModelSettings, TrainSettings
from docstrata.members.encoder.reading import Encoder
from docstrata.members.encoder.tuning_limits import TUNING_EPOCHS, tuning_pieces
from docstrata.members.network.training.schedule import Schedule, epoch_documents
from docstrata.system.runtime import thread_count

PROBE_SECONDS = 0.15  # what `_probe` takes on the reference machine
START, REPORT, NETWORK_START = 7.0, 2.5, 6.0
STEP = 0.03  # of the network, whatever its batch holds
# For a million words.
TOKENIZING, NGRAMS, NGRAMS_BY_LABEL, NBSVM_BY_LABEL = 7.0, 3.5, 0.4, 0.2
SEARCH, SEARCH_BY_LABEL = 7.0, 0.5
PARSING, FASTTEXT_EPOCH, NETWORK_EPOCH = 9.0, 1.2, 12.0
CUTTING = 0.05  # a text into pieces, against encoding them
TUNING_PASS = 15.0  # a step of fine-tuning on a CPU, against encoding in int8
GPU_GAIN = 20.0  # over two cores, in fine-tuning. This is a guess.


@dataclass(frozen=True)
class Sizes:
    labelled: int  # documents, as are the next three
    train: int
    test: int
    unlabelled: int
    labels: int
    words: float  # in a mean document
    pieces: np.ndarray  # of each of a sample of the labelled documents


@dataclass(frozen=True)
class Machine:
    """By default, the reference."""

    cores: int = 2
    slowness: float = 1.0
    pieces_per_second: float = 9000.0  # of the encoder, on all the cores

    @classmethod
    def measured(cls, encoder: Encoder | None, windows: Sequence[np.ndarray]) -> Self:
        cores, slowness = thread_count(), float(np.median([_probe() for _ in range(5)])) / PROBE_SECONDS
        if not encoder or not windows:
            return cls(cores, slowness)
        encoder.on_threads(encoder.states, windows[:cores])  # the first calls load the graph
        start, timed = time.perf_counter(), windows[: 12 * cores]
        encoder.on_threads(encoder.states, timed)
        return cls(cores, slowness, sum(map(len, timed)) / (time.perf_counter() - start))


def _probe() -> float:
    """Python's own loops and a sort, which is what tokenizing and counting n-grams mostly are."""
    start = time.perf_counter()
    counts = dict.fromkeys(map(str, range(300_000)), 0)
    np.unique(np.random.default_rng(0).integers(len(counts), size=1_000_000), return_inverse=True)
    return time.perf_counter() - start


@dataclass(frozen=True)
class Costs:
    sizes: Sizes
    machine: Machine

    def least(self) -> float:
        """Tokenizing, the plain n-gram model, the baselines and the report."""
        sizes = self.sizes
        fitting = self._millions(sizes.labelled - sizes.test) * (NGRAMS + NGRAMS_BY_LABEL * self._fits())
        scoring = REPORT + self._millions(sizes.labelled) * (NGRAMS + NBSVM_BY_LABEL * self._classifiers())
        tokenizing = TOKENIZING * self._millions(sizes.labelled + sizes.unlabelled)
        return self.machine.slowness * (START + tokenizing + fitting + scoring * bool(sizes.test))

    def ngram_search(self) -> float:
        words = self._millions(self.sizes.labelled - self.sizes.test)
        return self.machine.slowness * (
            SEARCH * words * (words <= 2) + SEARCH_BY_LABEL * words * self._fits()
        )

    def encoder(self, most_pieces: int | str) -> float:
        explained = 20 * bool(self.sizes.test)  # the report's mistakes are read twice more
        pieces = self.mean_pieces(most_pieces) + CUTTING * self.mean_pieces("all")
        return (self.sizes.labelled + explained) * pieces / self.machine.pieces_per_second

    def tuning(self, most_pieces: int | str, has_gpu: bool) -> float:
        read = self.mean_pieces(tuning_pieces(most_pieces))
        passes = TUNING_EPOCHS * TUNING_PASS * self.sizes.train * read
        speed = GPU_GAIN * Machine().pieces_per_second if has_gpu else self.machine.pieces_per_second
        return 3 * START * self.machine.slowness + passes / speed + self.encoder(most_pieces)

    def network(self, model: ModelSettings, train: TrainSettings, embed: EmbedSettings) -> float:
        sizes, schedule = self.sizes, Schedule.of(train, self.sizes.train)
        taught = sizes.unlabelled * bool(train.self_training)
        parsing = PARSING * self._millions(sizes.labelled + taught) * (model.units == "edus")
        text = self._millions(sizes.train + sizes.unlabelled)
        passes = np.clip(20 / max(text, 1e-6), 4, 20) if embed.epochs == "auto" else embed.epochs
        slower = (5 if embed.algorithm == "skipgram" else 1) * (2 if embed.subwords else 1)
        vectors = FASTTEXT_EPOCH * text * passes * slower * (embed.source in ("auto", "fasttext"))
        epochs = schedule.epochs
        drawn: float = epoch_documents(train, sizes.train, schedule.batch_size) * epochs
        drawn += train.self_training * (sizes.train + taught) * bool(taught)
        drawn *= (1 + 0.75 * (epochs - 1)) / epochs if train.skip_easy else 1
        read = drawn + (epochs * (sizes.labelled - sizes.test - sizes.train) + sizes.test) / 4
        width = (1 + (model.hidden / 64) ** 1.5) / 2 * (1 if model.front == "none" else 2)
        training = NETWORK_EPOCH * self._millions(read) * width + STEP * drawn / schedule.batch_size
        training *= model.members * (2.3 if train.adversarial else 1)
        speed = min(self.machine.cores / 2, 2) ** 0.7  # the layers are too small to fill many cores
        return self.machine.slowness * (NETWORK_START + (parsing + vectors + training) / speed)

    def mean_pieces(self, most_pieces: int | str) -> float:
        """With each window's special pieces."""
        pieces = self.sizes.pieces
        return float(np.mean(pieces if isinstance(most_pieces, str) else pieces.clip(max=most_pieces))) + 6

    def _millions(self, documents: float) -> float:
        return documents * self.sizes.words / 1e6

    def _classifiers(self) -> int:
        return 1 if self.sizes.labels == 2 else self.sizes.labels

    def _fits(self) -> float:
        """One for each label and fold. A large corpus has fewer folds."""
        folds = np.clip(2000 / (self.sizes.labelled - self.sizes.test + 1) * 5.5 + 0.5, 1, 6)
        return self._classifiers() * (1 + folds) / 7

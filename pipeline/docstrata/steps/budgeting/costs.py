"""Estimate the seconds that each part of a run takes. The constants are those of a reference machine."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from docstrata.config.sections import EmbedSettings, ModelSettings, TrainSettings
from docstrata.members.encoder.reading import Encoder
from docstrata.members.encoder.tuning_limits import (
    CONTRASTIVE_PIECES,
    NAMES_IN_BATCH,
    TEXTS_IN_BATCH,
    TUNING_EPOCHS,
    tuning_pieces,
)
from docstrata.members.inputs.pool import UNLABELLED_PIECES
from docstrata.members.network.training.schedule import Schedule, epoch_documents
from docstrata.system.runtime import thread_count

PROBE_SECONDS = 0.15  # what `_probe` takes on the reference machine
START = 7.0
REPORT = 2.5
EXPORT = 15.0  # loading a tuned encoder, and converting it to int8
NAME_PIECES = 9
NETWORK_START = 6.0
STEP = 0.03  # of the network, whatever its batch holds
# These are the seconds for a million words.
TOKENIZING = 7.0
NGRAMS = 3.5
NGRAMS_BY_LABEL = 0.4
NBSVM_BY_LABEL = 0.2
SEARCH = 7.0
SEARCH_BY_LABEL = 0.5
PARSING = 9.0
FASTTEXT_EPOCH = 1.2
NETWORK_EPOCH = 12.0
STUDENT = 2.0
# These are the seconds for a thousand rows on which the members teach each other.
TEACHING = 1.5
TEACHING_BY_LABEL = 0.02
# These are ratios.
CUTTING = 0.05  # a text into pieces, against encoding them
TUNING_PASS = 15.0  # a step of fine-tuning on a CPU, against encoding in int8
CONTRASTIVE_PASS = 9.0  # the same with little padding
TORCH_READING = 2.5  # against encoding in int8
TUNING_GROWTH = 0.7  # the power of an encoder's size: wide layers run better, and fewer of them are tuned
GPU_GAIN = 20.0  # over two cores, in fine-tuning. This is a guess.


@dataclass(frozen=True)
class Sizes:
    """These are all that the estimates know of a corpus."""

    labelled: int  # documents, as are the next three
    train: int
    test: int
    unlabelled: int
    labels: int
    words: float  # in a mean document
    pieces: np.ndarray  # of each of a sample of the labelled documents
    has_names: bool = True  # a number has no labels with names

    @property
    def validation(self) -> int:
        """The labelled documents that neither train nor test are for validation."""
        return self.labelled - self.test - self.train


@dataclass(frozen=True)
class Machine:
    """It says how fast a machine is. The defaults are those of the reference."""

    cores: int = 2
    slowness: float = 1.0
    pieces_per_second: float = 9000.0  # of the encoder, on all the cores

    @classmethod
    def measured(cls, encoder: Encoder | None, windows: Sequence[np.ndarray]) -> Self:
        """Time this machine on a probe, and on a few of the encoder's windows."""
        cores = thread_count()
        slowness = float(np.median([_probe() for _ in range(5)])) / PROBE_SECONDS
        if not encoder or not windows:
            return cls(cores, slowness)
        encoder.on_threads(encoder.states, windows[:cores])  # the first calls load the graph
        timed = windows[: 12 * cores]
        start = time.perf_counter()
        encoder.on_threads(encoder.states, timed)
        seconds = time.perf_counter() - start
        return cls(cores, slowness, sum(map(len, timed)) / seconds)


def _probe() -> float:
    """Time Python's own loops and a sort, which is what tokenizing and counting n-grams mostly are."""
    start = time.perf_counter()
    counts = dict.fromkeys(map(str, range(300_000)), 0)
    np.unique(np.random.default_rng(0).integers(len(counts), size=1_000_000), return_inverse=True)
    return time.perf_counter() - start


@dataclass(frozen=True)
class Costs:
    """Its methods estimate seconds, for one corpus on one machine."""

    sizes: Sizes
    machine: Machine

    def least(self) -> float:
        """Estimate what every run needs: tokenizing, the plain n-gram model, the baselines and the report."""
        sizes = self.sizes
        seconds = START + TOKENIZING * self._million_words(sizes.labelled + sizes.unlabelled)
        seconds += self._million_words(sizes.labelled - sizes.test) * (
            NGRAMS + NGRAMS_BY_LABEL * self._fits()
        )
        if sizes.test:
            baselines = self._million_words(sizes.labelled) * (NGRAMS + NBSVM_BY_LABEL * self._classifiers())
            seconds += REPORT + baselines
        return self.machine.slowness * seconds

    def ngram_search(self) -> float:
        """Estimate what character n-grams and the search for a strength add."""
        million_words = self._million_words(self.sizes.labelled - self.sizes.test)
        seconds = SEARCH_BY_LABEL * million_words * self._fits()
        if million_words <= 2:  # a larger corpus gets no character n-grams
            seconds += SEARCH * million_words
        return self.machine.slowness * seconds

    def encoder(self, most_pieces: int | str) -> float:
        """Estimate the frozen encoder's reading of the labelled documents."""
        n_documents = self.sizes.labelled
        if self.sizes.test:
            n_documents += 20  # the explained mistakes are read twice more
        pieces = self.mean_pieces(most_pieces) + CUTTING * self.mean_pieces("all")
        return n_documents * pieces / self.machine.pieces_per_second

    def teaching(self, n_unlabelled: int, encoders: float) -> float:
        """Estimate reading so many unlabelled documents, and the lessons on them and the labelled ones.

        `encoders` is the cost of all the frozen encoders, where the first counts as 1.
        """
        n_rows = n_unlabelled + self.sizes.labelled - self.sizes.test
        seconds = STUDENT * self._million_words(n_rows)
        seconds += (TEACHING + TEACHING_BY_LABEL * self.sizes.labels) * n_rows / 1000
        seconds *= self.machine.slowness
        pieces = encoders * n_unlabelled * self.mean_pieces(UNLABELLED_PIECES)
        return seconds + pieces / self.machine.pieces_per_second

    def unlabelled_row(self, encoders: float) -> float:
        """Estimate what each unlabelled document adds to teaching."""
        return self.teaching(1, encoders) - self.teaching(0, encoders)

    def contrastive(self, steps: int, most_pieces: int | str, has_gpu: bool, size: float) -> float:
        """Estimate contrastive tuning, with the reading by the copies that judge it and by its export.

        `size` is the cost of the encoder that is tuned, where the first counts as 1.
        """
        step_pieces = TEXTS_IN_BATCH * self.mean_pieces(CONTRASTIVE_PIECES) + NAMES_IN_BATCH * NAME_PIECES
        read_pieces = 2 * (self.sizes.labelled - self.sizes.test) * self.mean_pieces(most_pieces)
        pieces = CONTRASTIVE_PASS * steps * step_pieces + TORCH_READING * read_pieces
        pieces *= size**TUNING_GROWTH
        speed = self.machine.pieces_per_second
        if has_gpu:
            speed = GPU_GAIN * Machine().pieces_per_second
        return pieces / speed + size * (EXPORT * self.machine.slowness + self.encoder(most_pieces))

    def tuning(self, most_pieces: int | str, has_gpu: bool) -> float:
        """Estimate fine-tuning the encoder, exporting it, and reading the documents again."""
        pieces = TUNING_EPOCHS * TUNING_PASS * self.sizes.train * self.mean_pieces(tuning_pieces(most_pieces))
        speed = self.machine.pieces_per_second
        if has_gpu:
            speed = GPU_GAIN * Machine().pieces_per_second
        return 3 * START * self.machine.slowness + pieces / speed + self.encoder(most_pieces)

    def network(self, model: ModelSettings, train: TrainSettings, embed: EmbedSettings) -> float:
        """Estimate all that only the network needs: its trees, its word vectors and its training."""
        n_unlabelled = self.sizes.unlabelled if train.self_training else 0
        seconds = self._word_vectors(embed) + self._training(model, train, n_unlabelled)
        if model.units == "edus":
            seconds += PARSING * self._million_words(self.sizes.labelled + n_unlabelled)
        speed = min(self.machine.cores / 2, 2) ** 0.7  # the layers are too small to fill many cores
        return self.machine.slowness * (NETWORK_START + seconds / speed)

    def mean_pieces(self, most_pieces: int | str) -> float:
        """Return how many pieces the encoder reads of a mean document, with its windows' special pieces."""
        pieces = self.sizes.pieces
        if not isinstance(most_pieces, str):
            pieces = pieces.clip(max=most_pieces)
        return float(pieces.sum()) / max(len(pieces), 1) + 6  # with no encoder, there is no sample

    def _word_vectors(self, embed: EmbedSettings) -> float:
        if embed.source not in ("auto", "fasttext"):
            return 0.0
        million_words = self._million_words(self.sizes.train + self.sizes.unlabelled)
        if embed.epochs == "auto":
            epochs = float(np.clip(20 / max(million_words, 1e-6), 4, 20))
        else:
            epochs = embed.epochs
        seconds = FASTTEXT_EPOCH * million_words * epochs
        if embed.algorithm == "skipgram":
            seconds *= 5
        if embed.subwords:
            seconds *= 2
        return seconds

    def _training(self, model: ModelSettings, train: TrainSettings, n_unlabelled: int) -> float:
        sizes = self.sizes
        schedule = Schedule.of(train, sizes.train)
        epochs = schedule.epochs
        n_trained: float = epoch_documents(train, sizes.train, schedule.batch_size) * epochs
        if n_unlabelled:
            n_trained += train.self_training * (sizes.train + n_unlabelled)
        if train.skip_easy:
            n_trained *= (1 + 0.75 * (epochs - 1)) / epochs
        n_scored = epochs * sizes.validation + sizes.test  # each costs a quarter of one that trains
        width = (1 + (model.hidden / 64) ** 1.5) / 2
        if model.front != "none":
            width *= 2
        seconds = NETWORK_EPOCH * self._million_words(n_trained + n_scored / 4) * width
        seconds += STEP * n_trained / schedule.batch_size
        if train.adversarial:
            seconds *= 2.3
        return seconds * model.members

    def _million_words(self, n_documents: float) -> float:
        return n_documents * self.sizes.words / 1e6

    def _classifiers(self) -> int:
        return 1 if self.sizes.labels == 2 else self.sizes.labels

    def _fits(self) -> float:
        """Count a fit for each label and fold, in sevens. A large corpus has fewer folds."""
        folds = np.clip(2000 / (self.sizes.labelled - self.sizes.test + 1) * 5.5 + 0.5, 1, 6)
        return self._classifiers() * (1 + folds) / 7

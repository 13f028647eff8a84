"""Tune a copy of a frozen encoder on the labels, and still score every fold with one that never saw it.

The folds are dealt into two halves, and a copy is tuned without each. These copies give the out-of-fold
scores. Their weights are then averaged (Wortsman et al., 2022), so that their steps are not lost, and the
average is tuned on all the documents. It has learned more than they have, so their scores understate it.
"""

import copy
import logging
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch

from docstrata.members.base import Task
from docstrata.members.encoder.batched import read_windows
from docstrata.members.encoder.contrastive_loop import Material, tune
from docstrata.members.encoder.export import LastStates, int8_graph, load_encoder
from docstrata.members.encoder.head import Head, unit
from docstrata.members.encoder.head_fitting import Examples, fit_head
from docstrata.members.encoder.landmarks import sampled_rows
from docstrata.members.encoder.reading import GRAPH, Encoder, detokenize
from docstrata.members.encoder.slots import folder_files
from docstrata.members.encoder.sources import weights_folder
from docstrata.members.encoder.stored import View, frozen_views, joined, name_texts
from docstrata.members.encoder.tuning_limits import CONTRASTIVE_PIECES, TEXTS_IN_BATCH
from docstrata.system.console import progress
from docstrata.system.errors import UserError, describe
from docstrata.system.schemas import TRAIN, VALIDATION

# The last encoder scores new texts about a tenth more sharply than the copies on which promises rest.
CAUTION = 0.9

log = logging.getLogger(__name__)


def fit_contrastive(task: Task) -> tuple[Encoder, Head, np.ndarray]:
    """Return the tuned encoder, its head, and the scores of the documents that `Parts.folds` holds out."""
    tuning = _Tuning(task)
    frozen = tuning.frozen
    card = frozen.card
    folder = weights_folder(card, task.locate(getattr(task.plan.model, tuning.original)))
    module, pieces = load_encoder(folder, card.name, card.layers)
    try:
        with progress("contrastive tuning", tuning.steps) as advance:
            fold_views = tuning.run(module.to(task.device), advance)
        graph = int8_graph(module, pieces, card.name)
    except (RuntimeError, MemoryError, UserError) as failure:  # of the device, its memory or the export
        log.warning("the contrastive tuning is given up: %s", describe(failure))
        head, held_out, _ = fit_head(tuning.frozen_view, tuning.examples)
        return frozen, head, held_out

    # The head is fitted on the int8 arithmetic that will predict.
    encoder = Encoder(frozen.files | {GRAPH: graph}, frozen.most_pieces)
    view = tuning.view(encoder.text_vectors)
    head, held_out, _ = fit_head(view, tuning.examples, fold_views=fold_views)
    return encoder, head.scaled(CAUTION), held_out


def fold_sets(folds: np.ndarray) -> list[list[int]]:
    """Deal the held-out folds into sets, each of which leaves about half of the documents or more."""
    held = np.unique(folds[folds >= 0]).tolist()
    if len(held) == 1 or np.mean(folds >= 0) <= 0.5:
        return [held]
    return [held[::2], held[1::2]]


class _Tuning:
    """It holds what the rounds of one tuning share."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.steps = int(task.settings.contrastive_steps)
        self.rows = task.parts.rows(TRAIN, VALIDATION)
        self.examples = Examples.of(task.parts, task.target)
        self.original = task.settings.contrastive_encoder
        files = folder_files(task.work.data / "encoder", self.original)
        self.frozen = Encoder(files, task.settings.encoder_pieces)
        self.frozen_view = frozen_views(task.work, self.rows, task.target.labels)[self.original]
        self.names = name_texts(task.target.labels, task.parts.categories)
        self.random = np.random.default_rng(task.plan.train.seed)

    def run(self, module: LastStates, advance: Callable[[int], None]) -> dict[int, View]:
        """Tune the module in place, and return for each fold the view of a copy that never saw it."""
        folds = self.examples.folds
        sets = fold_sets(folds)
        first_steps = self.steps // (2 * len(sets))
        fold_views: dict[int, View] = {}
        copies = [copy.deepcopy(module) for _ in sets]
        for blind, held in zip(copies, sets, strict=True):
            self._round(blind, ~np.isin(folds, held), first_steps, advance)
            fold_views |= dict.fromkeys(held, self._torch_view(blind))
        with torch.no_grad():
            for parameter, *tuned in zip(*(model.parameters() for model in (module, *copies)), strict=True):
                parameter.copy_(torch.stack(tuned).mean(0))
        self._round(module, np.ones(len(folds), bool), self.steps - len(sets) * first_steps, advance)
        return fold_views

    def view(self, read: Callable[[list[str]], np.ndarray]) -> View:
        """Read the labelled documents and the labels' names."""
        shape = self.frozen_view.vectors.shape
        vectors = joined(map(read, self._text_shards(self.rows)), shape, self.task.work.data)
        return View(vectors, read(self.names))

    def _torch_view(self, module: LastStates) -> View:
        def read(texts: list[str]) -> np.ndarray:
            windows = [self.frozen.windows(text) for text in texts]
            owners = np.repeat(np.arange(len(texts)), list(map(len, windows)))
            totals = np.zeros((len(texts), self.frozen.card.width), np.float32)
            if len(owners):
                pieces = [window.pieces for document in windows for window in document]
                np.add.at(totals, owners, read_windows(module, pieces))
            return unit(totals)

        return self.view(read)

    def _round(
        self, module: LastStates, is_seen: np.ndarray, steps: int, advance: Callable[[int], None]
    ) -> None:
        """Nothing of the documents that are not seen goes into a round, not even which labels are alike."""
        if not steps:
            return
        examples = self.examples
        seen = np.flatnonzero(is_seen & examples.is_learned & self.frozen_view.vectors.any(1))
        seen = seen[sampled_rows(examples.strata[seen], most=steps * TEXTS_IN_BATCH)]
        has_label = np.column_stack(list(examples.target.outputs(examples.truth[seen])))
        centres = unit(has_label.T @ self.frozen_view.vectors[seen] + self.frozen_view.names)
        centres = unit(centres - centres.mean(0))

        rows = np.zeros(len(self.rows), bool)
        rows[np.flatnonzero(self.rows)[seen]] = True
        texts = [text for shard in self._text_shards(rows) for text in shard]
        material = Material(self._windows(texts), has_label, self._windows(self.names), centres @ centres.T)
        tune(module, material, steps, self.random, advance)

    def _windows(self, texts: Sequence[str]) -> list[np.ndarray]:
        """A name that has no pieces, such as "-", is read as a question mark."""
        brief = Encoder(self.frozen.files, CONTRASTIVE_PIECES)
        return [(brief.windows(text) or brief.windows("?"))[0].pieces for text in texts]

    def _text_shards(self, rows: np.ndarray) -> Iterable[list[str]]:
        for shard in self.task.tokens(rows):
            yield [document.text for document in detokenize(shard)]

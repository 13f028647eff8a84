"""Fit a head: a kernel regression, the likeness to the labels' names and a lesson, weighed out of fold."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from docstrata.corpus.parts import COPY_SET, Parts
from docstrata.members.encoder.head import Head, unit
from docstrata.members.encoder.kernel_ridge import KernelRidge, blocks
from docstrata.members.encoder.landmarks import find_landmarks, sampled_rows
from docstrata.members.encoder.stored import View
from docstrata.members.lessons import Lesson
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.targets import Target

PENALTIES = (0.02, 0.08, 0.3, 1.2, 5.0)
# These are the weights to expect, against 1 for the regression.
NAMES_PRIOR = 0.3
LESSON_PRIOR = 2.0
MOST_GROUPED = 8192  # documents, into landmarks
FEWEST_AVERAGED = 5  # a centre of fewer documents would tell much of their texts
# A name that means something is nearer to its documents than this share of the other names. A code has half.
LEAST_NAME_RANK = 0.6


@dataclass(frozen=True)
class Examples:
    """These are the labelled documents that a head learns from. Each array has a row for every one."""

    target: Target
    truth: np.ndarray
    folds: np.ndarray  # -1 for a document that is never held out
    strata: np.ndarray  # a landmark averages documents of one stratum
    copy_sets: np.ndarray  # equal for copies and near-copies

    @classmethod
    def of(cls, parts: Parts, target: Target) -> Self:
        """Take the training and validation documents."""
        strata, _ = target.numbered_strata(parts.labels(TRAIN, VALIDATION))
        copy_sets = parts.column(COPY_SET)[parts.rows(TRAIN, VALIDATION)]
        return cls(target, target.truth(parts, TRAIN, VALIDATION), parts.folds(), strata, copy_sets)

    @cached_property
    def is_lone_label(self) -> np.ndarray:
        """This marks each label that only one document has, or only its copies."""
        has_label = self.target.regressands(self.truth).T != 0
        return np.array([len(np.unique(self.copy_sets[rows])) == 1 for rows in has_label])

    @cached_property
    def regressands(self) -> np.ndarray:
        """A lone label is cleared, since its weights would be its document's vector."""
        return np.where(self.is_lone_label, 0, self.target.regressands(self.truth))

    @cached_property
    def is_learned(self) -> np.ndarray:
        """A document with only a lone label is left out, as the others' weights would sum to its opposite."""
        has_lone_label = self.target.regressands(self.truth)[:, self.is_lone_label].any(1)
        return np.logical_or(self.regressands.any(1), ~has_lone_label)


class FittedHead(NamedTuple):
    """It has a head, and the scores of the examples that are not in fold -1."""

    head: Head
    held_out_scores: np.ndarray
    taught_scores: np.ndarray | None  # if it has a `Lesson`


class _Fit:
    """It holds the regressions on some of the examples. Even the centre and the landmarks are theirs."""

    def __init__(self, view: View, examples: Examples, is_fitted: np.ndarray) -> None:
        rows = np.flatnonzero(is_fitted & examples.is_learned & view.vectors.any(1))
        self.centre = np.zeros(view.vectors.shape[1])
        for block in blocks(rows):
            self.centre += view.vectors[block].sum(0, float) / len(rows)
        self.likeness = Head(self.centre, (view.names - view.names.mean(0)).T, np.zeros(len(view.names)))

        distinct = rows[np.unique(examples.copy_sets[rows], return_index=True)[1]]
        sample = distinct[sampled_rows(examples.strata[distinct], MOST_GROUPED)]
        has_meaningful_names = self._has_meaningful_names(view.vectors[sample], examples.regressands[sample])
        self.layers = []
        width = len(self.centre) // examples.target.encoder_layers
        for start in range(0, len(self.centre), width):
            columns = slice(start, start + width)
            layer = View(view.vectors[:, columns], view.names[:, columns])
            centre = self.centre[columns]
            landmarks = find_landmarks(unit(layer.vectors[sample] - centre), examples.strata[sample])
            example_blocks = _document_blocks(layer, examples, rows)
            if has_meaningful_names:
                example_blocks = chain(example_blocks, [_name_block(layer, examples, centre)])
            self.layers.append(KernelRidge(example_blocks, centre, landmarks))

    def _has_meaningful_names(self, vectors: np.ndarray, regressands: np.ndarray) -> bool:
        """Codes such as `C04` would be misleading examples. With nothing to judge by, names are trusted."""
        documents, labels = np.nonzero(regressands)
        n_other_names = regressands.shape[1] - 1
        if not len(documents) or not n_other_names:
            return True
        ranks = self.likeness.scores(vectors).argsort(1).argsort(1)
        return bool(ranks[documents, labels].mean() >= LEAST_NAME_RANK * n_other_names)


def _document_blocks(
    view: View, examples: Examples, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for block in blocks(rows):
        yield view.vectors[block], examples.regressands[block]


def _name_block(view: View, examples: Examples, centre: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each label's name is one more example of it, once the names are moved to the documents' centre."""
    goals = examples.regressands.max(0)
    if len(goals) == 1:  # a number has no name to learn from
        goals = np.zeros(1)
    return view.names - view.names.mean(0) + centre, np.diag(goals)


def fit_head(
    view: View,
    examples: Examples,
    lesson: Lesson | None = None,
    fold_views: Mapping[int, View] | None = None,
    trust_in_labels: float = 1.0,
) -> FittedHead:
    """Fit a head on all the examples, and score them out of fold.

    A label with one example is known by its name alone. If the encoder has learned from the labels,
    `fold_views` must give each fold the view of an encoder that has not learned from that fold's.
    """
    target = examples.target
    held_truth = examples.truth[examples.folds >= 0]
    held_regressands = examples.regressands[examples.folds >= 0]
    regression_scores, likeness_scores = _out_of_fold(view, examples, fold_views)
    whole = _Fit(view, examples, np.ones(len(examples.truth), bool))

    parts: list[Head] = []
    held_scores = []
    for regression, by_penalty in zip(whole.layers, regression_scores, strict=True):
        best = int(np.argmax([_agreement(scores, held_regressands) for scores in by_penalty]))
        parts += regression.heads([PENALTIES[best]])
        held_scores.append(by_penalty[best])
    priors = [1.0] * len(parts)
    if len(view.names) > 1:
        parts.append(whole.likeness)
        held_scores.append(likeness_scores)
        priors.append(NAMES_PRIOR)
    if lesson is not None:
        parts.append(_lesson_head(lesson, whole.centre))
        held_scores.append(lesson.held_out_scores)
        priors.append(LESSON_PRIOR / trust_in_labels)

    mixture = target.calibrate(held_scores, held_truth, priors)
    head = _weighted_sum(parts, mixture.scales, whole)
    head.biases += mixture.biases
    taught_scores = None
    if lesson is not None:
        taught_scores = mixture.logits(*held_scores[:-1], lesson.taught_scores)
    return FittedHead(head, mixture.logits(*held_scores), taught_scores)


def taught_head(view: View, lesson: Lesson | None) -> Head:
    """Make a head where no labels are held out: the lesson, or without one the likeness to the names."""
    vectors = view.vectors[view.vectors.any(1)]
    centre = view.names.mean(0)
    if len(vectors) >= FEWEST_AVERAGED:
        centre = vectors.mean(0, float)
    if lesson is None:
        weights = (view.names - view.names.mean(0)).T
        return Head(centre, weights, centre @ weights)
    return _lesson_head(lesson, centre)


def _lesson_head(lesson: Lesson, centre: np.ndarray) -> Head:
    return Head(centre, lesson.weights, centre @ lesson.weights + lesson.biases)


def _out_of_fold(
    view: View, examples: Examples, fold_views: Mapping[int, View] | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the held-out documents' scores by [layer, penalty], and their likeness to the names."""
    held_folds = examples.folds[examples.folds >= 0]
    shape = (len(held_folds), len(view.names))
    n_layers = examples.target.encoder_layers
    regression_scores = np.zeros((n_layers, len(PENALTIES), *shape))
    likeness_scores = np.zeros(shape)
    for fold in np.unique(held_folds).tolist():
        if fold_views is not None:
            view = fold_views[fold]
        fit = _Fit(view, examples, examples.folds != fold)
        heads = [list(regression.heads(PENALTIES)) for regression in fit.layers]
        for rows, vectors in _held_blocks(view, examples.folds, fold):
            likeness_scores[rows] = fit.likeness.scores(vectors)
            for layer, layer_vectors in enumerate(np.hsplit(vectors, n_layers)):
                regression_scores[layer][:, rows] = [head.scores(layer_vectors) for head in heads[layer]]
    return regression_scores, likeness_scores


def _held_blocks(view: View, folds: np.ndarray, fold: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the fold's documents: their indices among those that are held out, and their vectors."""
    held = np.flatnonzero(folds >= 0)
    for rows in blocks(np.flatnonzero(folds[held] == fold)):
        yield rows, np.asarray(view.vectors[held[rows]])


def _agreement(scores: np.ndarray, regressands: np.ndarray) -> float:
    """Measure how well the scores follow the regressands, as a multiple of their correlation.

    The log loss would choose too strong a penalty for many classes, since it rewards smooth low scores.
    """
    scores = scores - scores.mean(0)
    return float(np.vdot(scores, regressands) / (np.linalg.norm(scores) or 1))


def _weighted_sum(parts: list[Head], scales: list[float], fit: _Fit) -> Head:
    """Add up heads, of which the first are the layers' regressions and the others are linear."""
    n_layers = len(fit.layers)
    weights = [scale * part.weights for part, scale in zip(parts, scales, strict=True)]
    biases = np.dot(scales, [part.biases for part in parts])
    landmarks = np.stack([regression.landmarks for regression in fit.layers])
    landmark_weights = np.concatenate([np.asarray(part.landmark_weights) for part in parts[:n_layers]])
    landmark_weights *= np.reshape(scales[:n_layers], (-1, 1, 1))
    linear_weights = np.vstack(weights[:n_layers]) + sum(weights[n_layers:])
    return Head(fit.centre, linear_weights, biases, landmarks, landmark_weights)

"""Fit the n-gram model's views of phrases and words with fixed strengths, on a corpus of any size."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa

from docstrata.members.inputs.blocks import Block, stratified_folds
from docstrata.members.ngrams.counting import NgramCounts
from docstrata.members.ngrams.linear import Advance, Coefficients, average_in
from docstrata.members.ngrams.model import LONGEST_PHRASE, NgramModel, View
from docstrata.members.ngrams.views import SvmLearner, ViewData
from docstrata.system.console import progress
from docstrata.targets import Target
from docstrata.text.privacy import NearCopies

# With fewer validation documents than this, folds of the first block help to weigh the views.
AMPLE_VALIDATION = 500
FOLDS = 3

HeldOut = tuple[np.ndarray, np.ndarray]  # scores, [views, documents, outputs], and the truth


def fit_in_blocks(
    blocks: Iterator[Block],
    validation: Iterable[pa.Table],
    validation_truth: np.ndarray,
    target: Target,
    copies: NearCopies,
) -> NgramModel:
    """Let the first block choose the features, fit each block alone, and average their weights."""
    tokens, truth = next(blocks)
    document_ids = copies.document_ids(tokens)
    n_outputs = len(target.labels)
    views = [
        ViewData.choose(NgramCounts.of_words(tokens, LONGEST_PHRASE), document_ids, n_outputs, tfidf=False),
        ViewData.choose(NgramCounts.of_words(tokens, 1), document_ids, n_outputs, tfidf=True),
    ]

    held_out = []
    with progress("n-grams, outputs fitted", None) as advance:
        if len(validation_truth) < AMPLE_VALIDATION:
            held_out = _cross_validate(views, truth, document_ids, target, advance)
        models = _fit(views, truth, target, advance)
        views = _recount(views, [])  # to free the first block's counts
        average_in(
            models, (_fit(_recount(views, tokens), truth, target, advance) for tokens, truth in blocks)
        )

    by_shard = [_scores(models, _recount(views, [shard])) for shard in validation]
    held_out.append((np.concatenate(by_shard, axis=1), validation_truth))
    all_scores = np.concatenate([scores for scores, _ in held_out], axis=1)
    all_truth = np.concatenate([truth for _, truth in held_out])
    mixture = target.calibrate(list(all_scores), all_truth, (0.5, 0.5))

    phrases, words = (
        View(view.features, model.weights * scale, view.idf)
        for view, model, scale in zip(views, models, mixture.scales, strict=True)
    )
    return NgramModel(phrases, words, mixture.logits(*(model.biases for model in models)))


def _recount(views: list[ViewData], tokens: list[pa.Table]) -> list[ViewData]:
    """Return the same features, with the counts of other documents."""
    ngrams = NgramCounts.of_words(tokens, LONGEST_PHRASE)
    return [view._replace(counts=ngrams.counts(view.features)) for view in views]


def _fit(views: list[ViewData], truth: np.ndarray, target: Target, advance: Advance) -> list[Coefficients]:
    return [SvmLearner(view, truth, target, advance).fit(view.default_c) for view in views]


def _scores(models: list[Coefficients], views: list[ViewData]) -> np.ndarray:
    return np.stack([model.scores(view.rows()) for model, view in zip(models, views, strict=True)])


def _cross_validate(
    views: list[ViewData], truth: np.ndarray, document_ids: np.ndarray, target: Target, advance: Advance
) -> list[HeldOut]:
    """Score each fold after a fit on the others. All the copies of a document are in one fold."""
    _, first_rows, documents = np.unique(document_ids, return_index=True, return_inverse=True)
    strata = np.unique(truth[first_rows], axis=0, return_inverse=True)[1].ravel()
    folds = stratified_folds(strata, FOLDS)[documents]
    if len(first_rows) < 2 * FOLDS:
        return []

    learners = [SvmLearner(view, truth, target, advance) for view in views]
    held_out = []
    for fold in range(FOLDS):
        held = folds == fold
        scores = [learner.held_out_scores(held, document_ids, learner.view.default_c) for learner in learners]
        held_out.append((np.stack(scores), truth[held]))
    return held_out

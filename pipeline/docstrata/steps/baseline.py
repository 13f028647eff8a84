"""What an NB-SVM and the majority class predict for the test documents, fitted on training rows only."""

import logging

import numpy as np
import pyarrow as pa
from scipy import sparse

from docstrata.baselines.nbsvm import C_GRID, NbSvm
from docstrata.baselines.ngrams import Ngrams
from docstrata.config.sections import BaselineSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.inputs.blocks import training_blocks
from docstrata.system.schemas import BASELINES, TEST, TRAIN, VALIDATION
from docstrata.system.storage import read_selected, write_table

MOST_WEIGHTS = 100_000_000  # features times labels

log = logging.getLogger(__name__)


def run(work: Workspace) -> None:
    settings, parts = work.settings("baseline", BaselineSettings), Parts(work)
    features, model, _ = fit_nbsvm(work, parts, settings)
    shards = read_selected(work.table("tokens"), parts.rows(TEST), ["words"])
    predicted = np.concatenate(
        [model.predict(Ngrams([shard], settings.ngrams).matrix(features)) for shard in shards]
    )
    classes = pa.array(parts.classes())
    majority = np.full(len(predicted), np.bincount(parts.class_indices(TRAIN)).argmax())
    write_table(
        work.table("baselines"), pa.table([classes.take(predicted), classes.take(majority)], schema=BASELINES)
    )


def fit_nbsvm(work: Workspace, parts: Parts, settings: BaselineSettings) -> tuple[np.ndarray, NbSvm, float]:
    """Its features, the model and C.

    On several blocks, the first chooses the features and C, and the blocks' weights are averaged.
    """
    blocks = training_blocks(work, parts)
    tokens, labels = next(blocks)
    seen = Ngrams(tokens, settings.ngrams)
    features = seen.commonest(1, MOST_WEIGHTS // len(parts.classes()))
    train = seen.matrix(features)
    del tokens, seen

    def matrices(part: str) -> list[sparse.csr_matrix]:
        shards = read_selected(work.table("tokens"), parts.rows(part), ["words"])
        return [Ngrams([shard], settings.ngrams).matrix(features).astype(bool) for shard in shards]

    def predict(model: NbSvm, shards: list[sparse.csr_matrix]) -> np.ndarray:
        return np.concatenate(list(map(model.predict, shards)))

    validation, truth = matrices(VALIDATION), parts.class_indices(VALIDATION)
    models = ((c, NbSvm(train, labels, c)) for c in (C_GRID if settings.c == "auto" else [settings.c]))
    scored = ((np.mean(predict(model, validation) == truth), c, model) for c, model in models)
    accuracy, c, model = max(scored, key=lambda each: each[0])
    log.info("NB-SVM: C = %g, validation accuracy %.1f%%", c, 100 * accuracy)
    del train, validation

    for n_fits, (tokens, labels) in enumerate(blocks, 2):
        model.absorb(NbSvm(Ngrams(tokens, settings.ngrams).matrix(features), labels, c), n_fits)
    return features, model, c

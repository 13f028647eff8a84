"""What an NB-SVM and the majority class predict for the test documents, fitted on training rows only."""

import logging

import numpy as np
import pyarrow as pa

from docstrata.baselines.nbsvm import C_GRID, NbSvm, Ngrams
from docstrata.config.sections import BaselineSettings
from docstrata.schemas import BASELINES, TEST, TRAIN, VALIDATION
from docstrata.steps.parts import Parts
from docstrata.storage import read_selected, write_table
from docstrata.workspace import Workspace

log = logging.getLogger(__name__)


def run(work: Workspace) -> None:
    settings, parts = work.settings("baseline", BaselineSettings), Parts(work)

    def ngrams(part: str) -> Ngrams:
        return Ngrams(read_selected(work.table("tokens"), parts.rows(part), ["words"]), settings.ngrams)

    seen = ngrams(TRAIN)
    features = seen.distinct()
    train, validation = seen.matrix(features), ngrams(VALIDATION).matrix(features)
    labels, truth = parts.class_indices(TRAIN), parts.class_indices(VALIDATION)
    models = {c: NbSvm(train, labels, c) for c in (C_GRID if settings.c == "auto" else [settings.c])}
    accuracies = {c: np.mean(model.predict(validation) == truth) for c, model in models.items()}
    best = max(models, key=accuracies.__getitem__)
    log.info("NB-SVM: C = %g, validation accuracy %.1f%%", best, 100 * accuracies[best])

    classes, predicted = pa.array(parts.classes()), models[best].predict(ngrams(TEST).matrix(features))
    majority = np.full(len(predicted), np.bincount(labels).argmax())
    write_table(
        work.table("baselines"), pa.table([classes.take(predicted), classes.take(majority)], schema=BASELINES)
    )

"""What an NB-SVM and the majority class predict for the test documents, fitted on training rows only."""

import numpy as np
import pyarrow as pa

from docstrata.baselines.nbsvm import fit_nbsvm
from docstrata.baselines.ngrams import Ngrams
from docstrata.config.sections import BaselineSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.system.schemas import BASELINES, TEST, TRAIN
from docstrata.system.storage import read_selected, write_table


def run(work: Workspace) -> None:
    settings, parts = work.settings("baseline", BaselineSettings), Parts(work)
    features, model, _ = fit_nbsvm(work, parts, settings)
    shards = read_selected(work.table("tokens"), parts.rows(TEST), ["words"])
    predicted = np.concatenate(
        [model.predict(Ngrams([shard], settings.ngrams).matrix(features)) for shard in shards]
    )
    classes = pa.array(parts.classes())
    majority = np.full(len(predicted), np.bincount(parts.class_indices(TRAIN)).argmax())
    table = pa.table([classes.take(predicted), classes.take(majority)], schema=BASELINES)
    write_table(work.table("baselines"), table)

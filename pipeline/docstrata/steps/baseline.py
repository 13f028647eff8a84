"""What the best linear model, an NB-SVM and the majority class predict for the test documents."""

import numpy as np
import pyarrow as pa

from docstrata.baselines.nbsvm import fit_nbsvm
from docstrata.baselines.ngrams import Ngrams
from docstrata.config.sections import BaselineSettings, ModelSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.members.ngram_model import NgramModel
from docstrata.members.ngram_search import fit_ngrams
from docstrata.system.schemas import BASELINES, TEST, TRAIN
from docstrata.system.storage import read_selected, write_table
from docstrata.targets import DEFAULT_TARGET


def run(work: Workspace) -> None:
    settings, parts = work.settings("baseline", BaselineSettings), Parts(work)
    features, model, _ = fit_nbsvm(work, parts, settings)
    shards = read_selected(work.table("tokens"), parts.rows(TEST), ["words"])
    predicted = np.concatenate(
        [model.predict(Ngrams([shard], settings.ngrams).matrix(features)) for shard in shards]
    )
    classes = pa.array(parts.classes())
    majority = np.full(len(predicted), np.bincount(parts.class_indices(TRAIN)).argmax())
    shards = read_selected(work.table("tokens"), parts.rows(TEST), ["words"])
    linear = DEFAULT_TARGET.decide(_ngram_model(work, parts).scores(shards))
    write_table(
        work.table("baselines"),
        pa.table(list(map(classes.take, (predicted, majority, linear))), schema=BASELINES),
    )


def _ngram_model(work: Workspace, parts: Parts) -> NgramModel:
    """The stack's own, if it has one."""
    settings = work.settings("baseline", ModelSettings)
    if settings.fusion and work.arrays("ngrams").exists():
        return NgramModel.from_bytes(work.arrays("ngrams").read_bytes())
    return fit_ngrams(work, parts, bool(settings.ngram_search))[0]

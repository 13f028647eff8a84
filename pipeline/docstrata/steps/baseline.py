"""What the best linear model, an NB-SVM and a constant answer predict for the test documents."""

import numpy as np
import pyarrow as pa
import safetensors.numpy

from docstrata.config.sections import BaselineSettings, ModelSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.labels import sort_labels
from docstrata.corpus.parts import Parts
from docstrata.members.baselines.nbsvm import fit_nbsvm
from docstrata.members.ngrams.fit_in_folds import fit_ngrams
from docstrata.members.ngrams.model import NgramModel
from docstrata.members.ngrams.words import Ngrams
from docstrata.system.schemas import BASELINES, TEST, TRAIN, VALIDATION
from docstrata.system.storage import read_selected, write_table
from docstrata.targets import target_of


def run(work: Workspace) -> None:
    settings, parts = work.settings("baseline", BaselineSettings), Parts(work)
    features, svm, _ = fit_nbsvm(work, parts, settings)
    (ngrams, held_out), target = _ngram_model(work, parts), target_of(parts)

    def scores(part: str) -> np.ndarray:
        """[2, documents, outputs]"""
        shards = read_selected(work.table("tokens"), parts.rows(part), ["words"])
        both = (
            [svm.scores(Ngrams([each], settings.ngrams).matrix(features)), ngrams.scores([each])]
            for each in shards
        )
        return np.concatenate(list(both), 1)

    # Each is calibrated, and gets its threshold, as the model does.
    tested, validated, truth = scores(TEST), scores(VALIDATION), target.truth(parts, VALIDATION)
    mixture = target.calibrate([validated[0]], truth, [1])
    nbsvm = target.settled(mixture.logits(validated[0]), truth).answers(mixture.logits(tested[0]))
    if held_out is not None:
        truth = target.truth(parts, TRAIN, VALIDATION)[parts.folds() >= 0]
    linear = target.settled(validated[1] if held_out is None else held_out, truth).answers(tested[1])
    majority = [target.constant_answer(sort_labels(parts.labels(TRAIN)))] * len(linear)
    write_table(work.table("baselines"), pa.table([nbsvm, majority, linear], schema=BASELINES))


def _ngram_model(work: Workspace, parts: Parts) -> tuple[NgramModel, np.ndarray | None]:
    """The stack's own, if it has one."""
    settings = work.settings("baseline", ModelSettings)
    if settings.fusion and work.arrays("ngrams").exists():
        held_out = safetensors.numpy.load(work.arrays("ngram_scores").read_bytes()).get("scores")
        return NgramModel.from_bytes(work.arrays("ngrams").read_bytes()), held_out
    return fit_ngrams(work, parts, bool(settings.ngram_search))

"""Score the model on the test documents, beside the baselines, and write the plots and the report page."""

import csv
from typing import Any

import numpy as np
import pyarrow as pa

from docstrata.config.workspace import Workspace
from docstrata.corpus.labels import mean_absolute_error
from docstrata.corpus.parts import Parts
from docstrata.evaluation.calibration import Reliability
from docstrata.evaluation.scores import Scores, warn_of_unseen
from docstrata.evaluation.significance import Correctness, paired_test
from docstrata.evaluation.summary import (
    BASELINE_TITLES,
    ENCODER_ALONE,
    LINEAR,
    MAJORITY,
    NBSVM,
    NETWORK_ALONE,
    scores_to_json,
)
from docstrata.inputs.documents import read_documents
from docstrata.ragged.backends import choose_backend
from docstrata.stack.folder import read_model
from docstrata.system.errors import UserError
from docstrata.system.runtime import choose_device, reuse_freed_memory
from docstrata.system.schemas import PREDICTIONS, TEST
from docstrata.system.storage import read_json, read_selected, read_table, replacing, write_json, write_table

_ALONE = {"network": NETWORK_ALONE, "encoder": ENCODER_ALONE}


def run(work: Workspace, report: bool = True) -> None:
    """Without `report`, only the predictions and the scores are written."""
    parts, device = Parts(work), choose_device()
    rows, truth = parts.rows(TEST), parts.labels(TEST)
    if not truth:
        raise UserError("there are no test documents to score; set split.test above 0")
    reuse_freed_memory()
    model = read_model(work.model, device)
    name, target, mixture = model.description.model.name, model.target, model.mixture
    shards = read_documents(work, rows, model.vocabulary, model.description.model)
    members = model.members.values()
    by_member = np.concatenate([[member.scores(shard) for member in members] for shard in shards], 1)
    logits, labels = mixture.logits(*by_member), model.description.labels
    predicted, confidence = target.answers(logits), target.columns(logits)["confidence"]
    chances, fused = target.probabilities(logits), len(members) > 1 and "network" in model.members
    ids = pa.concat_tables(read_selected(work.table("documents"), rows, ["id"]))["id"]
    predictions = pa.table([ids, truth, predicted, confidence, list(chances)], schema=PREDICTIONS)
    write_table(work.table("predictions"), predictions)

    baselines = read_table(work.table("baselines"))
    answers = {name: predicted}
    for member, own in zip(model.members, by_member, strict=True):
        if member in _ALONE and len(members) > 1:  # the n-gram member is the best linear model
            answers[_ALONE[member]] = target.answers(own)
    answers |= {title: baselines[column].to_pylist() for column, title in BASELINE_TITLES.items()}
    scores = {model_name: target.score(truth, answer) for model_name, answer in answers.items()}
    warn_of_unseen(scores[name], labels)
    both = predictions.append_column("linear", baselines["linear"])
    history = read_json(work.data / "history.json")
    reliability = Reliability.of(confidence, np.equal(predicted, truth))
    optional = {
        "baseline_p_value": paired_test(Correctness.of(both), Correctness.of(both, "linear")).p_value,
        "network_accuracy": scores[NETWORK_ALONE].accuracy if fused else None,
        "network_weight": mixture.shares[0] if fused else None,
        "encoder_accuracy": scores[ENCODER_ALONE].accuracy if ENCODER_ALONE in scores else None,
        "mean_absolute_error": mean_absolute_error(truth, predicted, labels),
    }
    headline = _headline(scores, reliability, history)
    headline |= {key: value for key, value in optional.items() if value is not None}
    write_json(work.metrics / "test.json", headline)
    write_json(work.metrics / "scores.json", scores_to_json(scores))
    if report:
        from docstrata.explain.report import write_report  # matplotlib takes a second to import

        _write_curve(work, history)
        write_report(work, model, choose_backend(device), predictions, scores, headline, reliability)


def _headline(scores: dict[str, Scores], reliability: Reliability, history: Any) -> dict[str, float]:
    own = next(iter(scores.values()))
    return {
        "accuracy": own.accuracy,
        "ci_low": own.ci_low,
        "ci_high": own.ci_high,
        "macro_f1": own.macro_f1,
        "calibration_error": reliability.expected_error,
        "documents": own.documents,
        "baseline_accuracy": scores[LINEAR].accuracy,
        "nbsvm_accuracy": scores[NBSVM].accuracy,
        "majority_accuracy": scores[MAJORITY].accuracy,
        "validation_accuracy": history["validation"]["accuracy"],
        "best_epoch": history["best"]["epoch"],
    }


def _write_curve(work: Workspace, history: Any) -> None:
    with replacing(work.plots / "learning_curve.csv") as scratch, scratch.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(history["best"]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(history["epochs"])

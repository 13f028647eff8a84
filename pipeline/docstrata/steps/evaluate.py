"""Score the model on the test documents, beside the baselines, and write the plots and the report page."""

import csv
from typing import Any

import numpy as np
import pyarrow as pa

from docstrata.config.workspace import Workspace
from docstrata.corpus.labels import mean_absolute_error
from docstrata.corpus.parts import Parts
from docstrata.evaluation.calibration import Reliability, probabilities
from docstrata.evaluation.scores import Scores, score, warn_of_unseen
from docstrata.evaluation.significance import Correctness, paired_test
from docstrata.evaluation.summary import MAJORITY, NBSVM, NETWORK_ALONE, scores_to_json
from docstrata.inputs.documents import linear_scores, model_inputs
from docstrata.ragged.backends import choose_backend
from docstrata.stack.folder import TrainedLinear, read_model
from docstrata.stack.inference import fused_probabilities, network_logits
from docstrata.system.errors import UserError
from docstrata.system.runtime import choose_device, reuse_freed_memory
from docstrata.system.schemas import PREDICTIONS, TEST
from docstrata.system.storage import read_json, read_selected, read_table, replacing, write_json, write_table


def run(work: Workspace, report: bool = True) -> None:
    """Without `report`, only the predictions and the scores are written."""
    parts, device = Parts(work), choose_device()
    rows, truth = parts.rows(TEST), parts.labels(TEST)
    if not truth:
        raise UserError("there are no test documents to score; set split.test above 0")
    reuse_freed_memory()
    model, backend = read_model(work.model, device), choose_backend(device)
    name, labels, mixture = model.description.model.name, model.description.labels, model.description.fusion
    shards, alone = [], []
    if isinstance(model, TrainedLinear):
        shards.append(probabilities(linear_scores(work, rows, model), model.description.temperature))
    else:
        for tokens, corpus in model_inputs(work, rows, model):
            logits = network_logits(model, backend, corpus)
            shards.append(fused_probabilities(model, logits, tokens))
            alone += [labels[index] for index in logits.argmax(1)]
    chances = np.concatenate(shards)
    predicted, confidence = [labels[index] for index in chances.argmax(1)], chances.max(1)
    ids = pa.concat_tables(read_selected(work.table("documents"), rows, ["id"]))["id"]
    predictions = pa.table([ids, truth, predicted, confidence, list(chances)], schema=PREDICTIONS)
    write_table(work.table("predictions"), predictions)

    baselines = read_table(work.table("baselines"))
    answers = {name: predicted} | ({NETWORK_ALONE: alone} if mixture else {})
    answers |= {NBSVM: baselines["nbsvm"].to_pylist(), MAJORITY: baselines["majority"].to_pylist()}
    scores = {model_name: score(truth, answer, labels) for model_name, answer in answers.items()}
    warn_of_unseen(scores[name], labels)
    both = predictions.append_column("nbsvm", baselines["nbsvm"])
    history = read_json(work.data / "history.json")
    reliability = Reliability.of(confidence, chances.argmax(1) == parts.class_indices(TEST))
    optional = {
        "baseline_p_value": paired_test(Correctness.of(both), Correctness.of(both, "nbsvm")).p_value,
        "network_accuracy": scores[NETWORK_ALONE].accuracy if mixture else None,
        "network_weight": mixture.shares[0] if mixture else None,
        "mean_absolute_error": mean_absolute_error(truth, predicted, labels),
    }
    headline = _headline(scores, reliability, history)
    headline |= {key: value for key, value in optional.items() if value is not None}
    write_json(work.metrics / "test.json", headline)
    write_json(work.metrics / "scores.json", scores_to_json(scores))
    if report:
        from docstrata.explain.report import write_report  # matplotlib takes a second to import

        _write_curve(work, history)
        write_report(work, model, backend, predictions, scores, headline, reliability)


def _headline(scores: dict[str, Scores], reliability: Reliability, history: Any) -> dict[str, float]:
    own = next(iter(scores.values()))
    return {
        "accuracy": own.accuracy,
        "ci_low": own.ci_low,
        "ci_high": own.ci_high,
        "macro_f1": own.macro_f1,
        "calibration_error": reliability.expected_error,
        "documents": own.documents,
        "baseline_accuracy": scores[NBSVM].accuracy,
        "majority_accuracy": scores[MAJORITY].accuracy,
        "validation_accuracy": history["validation"]["accuracy"],
        "best_epoch": history["best"]["epoch"],
    }


def _write_curve(work: Workspace, history: Any) -> None:
    with replacing(work.plots / "learning_curve.csv") as scratch, scratch.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(history["best"]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(history["epochs"])

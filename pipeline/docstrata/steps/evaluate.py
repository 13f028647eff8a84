"""Score the model on the test documents, beside the baselines, and write the plots and the report page."""

import csv
from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts, marked
from docstrata.members.inputs.documents import read_documents
from docstrata.ragged.backends import choose_backend
from docstrata.stack.folder import read_model
from docstrata.stack.stack import UNFAMILIAR
from docstrata.system.errors import UserError
from docstrata.system.runtime import choose_device, reuse_freed_memory
from docstrata.system.schemas import PREDICTIONS, TEST
from docstrata.system.storage import read_json, read_selected, read_table, replacing, write_json, write_table
from docstrata.targets import target_of
from docstrata.targets.evaluation.scores import BaseScores, warn_of_unseen
from docstrata.targets.evaluation.significance import Correctness, paired_test
from docstrata.targets.evaluation.summary import (
    BASELINE_TITLES,
    ENCODER_ALONE,
    LINEAR,
    MAJORITY,
    NBSVM,
    NETWORK_ALONE,
    scores_to_json,
)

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
    missing_encoder = work.decided("evaluate").get("fetch.missing_encoder")
    if missing_encoder:
        name += " without its encoder"
    read = []
    early_exits = Counter({tuple(exit.members): 0 for exit in model.description.cascade})
    for shard in shards:
        read.append((model.scores(shard), *model.logits_and_familiarities(shard)))
        for answer in model.answers(shard):
            if len(answer.stack.members) < len(model.members):
                early_exits[tuple(answer.stack.members)] += len(answer.rows)
    by_member, logits, familiarities = (
        np.concatenate(each, axis) for each, axis in zip(zip(*read, strict=True), (1, 0, 0), strict=True)
    )
    columns = pa.table(target.columns(logits))
    ids = pa.concat_tables(read_selected(work.table("documents"), rows, ["id"]))["id"]
    predictions = _stored(ids, truth, predicted := target.answers(logits), columns, parts.target)
    write_table(work.table("predictions"), predictions)

    baselines, plain = read_table(work.table("baselines")), target_of(parts)
    answers = {
        _ALONE[member]: target.answers(own)
        for member, own in zip(model.members, by_member, strict=True)
        if member in _ALONE and len(by_member) > 1  # the n-gram member is the best linear model
    }
    answers |= {title: baselines[column].to_pylist() for column, title in BASELINE_TITLES.items()}
    scores = {name: target.score(truth, predicted)}
    scores |= {title: plain.score(truth, own) for title, own in answers.items()}
    warn_of_unseen(scores[name], target.labels)
    both, history = (
        predictions.append_column("linear", baselines["linear"]),
        read_json(work.data / "history.json"),
    )
    headline = _headline(scores, history, target.metric.key) | target.calibration_figures(columns, truth)
    compared = paired_test(*(Correctness.of(both, column, target) for column in ("label", "linear")))
    headline["baseline_p_value"] = compared.p_value
    if NETWORK_ALONE in scores:
        headline["network_weight"] = mixture.shares[0]
    if missing_encoder:
        headline["missing_encoder"] = 1
    write_json(work.metrics / "test.json", headline)
    write_json(work.metrics / "scores.json", scores_to_json(scores))
    if report:
        from docstrata.stack.explain.report import write_report  # matplotlib takes a second to import

        _write_curve(work, history, target.metric.key)
        columns = columns.append_column("note", pa.array(np.where(familiarities < 0, UNFAMILIAR, "")))
        write_report(
            work,
            model,
            choose_backend(device),
            columns,
            scores,
            headline,
            early_exits,
            missing_encoder,
            compared,
        )


def _stored(ids: Any, truth: list[str], predicted: list[str], columns: pa.Table, target: str) -> pa.Table:
    """`columns` are those of `predict`."""
    chances = [columns[name].to_numpy() for name in columns.column_names if name.startswith("p_")]
    confidence = columns["confidence"] if "confidence" in columns.column_names else pa.nulls(len(ids))
    rows = list(np.column_stack(chances)) if chances else pa.nulls(len(ids))
    return pa.table([ids, truth, predicted, confidence, rows], schema=marked(PREDICTIONS, target))


def _headline(scores: dict[str, BaseScores], history: Any, validated: str) -> dict[str, float]:
    own = next(iter(scores.values()))
    others = {"baseline": LINEAR, "nbsvm": NBSVM, "majority": MAJORITY} | _ALONE
    return {
        **own.figures(),
        **{
            f"{key}_{own.metric.key}": scores[title].score for key, title in others.items() if title in scores
        },
        f"validation_{validated}": history["validation"][validated],
        "best_epoch": history["best"]["epoch"],
    }


def _write_curve(work: Workspace, history: Any, validated: str) -> None:
    """dvc.yaml plots `validation_score`, whichever metric that is."""
    rows = [epoch | {"validation_score": epoch[f"validation_{validated}"]} for epoch in history["epochs"]]
    with replacing(work.plots / "learning_curve.csv") as scratch, scratch.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)

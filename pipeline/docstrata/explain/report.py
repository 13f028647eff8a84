"""The plots and the page that show a run's test results."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from docstrata.config.sections import ReportSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.evaluation import plots
from docstrata.evaluation.calibration import Reliability
from docstrata.evaluation.scores import BaseScores
from docstrata.explain.attribution import can_explain, explanations, longest_explained
from docstrata.explain.explanation import Explanation
from docstrata.explain.pages import report_page
from docstrata.explain.words import WordUses, attention_figures, word_map
from docstrata.inputs.documents import read_documents
from docstrata.inputs.encoding import EncodedDocuments
from docstrata.inputs.scoring import predict_outputs
from docstrata.members.network import NetworkMember
from docstrata.models.network import Network
from docstrata.ragged.reference import ReferenceBackend
from docstrata.stack.stack import Stack
from docstrata.system.schemas import TEST
from docstrata.system.storage import read_json, read_selected, write_bytes

# The figures of single words are drawn from at most this many test documents, taken evenly.
DRAWN_DOCUMENTS = 5000


def write_report(
    work: Workspace,
    model: Stack,
    backend: ReferenceBackend,
    predictions: pa.Table,
    scores: Mapping[str, BaseScores],
    headline: dict[str, float],
    reliability: Reliability | None = None,
) -> None:
    """`predictions` has the columns of `predict`, from which the reliability follows."""
    parts, settings = Parts(work), work.settings("evaluate", ReportSettings)
    name, network = model.description.model.name, model.member(NetworkMember)
    history, target, truth = read_json(work.data / "history.json"), model.target, parts.labels(TEST)
    figures = {
        "learning_curve": plots.learning_curve(history["epochs"], history["best"]["epoch"], target.metric),
        **target.charts(predictions, truth, scores[name]),
    }
    for title, image in figures.items():
        write_bytes(work.plots / f"{title}.png", image)
    if network is None:
        del figures["learning_curve"]  # dvc.yaml declares its file, but one point tells a reader nothing

    gravity, tested = target.mistakes(predictions, truth), parts.rows(TEST)
    wrong = np.argsort(-gravity, kind="stable")[: min(settings.mistakes, np.count_nonzero(gravity))]
    worst = np.zeros(len(tested))
    worst[np.flatnonzero(tested)[wrong]] = gravity[wrong]
    attention, vector_map = {}, None
    if network is not None and network.can_explain:
        rows, drawn = parts.sample(TEST, DRAWN_DOCUMENTS)
        shards = read_documents(work, rows, model.vocabulary, model.description.model)
        corpus = EncodedDocuments.concatenate(map(network.inputs, shards))
        uses = _word_uses(network.networks[0], backend, corpus, *target.numbered_strata(truth[drawn]))
        attention, vector_map = attention_figures(model, uses, settings.words), word_map(model, uses)
    promises, trade_off = [], None
    if target.has_probabilities and model.held_out and "note" in predictions.column_names:
        promises = model.promise.outcomes(claims := model.claims(predictions, truth))
        trade_off = plots.precision_against_coverage(claims, promises)
    page = report_page(
        _explain(work, model, worst) if can_explain(model) else [],
        name=name,
        scores=scores,
        headline=headline,
        metric=target.metric,
        leaderboard=history.get("leaderboard"),
        figures=figures,
        promises=promises,
        trade_off=trade_off,
        parts=parts.counts(),
        notes=_notes(read_json(work.data / "source.json"), history),
        attention=attention,
        word_map=vector_map,
        explains=can_explain(model),
    )
    write_bytes(work.data / "report.html", page.encode())


def _word_uses(
    network: Network,
    backend: ReferenceBackend,
    corpus: EncodedDocuments,
    classes: np.ndarray,
    names: list[str],
) -> WordUses:
    weights = None
    if network.settings.pooling == "attention" and network.transformer is None:
        outputs = predict_outputs(network, backend, corpus, np.arange(len(corpus)))
        weights = np.concatenate(
            [each.word_weights.cpu() for each in outputs if each.word_weights is not None]
        )
    owners = np.repeat(np.arange(len(corpus)), corpus.word_counts)
    return WordUses(corpus.words, owners, classes[owners], weights, names)


def _explain(work: Workspace, model: Stack, gravity: np.ndarray) -> list[Explanation]:
    """The documents whose gravity is above 0, gravest first. One that is too long to explain is left out."""
    rows, shown = gravity > 0, []
    sources, gravities = filter(len, read_selected(work.table("documents"), rows)), gravity[rows]
    for shard in read_documents(work, rows, model.vocabulary, model.description.model, stored=False):
        short = np.flatnonzero(shard.encoded.word_counts <= longest_explained(model))
        documents, own, gravities = (
            next(sources).take(short).to_pylist(),
            gravities[short],
            gravities[len(shard) :],
        )
        truths = [model.target.true_fields(each["label"]) for each in documents]
        texts, also = [each["text"] for each in documents], [each.get("true_labels", ()) for each in truths]
        explained = explanations(model, texts, shard.take(short), also)
        for explanation, document, truth, key in zip(explained, documents, truths, own, strict=True):
            shown.append((key, replace(explanation, id=document["id"], **truth)))
    return [explanation for _, explanation in sorted(shown, key=lambda pair: -pair[0])]


def _notes(source: Any, history: Any) -> list[str]:
    skipped = source["skipped"] | {"holding only unknown words": history["unreadable"]}
    counts = [f"Skipped for {reason}: {count:,}." for reason, count in skipped.items() if count]
    return source["problems"] + counts

"""The plots and the page that show a run's test results."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pyarrow as pa

from docstrata.config.sections import ReportSettings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.members.inputs.documents import read_documents
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.network import Network
from docstrata.members.network.member import NetworkMember
from docstrata.members.network.scoring import predict_outputs
from docstrata.ragged.reference import ReferenceBackend
from docstrata.stack.explain import plots
from docstrata.stack.explain.attribution import can_explain, explanations, longest_explained
from docstrata.stack.explain.charts import charts
from docstrata.stack.explain.explanation import Explanation
from docstrata.stack.explain.pages import mistakes_page, report_page
from docstrata.stack.explain.private_page import write_private_page
from docstrata.stack.explain.words import WordUses, attention_figures, mapped_words
from docstrata.stack.stack import Stack
from docstrata.system.schemas import TEST
from docstrata.system.storage import content_hash, read_json, read_selected, write_bytes
from docstrata.targets.evaluation.confusion import Matrix, commonest_confusions
from docstrata.targets.evaluation.scores import BaseScores, Scores
from docstrata.targets.evaluation.significance import Comparison

# The figures of single words are drawn from at most this many test documents, taken evenly.
DRAWN_DOCUMENTS = 5000
HASH_CHARACTERS = 12
# The report gives these counts of source.json.
_COUNTED = {
    "duplicates": "Duplicates, which repeat an earlier document's text",
    "conflicting": "Texts that appear under more than one label",
}


def write_report(
    work: Workspace,
    model: Stack,
    backend: ReferenceBackend,
    predictions: pa.Table,
    scores: Mapping[str, BaseScores],
    headline: dict[str, float],
    early_exits: Mapping[tuple[str, ...], int],
    missing_encoder: str | None,
    comparison: Comparison | None = None,
) -> None:
    """`predictions` has the columns of `predict`, from which the reliability follows.

    `comparison` is with the best linear model.
    """
    parts, settings = Parts(work), work.settings("evaluate", ReportSettings)
    name, network = next(iter(scores)), model.member(NetworkMember)
    history, target, truth = read_json(work.data / "history.json"), model.target, parts.labels(TEST)
    figures = {
        "learning_curve": plots.learning_curve(history["epochs"], history["best"]["epoch"], target.metric),
        **charts(target, predictions, truth, scores[name]),
    }
    for title, image in figures.items():
        write_bytes(work.plots / f"{title}.png", image)
    if network is None:
        del figures["learning_curve"]  # dvc.yaml declares its file, but one point tells a reader nothing
    matrix, confusions = None, []
    if isinstance(own := scores[name], Scores):
        figures.pop("confusion_matrix", None)
        matrix, confusions = Matrix.of(own), commonest_confusions(own)

    gravity, tested = target.mistakes(predictions, truth), parts.rows(TEST)
    wrong = np.argsort(-gravity, kind="stable")[: min(settings.mistakes, np.count_nonzero(gravity))]
    worst = np.zeros(len(tested))
    worst[np.flatnonzero(tested)[wrong]] = gravity[wrong]
    attention, mapped = {}, None
    if network is not None and network.can_explain:
        rows, drawn = parts.sample(TEST, DRAWN_DOCUMENTS)
        shards = read_documents(work, rows, model.vocabulary, model.description.model)
        corpus = EncodedDocuments.concatenate(map(network.inputs, shards))
        uses = _word_uses(network.networks[0], backend, corpus, *target.numbered_strata(truth[drawn]))
        attention = attention_figures(model, uses, settings.words, svg=True)
        mapped = mapped_words(model, uses)
    promises, trade_off = [], None
    if target.has_probabilities and model.held_out and "note" in predictions.column_names:
        promises = model.promise.outcomes(claims := model.claims(predictions, truth))
        trade_off = plots.precision_against_coverage(claims, promises)
    source = read_json(work.data / "source.json")
    mistakes = mistakes_page(
        _explain(work, model, worst) if can_explain(model) else [],
        name=name,
        run=_run(work, model),
        problems=source["problems"],
        has_classes=bool(own.by_label),
        explains=can_explain(model),
    )
    write_private_page(work.mistakes, mistakes)
    page = report_page(
        early_exits=early_exits,
        missing_encoder=missing_encoder,
        name=name,
        run=_run(work, model),
        comparison=comparison,
        is_tie=comparison and _is_tie(comparison, own.score),
        test_metric=target.test_metric,
        matrix=matrix,
        confusions=confusions,
        scores=scores,
        headline=headline,
        metric=target.metric,
        leaderboard=history.get("leaderboard"),
        figures=figures,
        promises=promises,
        trade_off=trade_off,
        parts=parts.counts(),
        notes=_notes(source, history),
        attention=attention,
        word_map=mapped and plots.word_map(*mapped, svg=True),
        narrow_word_map=mapped and plots.word_map(*mapped, (plots.WIDTH, 7), svg=True),
        explains=can_explain(model),
    )
    write_bytes(work.data / "report.html", page.encode())


def _is_tie(comparison: Comparison, score: float) -> bool:
    """Two copies of one model of a number differ by rounding, which a test may well find significant."""
    is_rounding = max(abs(comparison.ci_low), abs(comparison.ci_high)) < 1e-5 * abs(score)
    return is_rounding or comparison.first_better == comparison.second_better == 0


def _run(work: Workspace, model: Stack) -> dict[str, Any]:
    """A stage's output may hold no time, run id or absolute path, so the content names the run."""
    description, made = model.description, model.description.provenance or {}
    data, path = made.get("data", {}), work.planned("evaluate").get("data", {}).get("path")
    name = PurePath(path or "").name if data.get("name") == "file" else data.get("name")
    facts = {
        "Data": name,
        "Text from": ", ".join(description.text_columns),
        "Label from": description.label_column,
        "Parts of the model": ", ".join(model.members),
        "Seed": made.get("train", {}).get("seed"),
        "Training data's hash": data.get("sha256", "")[:HASH_CHARACTERS],
        "Model's hash": content_hash(work.model)[:HASH_CHARACTERS],
        "docstrata": made.get("version"),
    }
    return {"data": name, "facts": {title: fact for title, fact in facts.items() if fact not in (None, "")}}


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
    for key, title in _COUNTED.items():
        if source.get(key):
            counts.append(f"{title}: {source[key]:,}.")
    if source["problems"]:  # a warning may quote a cell
        counts.append(f"Warnings about the data, listed on the page of mistakes: {len(source['problems'])}.")
    return counts

"""Attention weights and signed contributions, aligned to the source text."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np

from docstrata.config.baselines import RECIPES
from docstrata.discourse.relations import RELATIONS
from docstrata.members.base import Attribution
from docstrata.members.inputs.documents import Documents
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.inputs.extras import PIECES
from docstrata.stack.explain.clauses import in_clauses
from docstrata.stack.explain.explanation import Explanation, Unit, Word
from docstrata.stack.explain.unit_scores import unit_scores
from docstrata.stack.stack import Stack
from docstrata.system.errors import UserError
from docstrata.targets import Target
from docstrata.targets.mixture import Mixture
from docstrata.text.vocabulary import UNKNOWN_INDEX

INTEGRATION_POINTS = 12

Spans = list[tuple[int, int]]  # each token's characters
Values = Iterator[dict[str, Any]]  # a batch's rows, which its documents take in turn


def can_explain(model: Stack) -> bool:
    return all(member.can_explain for member in model.members.values())


def longest_explained(model: Stack) -> int:
    """In tokens."""
    return min(member.longest_explained for member in model.members.values())


def explanations(
    model: Stack, texts: Sequence[str], documents: Documents, also: Sequence[Sequence[str]] | None = None
) -> Iterator[Explanation]:
    """`also` names further labels to explain in each document, such as those that the model missed."""
    if not can_explain(model):
        linear = ", ".join(name for name, recipe in RECIPES.items() if recipe.features == "ngrams")
        raise UserError(
            f"{model.description.model.name} cannot explain its predictions; "
            f"train a network that reads words, such as strata, or one of {linear}"
        )
    settings = model.description.model
    if settings.units == "sentences" and not model.members.keys() & {"network", "linear"}:
        documents = in_clauses(documents, model.description.tokenize.language)
    budget = min(member.explained_at_once for member in model.members.values())
    for rows in documents.encoded.within_budget(np.arange(len(documents)), budget):
        own, batch = [texts[row] for row in rows], documents.take(rows)
        labels, by_place = [also[row] if also else () for row in rows], dict[int, Explanation]()
        for answer in model.answers(batch):  # each by the members that answered it
            places = answer.rows.tolist()
            chosen = [own[place] for place in places], answer.documents, [labels[place] for place in places]
            by_place |= zip(places, _explain_outputs(answer.stack, *chosen), strict=True)
        first = [by_place[place] for place in range(len(rows))]
        _score_units(model.without_cascade(), batch, first)
        yield from first


def integrate_gradients(
    parts: Sequence[Attribution], mixture: Mixture, target: Target, decisions: np.ndarray
) -> None:
    """Fade all members' inputs together, by Gauss-Legendre quadrature.

    A linear model alone takes one point, at the document itself, which is exact for two labels.
    """
    nodes, weights = np.polynomial.legendre.leggauss(INTEGRATION_POINTS)
    points = zip(((nodes + 1) / 2).tolist(), weights / 2, strict=True)
    for share, weight in [(1.0, 1.0)] if len(parts) == 1 and parts[0].is_linear else points:
        _, slopes = target.explained(mixture.logits(*(part.faded(share) for part in parts)), decisions)
        for part, scale in zip(parts, mixture.scales, strict=True):
            part.add(weight * scale * slopes)


def _explain_outputs(
    model: Stack, texts: list[str], documents: Documents, also: Sequence[Sequence[str]]
) -> list[Explanation]:
    first, outputs = _explain(model, texts, documents)
    for wanted, labels in zip(outputs, also, strict=True):
        named = [index for index, label in enumerate(model.target.labels) if label in labels]
        wanted += [index for index in named if index not in wanted]
    for rank in range(1, max(map(len, outputs))):
        chosen = np.flatnonzero([len(each) > rank for each in outputs])
        decisions = np.array([outputs[row][rank] for row in chosen])
        further = _explain(model, [texts[row] for row in chosen], documents.take(chosen), decisions)[0]
        for row, explanation in zip(chosen, further, strict=True):
            first[row].others.append(explanation)
    return first


def _explain(
    model: Stack, texts: list[str], documents: Documents, decisions: np.ndarray | None = None
) -> tuple[list[Explanation], list[list[int]]]:
    """Of one output of each document, by default the first of those worth explaining. Also all of those."""
    target, corpus = model.target, documents.encoded
    parts = [member.attribution(documents) for member in model.members.values()]
    logits = model.mixture.logits(*(part.scores for part in parts))
    outputs = target.worth_explaining(logits)
    decisions = np.array([each[0] for each in outputs]) if decisions is None else decisions
    integrate_gradients(parts, model.mixture, target, decisions)
    given = [part.contributions() for part in parts]
    sources: dict[str, Any] = {}
    for name, values in (pair for each in given for pair in each.sources.items()):
        sources[name] = sources.get(name, 0) + values
    sources["prior"] = target.explained(logits, decisions)[0] - sum(sources.values())

    first, nothing = given[0], np.zeros(len(corpus.words))  # attention is the first member's
    word_values = _by_row(
        len(corpus.words),
        weight=first.word_weights,
        contribution=sum((each.words for each in given), nothing),
        ngram_contribution=sum((each.words for each in given if "ngrams" in each.sources), nothing),
    )
    unit_values = _by_row(len(corpus.unit_lengths), weight=first.unit_weights, link_weight=first.link_weights)
    by_source = _by_row(len(texts), **sources)
    rows, explained = (texts, target.verdicts(logits, decisions), by_source), []
    has_tree = model.description.model.follows_tree and "network" in model.members
    reads_any_word = PIECES in corpus.extras or not model.members.keys() & {"network", "linear"}
    for document, (text, verdict, source) in enumerate(zip(*rows, strict=True)):
        starts, ends = (documents.tokens[name][document].as_py() for name in ("starts", "ends"))
        spans = list(zip(starts, ends, strict=True))
        words = _words(text, spans, corpus, document, word_values, reads_any_word)
        units = list(_units(spans, words, corpus, document, unit_values, has_tree))
        explained.append(Explanation(text, units=units, sources=source, **verdict))
    return explained, outputs


def _score_units(model: Stack, documents: Documents, explained: list[Explanation]) -> None:
    """Once for all the labels that are explained."""
    views = [  # each unit, as each of its document's explanations has it
        same
        for first in explained
        for same in zip(*(each.units for each in (first, *first.others)), strict=True)
    ]
    strengths = np.array([abs(same[0].contribution) for same in views])
    labels, scores = model.target.labels, unit_scores(model, documents, strengths).astype(float).round(6)
    for same, row in zip(views, scores.tolist(), strict=True):
        for unit in same:
            unit.scores = dict(zip(labels, row, strict=True))


def _by_row(n_rows: int, **columns: np.ndarray | None) -> Values:
    lists = [
        [None] * n_rows if each is None else each.astype(float).round(6).tolist() for each in columns.values()
    ]
    return (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))


def _words(
    text: str, spans: Spans, corpus: EncodedDocuments, document: int, values: Values, reads_any_word: bool
) -> Iterator[Word]:
    own = slice(*corpus.word_offsets[document : document + 2])
    for token, word in zip(corpus.word_tokens[own].tolist(), corpus.words[own].tolist(), strict=True):
        start, end = spans[token]
        known = word != UNKNOWN_INDEX or reads_any_word
        yield Word(start, end, text[start:end], known=known, **next(values))


def _units(
    spans: Spans,
    words: Iterator[Word],
    corpus: EncodedDocuments,
    document: int,
    values: Values,
    has_tree: bool,
) -> Iterator[Unit]:
    indices = range(*corpus.unit_offsets[document : document + 2])
    edges = pairwise([*corpus.unit_tokens[indices].tolist(), len(spans)])
    for index, (first, after) in zip(indices, edges, strict=True):
        own = list(islice(words, corpus.unit_lengths[index]))
        yield Unit(
            start=spans[first][0],
            end=spans[after - 1][1],
            contribution=round(sum(word.contribution for word in own), 6),
            head=int(corpus.heads[index]) if has_tree else None,
            relation=RELATIONS[corpus.relations[index]] if has_tree else None,
            words=own,
            **next(values),
        )

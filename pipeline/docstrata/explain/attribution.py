"""Attention weights and signed contributions, aligned to the source text."""

from collections.abc import Iterator, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor

from docstrata.baselines.features import WordNgrams
from docstrata.config.baselines import RECIPES
from docstrata.discourse.relations import RELATIONS
from docstrata.evaluation.calibration import probabilities
from docstrata.explain.explanation import Explanation, Unit, Word
from docstrata.explain.gradients import integrate, integrated_gradients, log_odds
from docstrata.inputs.encoding import EncodedDocuments
from docstrata.models.extras import PIECES
from docstrata.models.network import Output
from docstrata.ragged.reference import ReferenceBackend
from docstrata.stack.folder import AnyModel, TrainedLinear, TrainedModel
from docstrata.system.errors import UserError
from docstrata.text.vocabulary import UNKNOWN_INDEX

__all__ = ["can_explain", "explain_documents", "integrated_gradients"]

TOKEN_BUDGET, TRANSFORMER_TOKEN_BUDGET = 15_000, 1000

Spans = list[tuple[int, int]]  # each token's characters
Values = Iterator[dict[str, Any]]  # a batch's rows, which its documents take in turn


def can_explain(model: AnyModel) -> bool:
    if isinstance(model, TrainedLinear):
        return isinstance(model.linear.features, WordNgrams)
    return model.description.model.units != "characters"


def explain_documents(
    model: AnyModel,
    backend: ReferenceBackend,
    texts: Sequence[str],
    tokens: pa.Table,
    corpus: EncodedDocuments,
) -> Iterator[Explanation]:
    """One explanation per text. `tokens` and `corpus` hold the same documents."""
    description = model.description
    if not can_explain(model):
        linear = ", ".join(name for name, recipe in RECIPES.items() if recipe.features == "ngrams")
        raise UserError(
            f"{description.model.name} cannot explain its predictions; "
            f"train a network that reads words, such as strata, or one of {linear}"
        )
    budget = TOKEN_BUDGET
    if isinstance(model, TrainedModel):
        budget = (budget if model.network.transformer is None else TRANSFORMER_TOKEN_BUDGET) // len(
            model.networks
        )
    for part in corpus.within_budget(np.arange(len(corpus)), budget):
        word_values, unit_values, chances, sources = (
            _attribute(model, backend, tokens.take(part), corpus, part)
            if isinstance(model, TrainedModel)
            else _attribute_linear(model, tokens.take(part), corpus, part)
        )
        for document, row, source in zip(part.tolist(), chances, sources, strict=True):
            text, spans = (
                texts[document],
                list(zip(*(tokens[name][document].as_py() for name in ("starts", "ends")), strict=True)),
            )
            words = _words(text, spans, corpus, document, word_values)
            units = list(_units(spans, words, corpus, document, unit_values, description.model.follows_tree))
            by_label = dict(zip(description.labels, row, strict=True))
            yield Explanation(
                text, max(by_label, key=by_label.__getitem__), max(row), by_label, units, sources=source
            )


def _attribute(
    model: TrainedModel,
    backend: ReferenceBackend,
    tokens: pa.Table,
    corpus: EncodedDocuments,
    part: np.ndarray,
) -> tuple[Values, Values, list[list[float]], Values]:
    """The words' values, the units', and each document's probabilities and sources. `tokens` holds `part`."""
    device, mixture = model.network.vectors.device, model.description.fusion
    batch = corpus.batch(part).to(device)
    with torch.no_grad():
        outputs = [network.eval()(batch, backend) for network in model.networks]
    output = Output._make(
        None if each[0] is None else torch.stack(each).mean(0) for each in zip(*outputs, strict=True)
    )

    scale, added, fixed = (
        1 / model.description.temperature,
        *torch.zeros(2, *output.logits.shape, device=device),
    )
    if model.ngrams is not None and mixture is not None:
        scale, ngram_scale = mixture.scales
        added += output.logits.new_tensor(ngram_scale * (model.ngrams.scores([tokens]) - model.ngrams.biases))
        fixed += output.logits.new_tensor(ngram_scale * model.ngrams.biases + mixture.biases)
    logits = scale * output.logits + added + fixed
    classes = logits.argmax(1)
    shares = integrate(model.networks, backend, batch, classes, scale, added, fixed)

    owners = batch.documents.owners[batch.units.owners]
    sources = {"network": logits.new_zeros(len(part)).index_add(0, owners, shares.words)}
    from_ngrams = torch.zeros_like(shares.words)
    if model.ngrams is not None:
        sources["ngrams"] = (shares.slopes * added).sum(1)
        by_token = model.ngrams.token_scores(tokens, ngram_scale * shares.slopes.cpu().numpy())
        from_ngrams += logits.new_tensor(_by_word(by_token, tokens, corpus, part))
    if model.paragraphs is not None:
        sources["paragraph_vector"] = shares.paragraphs
    sources["prior"] = log_odds(logits, classes) - sum(sources.values())
    return (
        _by_row(
            len(batch.words),
            weight=output.word_weights,
            contribution=shares.words + from_ngrams,
            ngram_contribution=from_ngrams,
        ),
        _by_row(len(batch.units), weight=output.unit_weights, link_weight=output.link_weights),
        probabilities(logits.cpu().numpy(), 1).tolist(),
        _by_row(len(part), **sources),
    )


def _attribute_linear(
    model: TrainedLinear, tokens: pa.Table, corpus: EncodedDocuments, part: np.ndarray
) -> tuple[Values, Values, list[list[float]], Values]:
    """As `_attribute`. The rival classes count by their probabilities, so with two classes it is exact."""
    linear, temperature = model.linear, model.description.temperature
    assert isinstance(linear.features, WordNgrams)
    logits = torch.from_numpy(linear.scores(tokens, model.vocabulary) / temperature)
    chosen = torch.eye(logits.shape[1], dtype=torch.bool)[classes := logits.argmax(1)]
    slopes = chosen.double() - logits.masked_fill(chosen, -torch.inf).softmax(1)
    by_token = linear.features.token_scores(tokens, linear.weights, slopes.numpy() / temperature)
    words = torch.from_numpy(_by_word(by_token, tokens, corpus, part))
    from_ngrams = (slopes * (logits - torch.tensor(linear.biases) / temperature)).sum(1)
    return (
        _by_row(len(words), weight=None, contribution=words, ngram_contribution=words),
        _by_row(int(corpus.document_lengths[part].sum()), weight=None, link_weight=None),
        logits.softmax(1).tolist(),
        _by_row(len(part), ngrams=from_ngrams, prior=log_odds(logits, classes) - from_ngrams),
    )


def _by_word(
    by_token: np.ndarray, tokens: pa.Table, corpus: EncodedDocuments, part: np.ndarray
) -> np.ndarray:
    """A token that the network does not read, such as removed punctuation, counts with the word before it."""
    documents = np.split(by_token, pc.list_value_length(tokens["words"]).to_numpy().cumsum()[:-1])
    shares = [np.empty(0)]
    for own, document in zip(documents, part, strict=True):
        if len(places := corpus.word_tokens[slice(*corpus.word_offsets[document : document + 2])]):
            shares.append(np.add.reduceat(own, np.r_[0, places[1:]]))
    return np.concatenate(shares)


def _by_row(n_rows: int, **columns: Tensor | None) -> Values:
    lists = [
        [None] * n_rows if each is None else each.double().round(decimals=6).tolist()
        for each in columns.values()
    ]
    return (dict(zip(columns, row, strict=True)) for row in zip(*lists, strict=True))


def _words(
    text: str, spans: Spans, corpus: EncodedDocuments, document: int, values: Values
) -> Iterator[Word]:
    own = slice(*corpus.word_offsets[document : document + 2])
    for token, word in zip(corpus.word_tokens[own].tolist(), corpus.words[own].tolist(), strict=True):
        start, end = spans[token]
        known = word != UNKNOWN_INDEX or PIECES in corpus.extras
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

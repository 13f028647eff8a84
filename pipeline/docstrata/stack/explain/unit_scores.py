"""Score each sentence or clause as if the model were given nothing else."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.baselines import RECIPES
from docstrata.discourse.relations import RELATIONS
from docstrata.members.inputs.documents import Documents
from docstrata.members.inputs.encoding import Runs, encode
from docstrata.stack.stack import Stack
from docstrata.system.schemas import TOKENS, TREES
from docstrata.targets.one_label import OneLabel

MOST_ENCODED_UNITS = 200  # of a document: about a second's work
FULL_WORDS = 100  # a unit this long counts in full, however long the training documents were


def unit_scores(model: Stack, documents: Documents, strengths: np.ndarray) -> np.ndarray:
    """Return each unit's probabilities or number, as [units, labels].

    In a very long document, the encoder reads only the units of the greatest `strengths`.
    """
    target = model.target
    units = _units_as_documents(documents)
    if not len(units):
        return np.empty((0, len(target.labels)))
    by_member = []
    for member in model.members.values():
        if not member.reads_text:
            scores = np.tile(_uninformed(model), (len(units), 1))
        elif member.is_costly:
            rows = _strongest_units(strengths, documents.encoded.unit_offsets)
            scores = np.tile(member.biases, (len(units), 1))
            scores[rows] = member.scores(units.take(rows))
        else:
            scores = member.scores(units)
        by_member.append(scores)
    logits = model.mixture.logits(*by_member)
    if isinstance(target, OneLabel):
        logits = (logits - _prior(model)) * _discounts(model, units.encoded.word_counts)[:, None]
    if target.has_probabilities:
        return target.probabilities(logits)
    values, _ = target.explained(logits, np.zeros(len(logits), int))
    return values[:, None]


def _strongest_units(strengths: np.ndarray, unit_offsets: np.ndarray) -> np.ndarray:
    rows = []
    for start, end in pairwise(unit_offsets):
        rows.append(start + np.argsort(-strengths[start:end], kind="stable")[:MOST_ENCODED_UNITS])
    return np.concatenate(rows)


def _uninformed(model: Stack) -> np.ndarray:
    """Return the logits of a member that knows nothing of a document, [outputs]."""
    assert model.held_out is not None  # a member that reads no text needs labels to be weighed by
    return model.target.logits_of(model.target.soft_labels(model.held_out.logits).mean(0))


def _prior(model: Stack) -> np.ndarray:
    """Return a logit for how common each label is."""
    if model.held_out is not None:
        return np.log(model.target.probabilities(model.held_out.logits).mean(0).clip(min=1e-9))
    # A stored model without held-out logits knows only what it says of an empty text.
    tokens = pa.Table.from_pylist([{name: [] for name in TOKENS.names}], TOKENS)
    trees = pa.Table.from_pylist([{name: [] for name in TREES.names}], TREES)
    empty = Documents([""], tokens, encode(tokens, trees, model.vocabulary, model.description.model))
    return model.logits(empty)[0]


def _discounts(model: Stack, lengths: np.ndarray) -> np.ndarray:
    """Return how much of its evidence a unit of each length keeps.

    A model scales a text of any length to the same size, which magnifies a few words, and their noise, by
    about the square root of how much shorter they are than its documents. This undoes that.
    """
    if _adds_up(model):
        return np.ones(len(lengths))
    n_documents = (model.description.provenance or {}).get("data", {}).get("train")
    full_length: float = FULL_WORDS
    if n_documents:
        full_length = min(model.vocabulary.n_tokens / n_documents, FULL_WORDS)
    return np.sqrt(np.minimum(lengths / max(full_length, 1), 1))


def _adds_up(model: Stack) -> bool:
    """Tell whether the model adds up its words or units, and scales nothing by their number."""
    settings = model.description.model
    if recipe := RECIPES.get(settings.recipe or ""):
        return recipe.weighting in ("presence", "counts")
    readers = [name for name, member in model.members.items() if member.reads_text]
    return readers == ["network"] and settings.composer == "tree" and settings.tree_attention == "sigmoid"


def _units_as_documents(documents: Documents) -> Documents:
    """Make a document of each unit. It keeps its tokens, and is not parsed again."""
    tokens = documents.tokens
    encoded = documents.encoded
    n_units = len(encoded.unit_lengths)
    token_offsets = np.r_[0, pc.list_value_length(tokens["words"])].cumsum()
    first_tokens = encoded.unit_tokens + token_offsets[:-1].repeat(encoded.document_lengths)
    edges = pa.array(np.r_[first_tokens, token_offsets[-1]])
    columns = {}
    for name in ("words", "starts", "ends"):
        columns[name] = pa.ListArray.from_arrays(edges, pc.list_flatten(tokens[name]).combine_chunks())
    for name in ("sentence_starts", "paragraph_starts"):
        columns[name] = [[0]] * n_units
    ones = np.ones(n_units, np.int64)
    units = replace(
        encoded,
        word_tokens=encoded.word_tokens - encoded.unit_tokens.repeat(encoded.unit_lengths),
        unit_tokens=np.zeros(n_units, np.int32),
        heads=np.full(n_units, -1, np.int32),
        relations=np.full(n_units, RELATIONS.index("root"), np.int8),
        document_lengths=ones,
        extras={},
    )
    if encoded.sentence_lengths is not None:
        units = replace(units, sentence_lengths=Runs(encoded.unit_lengths, ones))
    starts = columns["starts"].values.to_numpy()[first_tokens]
    ends = columns["ends"].values.to_numpy()[edges.to_numpy()[1:] - 1]
    rows = np.arange(len(documents)).repeat(encoded.document_lengths)
    texts = [documents.texts[row][start:end] for row, start, end in zip(rows, starts, ends, strict=True)]
    return Documents(texts, pa.table(columns, tokens.schema), units)

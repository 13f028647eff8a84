"""What each sentence or clause says when the model is given nothing else."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.config.baselines import RECIPES
from docstrata.discourse.relations import RELATIONS
from docstrata.members.encoder.member import EncoderMember
from docstrata.members.inputs.documents import Documents
from docstrata.members.inputs.encoding import Runs, encode
from docstrata.stack.stack import Stack
from docstrata.system.schemas import TOKENS, TREES
from docstrata.targets.one_label import OneLabel

MOST_ENCODED_UNITS = 200  # of a document: about a second's work
FULL_WORDS = 100  # a unit this long counts in full, however long the training documents were


def unit_scores(model: Stack, documents: Documents, strengths: np.ndarray) -> np.ndarray:
    """[units, labels]. In a very long document, the encoder reads the units of the greatest `strengths`."""
    target, alone = model.target, _each_unit_alone(documents)
    if not len(alone):
        return np.empty((0, len(target.labels)))
    by_member = []
    for member in model.members.values():
        if isinstance(member, EncoderMember):
            rows = _strongest(strengths, documents.encoded.unit_offsets)
            by_member.append(np.tile(member.biases, (len(alone), 1)))
            by_member[-1][rows] = member.scores(alone.take(rows))
        else:
            by_member.append(member.scores(alone))
    logits = model.mixture.logits(*by_member)
    if isinstance(target, OneLabel):
        logits = (logits - _prior(model)) * _discounts(model, alone.encoded.word_counts)[:, None]
    if target.has_probabilities:
        return target.probabilities(logits)
    return target.explained(logits, np.zeros(len(logits), int))[0][:, None]


def _strongest(strengths: np.ndarray, unit_offsets: np.ndarray) -> np.ndarray:
    documents = zip(unit_offsets, np.split(strengths, unit_offsets[1:-1]), strict=False)
    return np.concatenate(
        [at + np.argsort(-own, kind="stable")[:MOST_ENCODED_UNITS] for at, own in documents]
    )


def _prior(model: Stack) -> np.ndarray:
    """[labels]: logits for how common each is. An older model knows only what it says of an empty text."""
    if model.held_out is not None:
        return np.log(model.target.probabilities(model.held_out.logits).mean(0).clip(min=1e-9))
    tokens, trees = (pa.table([[[]]] * len(schema), schema=schema) for schema in (TOKENS, TREES))
    return model.logits(Documents(tokens, encode(tokens, trees, model.vocabulary, model.description.model)))[
        0
    ]


def _discounts(model: Stack, lengths: np.ndarray) -> np.ndarray:
    """[units]: how much of its evidence a unit of each length keeps.

    A model scales a text of any length to the same size, which magnifies a few words, and their noise, by
    about the square root of how much shorter they are than its documents. This undoes that.
    """
    recipe = RECIPES.get(model.description.model.recipe or "")
    if recipe and recipe.weighting in ("presence", "counts"):  # these add words up, and scale nothing
        return np.ones(len(lengths))
    n_documents = (model.description.provenance or {}).get("data", {}).get("train")
    full = min(model.vocabulary.n_tokens / n_documents, FULL_WORDS) if n_documents else FULL_WORDS
    return np.sqrt(np.minimum(lengths / max(full, 1), 1))


def _each_unit_alone(documents: Documents) -> Documents:
    """They keep their tokens, and are not parsed again."""
    tokens, encoded = documents.tokens, documents.encoded
    n_units, offsets = len(encoded.unit_lengths), np.r_[0, pc.list_value_length(tokens["words"])].cumsum()
    edges = pa.array(np.r_[encoded.unit_tokens + offsets[:-1].repeat(encoded.document_lengths), offsets[-1]])
    columns = {
        name: pa.ListArray.from_arrays(edges, pc.list_flatten(tokens[name]).combine_chunks())
        for name in ("words", "starts", "ends")
    }
    columns |= dict.fromkeys(("sentence_starts", "paragraph_starts"), [[0]] * n_units)
    ones = np.ones(n_units, np.int64)
    alone = replace(
        encoded,
        word_tokens=encoded.word_tokens - encoded.unit_tokens.repeat(encoded.unit_lengths),
        unit_tokens=np.zeros(n_units, np.int32),
        heads=np.full(n_units, -1, np.int32),
        relations=np.full(n_units, RELATIONS.index("root"), np.int8),
        document_lengths=ones,
        sentence_lengths=encoded.sentence_lengths and Runs(encoded.unit_lengths, ones),
        extras={},
    )
    return Documents(pa.table(columns, tokens.schema), alone)

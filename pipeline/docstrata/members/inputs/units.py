"""Find the units that a network reads: discourse units, sentences or whole documents."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.discourse.relations import RELATIONS
from docstrata.ragged.indices import boundaries

if TYPE_CHECKING:
    from docstrata.config.sections import ModelSettings


@dataclass(frozen=True)
class Units:
    """This holds the units of several documents, in text order."""

    starts: np.ndarray  # [units]: each one's first token in its document
    heads: np.ndarray  # [units]: an index among the document's units; -1 for a root or a sentence
    relations: np.ndarray  # [units]
    counts: np.ndarray  # [documents]

    @property
    def documents(self) -> np.ndarray:
        """Return the document of each unit."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def first_tokens(self, token_offsets: np.ndarray) -> np.ndarray:
        """Return the index of each unit's first token among the tokens of all the documents."""
        return self.starts + token_offsets[self.documents]


def find_units(
    tokens: pa.Table, trees: pa.Table | None, token_offsets: np.ndarray, settings: "ModelSettings"
) -> Units:
    """Return the units that the settings ask for. Only a whole document may pass `max_unit_tokens`."""
    if settings.units == "document":
        counts = np.diff(token_offsets).clip(max=1)  # an empty document has no unit
        return _without_tree(np.zeros(counts.sum(), dtype=np.int64), counts)
    if settings.units == "edus":
        assert trees is not None
        relations = pc.index_in(pc.list_flatten(trees["relations"]), pa.array(RELATIONS)).to_numpy()
        starts = trees["edu_starts"]
        edus = Units(_flatten(starts), _flatten(trees["heads"]), relations, list_lengths(starts))
        return _cut_long_units(edus, token_offsets, settings.max_unit_tokens, in_tree=True)
    return _cut_long_units(_sentences(tokens), token_offsets, settings.max_unit_tokens, in_tree=False)


def opens_context(units: Units, tokens: pa.Table, token_offsets: np.ndarray, longest: int) -> np.ndarray:
    """Tell for each unit whether it opens a run of units that an RNN reads as one.

    A run ends where a sentence does, or once it is as long as a unit may be.
    """
    first_tokens = sentence_starts(tokens)
    unit_starts = units.first_tokens(token_offsets)
    sentences = np.searchsorted(first_tokens, unit_starts, side="right") - 1
    stretches = (unit_starts - first_tokens[sentences]) // longest
    return (np.diff(sentences, prepend=-1) != 0) | (np.diff(stretches, prepend=-1) != 0)


def sentence_starts(tokens: pa.Table) -> np.ndarray:
    """Return the index of each sentence's first token among the tokens of all the documents."""
    return _sentences(tokens).first_tokens(boundaries(list_lengths(tokens["words"])))


def list_lengths(lists: pa.ChunkedArray) -> np.ndarray:
    """Return the length of each list in a column, as int64."""
    return pc.list_value_length(lists).to_numpy().astype(np.int64)


def _flatten(lists: pa.ChunkedArray) -> np.ndarray:
    return pc.list_flatten(lists).to_numpy().astype(np.int64)


def _sentences(tokens: pa.Table) -> Units:
    return _without_tree(_flatten(tokens["sentence_starts"]), list_lengths(tokens["sentence_starts"]))


def _without_tree(starts: np.ndarray, counts: np.ndarray) -> Units:
    heads = np.full(len(starts), -1)
    relations = np.full(len(starts), RELATIONS.index("root"))
    return Units(starts, heads, relations, counts)


def _cut_long_units(units: Units, token_offsets: np.ndarray, longest: int, in_tree: bool) -> Units:
    """Cut each long unit into parts. In a tree, the later parts depend on the first, as same-unit."""
    sizes = np.diff(units.first_tokens(token_offsets), append=token_offsets[-1])
    n_parts = -(-sizes // longest)
    first_parts = boundaries(n_parts)
    unit_offsets = boundaries(units.counts)

    # Each of these has an entry for each part.
    whole = np.repeat(np.arange(len(sizes)), n_parts)  # the unit that it is cut from
    positions = np.arange(len(whole)) - first_parts[whole]
    continues = (positions > 0) & in_tree
    document_starts = unit_offsets[units.documents[whole]]
    head_units = np.where(continues, whole, document_starts + units.heads[whole])
    head_parts = first_parts[head_units] - first_parts[document_starts]
    has_head = continues | (units.heads[whole] >= 0)

    return Units(
        starts=units.starts[whole] + positions * longest,
        heads=np.where(has_head, head_parts, -1),
        relations=np.where(continues, RELATIONS.index("same-unit"), units.relations[whole]),
        counts=np.diff(first_parts[unit_offsets]),
    )

"""What each sentence or clause says when the model is given nothing else."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from docstrata.discourse.relations import RELATIONS
from docstrata.inputs.documents import Documents
from docstrata.inputs.encoding import Runs
from docstrata.stack.stack import Stack


def unit_scores(model: Stack, documents: Documents) -> np.ndarray:
    """[units, labels]"""
    target = model.target
    if not len(documents.encoded.unit_lengths):
        return np.empty((0, len(target.labels)))
    logits = model.logits(_each_unit_alone(documents))
    if target.has_probabilities:
        return target.probabilities(logits)
    return target.explained(logits, np.zeros(len(logits), int))[0][:, None]


def _each_unit_alone(documents: Documents) -> Documents:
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

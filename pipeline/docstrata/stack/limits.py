"""Record what a trained stack needs in order to know when it may be wrong."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from docstrata.members.base import Task
from docstrata.stack.familiarity import FEWEST_DOCUMENTS, MOST_DOCUMENTS, Familiarity
from docstrata.stack.held_out import HeldOut
from docstrata.stack.stack import CASCADED, WHOLE, Stack
from docstrata.system.schemas import TRAIN, VALIDATION

MOST_LOGITS = 2_000_000  # documents times outputs, in a model folder


def record_limits(stack: Stack, task: Task, logits: np.ndarray, in_folds: bool, cascaded: np.ndarray) -> None:
    """`logits` are of the documents that `Parts.folds` holds out, or without `in_folds`, of validation.

    `cascaded` are those that the cascade gives to the same documents.
    """
    parts = task.parts
    documents, cells = np.flatnonzero(parts.rows(TRAIN, VALIDATION)), parts.labels(TRAIN, VALIDATION)
    held = np.flatnonzero(parts.folds() >= 0 if in_folds else parts.folds() == 0)
    kept = slice(None, None, 1 if parts.every_fold else -(-logits.size // MOST_LOGITS))
    places = documents[held := held[kept]]
    stack.held_out = HeldOut(places, [cells[row] for row in held], logits[kept], parts.groups()[places])
    if stack.target.has_probabilities:
        held_out = stack.held_out
        stack.promises = {WHOLE: held_out.promise(stack.target)}
        if stack.description.cascade:
            stack.promises[CASCADED] = replace(held_out, logits=cascaded[kept]).promise(stack.target)

    sampled = slice(None, None, -(-len(documents) // MOST_DOCUMENTS))
    folds, rows = parts.folds(every=True)[sampled], np.zeros(len(parts.rows(TRAIN)), bool)
    if len(folds) >= FEWEST_DOCUMENTS and np.ptp(folds):
        rows[documents[sampled]] = True
        shards = [(each.tokens.select(["words"]), stack.encodings(each)) for each in task.documents(rows)]
        tokens, vectors = zip(*shards, strict=True)
        encodings = None if vectors[0] is None else np.concatenate(vectors)
        stack.familiarity = Familiarity.fit(pa.concat_tables(tokens), encodings, folds)

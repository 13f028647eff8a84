"""A stack before it has members: its description, and the task that they are fitted on."""

import hashlib
from typing import Any

import pyarrow.compute as pc
import torch

from docstrata.config.sections import ModelSettings, Settings
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.discourse.weights import CREDITS
from docstrata.members.base import Task
from docstrata.members.encoder.for_parser import with_encoder
from docstrata.members.encoder.reading import CARD
from docstrata.members.lessons import Teaching
from docstrata.stack.description import Description
from docstrata.stack.stack import Stack
from docstrata.system.schemas import TRAIN, UNLABELLED, VALIDATION
from docstrata.system.storage import read_json, read_selected, read_table
from docstrata.system.version import VERSION
from docstrata.targets import target_of
from docstrata.text.splitter import stored_splitter
from docstrata.text.vocabulary import Vocabulary

# From this much text on, `auto` trusts fastText's vectors enough to freeze them.
TOKENS_TO_FREEZE = 3_000_000


def empty_stack(work: Workspace, device: torch.device) -> tuple[Stack, Task]:
    """Return a stack with no members yet, and what they are to be fitted on."""
    plan = work.read_plan("train")
    parts = Parts(work)
    teaching = Teaching()
    if plan.model.student:
        teaching = Teaching.from_bytes(work.arrays("lessons").read_bytes())
    vocabulary = Vocabulary.load(work.table("vocabulary"), plan.vocab)
    target = target_of(parts)
    target.require(plan.train)
    parser = None if plan.parse.trees == "none" else work.parser_weights(plan.parse)
    source = read_json(work.data / "source.json")
    description = Description(
        labels=list(target.labels),
        target=parts.target,
        target_state=target.state,
        temperature=1.0,
        text_columns=source["text_columns"],
        label_column=source["label_column"],
        ignore=plan.data.ignore,
        tokenize=plan.tokenize,
        trees=plan.parse.trees,
        conversion=plan.parse.conversion,
        vocab=plan.vocab,
        model=_resolved_model(work, plan.model, vocabulary.n_tokens),
        parser_credit=None if parser is None else CREDITS.get(parser),
        provenance=_provenance(work, parts, plan, teaching),
    )
    stack = Stack(description, vocabulary, {}, splitter=stored_splitter(work.data))
    if parser is not None:
        stack.parser_weights = with_encoder(parser).read_bytes()
    if teaching.rests_on_categories:
        parts.hold_out_none()
    return stack, Task(description.model, target, vocabulary, device, work, parts, plan, teaching=teaching)


def _provenance(work: Workspace, parts: Parts, plan: Settings, teaching: Teaching) -> dict[str, Any]:
    """The data's hash is of the words and labels that training reads, however their file was saved."""
    digest = hashlib.sha256(repr(parts.labels(TRAIN, VALIDATION)).encode())
    rows = parts.rows(TRAIN, VALIDATION).copy()
    rows[teaching.rows] = True
    for shard in read_selected(work.table("tokens"), rows, ["words"]):
        for text in pc.binary_join(shard["words"], " ").to_pylist():
            digest.update(f"{text}\n".encode())
    counts = {part: int(parts.rows(part).sum()) for part in (TRAIN, VALIDATION)}
    if len(teaching.rows):
        counts[UNLABELLED] = len(teaching.rows)
    if parts.categories:
        digest.update(repr(parts.categories).encode())
    return {
        "version": VERSION,
        "data": {"name": plan.data.name, **counts, "sha256": digest.hexdigest()},
        "train": work.planned("train")["train"],
    }


def _resolved_model(work: Workspace, model: ModelSettings, n_tokens: int) -> ModelSettings:
    """Resolve `pretrained` and `auto`. Vectors that were not learned from text are only a start."""
    source = read_table(work.table("vectors"), ["word"]).schema.metadata[b"source"].decode()
    pretrained = source in ("fasttext", "file")
    meanings = {
        "pretrained": pretrained,
        "auto": pretrained and (source == "file" or n_tokens >= TOKENS_TO_FREEZE),
    }
    chosen = model.model_dump(include={"standardise_vectors", "freeze_vectors"})
    resolved = {key: meanings.get(value, value) for key, value in chosen.items()}
    card = work.data / "encoder" / CARD
    resolved["encoder"] = read_json(card)["name"] if card.exists() else "none"
    resolved["network"] = bool(model.network)
    resolved["tune_encoder"] = False
    return model.model_copy(update=resolved)

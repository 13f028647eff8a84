"""A stack before it has members: its description, and the task that they are fitted on."""

import hashlib
from typing import Any

import pyarrow.compute as pc
import torch

from docstrata.config.sections import (
    DataSettings,
    ModelSettings,
    ParseSettings,
    TokenizeSettings,
    TrainSettings,
    VocabSettings,
)
from docstrata.config.workspace import Workspace
from docstrata.corpus.parts import Parts
from docstrata.discourse.weights import CREDITS
from docstrata.members.base import Task
from docstrata.members.encoder.for_parser import with_encoder
from docstrata.members.encoder.reading import CARD
from docstrata.stack.description import Description
from docstrata.stack.stack import Stack
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.system.storage import read_json, read_selected, read_table
from docstrata.system.version import VERSION
from docstrata.targets import target_of
from docstrata.text.vocabulary import Vocabulary

# From this much text on, `auto` trusts fastText's vectors enough to freeze them.
TOKENS_TO_FREEZE = 3_000_000


def empty_stack(work: Workspace, device: torch.device) -> tuple[Stack, Task]:
    """A stack with no members yet, and what they are to be fitted on."""
    parts, parse = Parts(work), work.settings("train", ParseSettings)
    vocabulary = Vocabulary.load(work.table("vocabulary"), work.settings("train", VocabSettings))
    target = target_of(parts)
    target.require(work.settings("train", TrainSettings))
    description = describe(work, list(target.labels), _settle(work, vocabulary.n_tokens))
    description.target, description.target_state = parts.target, target.state
    description.provenance = _provenance(work, parts)
    parser = None if parse.trees == "none" else with_encoder(work.parser_weights(parse)).read_bytes()
    task = Task(description.model, target, vocabulary, device, work, parts, work.read_plan("train"))
    return Stack(description, vocabulary, {}, parser), task


def describe(work: Workspace, classes: list[str], model: ModelSettings) -> Description:
    source, parse = read_json(work.data / "source.json"), work.settings("train", ParseSettings)
    return Description(
        labels=classes,
        temperature=1.0,
        text_columns=source["text_columns"],
        label_column=source["label_column"],
        tokenize=work.settings("train", TokenizeSettings),
        trees=parse.trees,
        vocab=work.settings("train", VocabSettings),
        model=model,
        parser_credit=None if parse.trees == "none" else CREDITS.get(work.parser_weights(parse)),
    )


def _provenance(work: Workspace, parts: Parts) -> dict[str, Any]:
    """The data's hash is of the words and labels that training reads, however their file was saved."""
    digest = hashlib.sha256(repr(parts.labels(TRAIN, VALIDATION)).encode())
    for shard in read_selected(work.table("tokens"), parts.rows(TRAIN, VALIDATION), ["words"]):
        for text in pc.binary_join(shard["words"], " ").to_pylist():
            digest.update(f"{text}\n".encode())
    data = {part: int(parts.rows(part).sum()) for part in (TRAIN, VALIDATION)}
    return {
        "version": VERSION,
        "data": {"name": work.settings("train", DataSettings).name, **data, "sha256": digest.hexdigest()},
        "train": work.planned("train")["train"],
    }


def _settle(work: Workspace, n_tokens: int) -> ModelSettings:
    """Resolve `pretrained` and `auto`. Vectors that were not learned from text are only a start."""
    model = work.settings("train", ModelSettings)
    source = read_table(work.table("vectors"), ["word"]).schema.metadata[b"source"].decode()
    pretrained = source in ("fasttext", "file")
    meanings = {
        "pretrained": pretrained,
        "auto": pretrained and (source == "file" or n_tokens >= TOKENS_TO_FREEZE),
    }
    chosen = model.model_dump(include={"standardise_vectors", "freeze_vectors"})
    settled = {key: meanings.get(value, value) for key, value in chosen.items()}
    card = work.data / "encoder" / CARD
    settled["encoder"] = read_json(card)["name"] if card.exists() else "none"
    return model.model_copy(update=settled | {"network": bool(model.network), "tune_encoder": False})

"""Build the networks from the earlier stages' files, and train them."""

import copy
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import numpy as np
import pyarrow.compute as pc
import torch

from docstrata.config.sections import TrainSettings
from docstrata.members.base import Task
from docstrata.members.inputs.documents import Documents
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.characters import one_hot_vectors
from docstrata.members.network.layers.network import Network, standardise, standardising_terms
from docstrata.members.network.layers.transformer import Transformer
from docstrata.members.network.training import ensemble
from docstrata.members.network.training.spilling import spill
from docstrata.system.distributed import process_group
from docstrata.system.errors import UserError
from docstrata.system.runtime import process_rank
from docstrata.system.schemas import TRAIN, UNLABELLED, VALIDATION
from docstrata.system.storage import read_table
from docstrata.text.subwords import Subwords

log = logging.getLogger(__name__)


@contextmanager
def untrained(task: Task) -> Iterator[tuple[list[Network], Subwords | None]]:
    """Within the block, torch's generator follows train.seed, and torchrun's processes are joined."""
    seed = task.work.settings("train", TrainSettings).seed
    with process_group(task.device) as device, torch.random.fork_rng([device] * (device.type == "cuda")):
        torch.manual_seed(seed)
        built = build(task, device)
        if process_rank():  # or all would drop out the same values
            torch.manual_seed(seed + process_rank())
        yield built


def build(task: Task, device: torch.device) -> tuple[list[Network], Subwords | None]:
    settings, table = task.settings, read_table(task.work.table("vectors"))
    vectors = torch.tensor(pc.list_flatten(table["vector"]).to_numpy()).view(len(task.vocabulary), -1)
    if settings.units == "characters":
        vectors = one_hot_vectors()
    subwords = Subwords.from_bytes(task.stored("subwords.safetensors")) if settings.subword_vectors else None
    if settings.standardise_vectors:
        subwords = subwords and subwords.rescaled(*map(torch.Tensor.numpy, standardising_terms(vectors)))
        vectors = standardise(vectors)
    vectors = vectors.to(device)
    transformer = (
        Transformer.from_bytes(task.stored("transformer.safetensors")) if settings.transformer else None
    )
    # What is frozen, the networks share.
    networks = [
        Network(
            settings,
            vectors if settings.freeze_vectors else vectors.clone(),
            len(task.target.labels),
            copy.deepcopy(transformer) if settings.tune_transformer else transformer,
        ).to(device)
        for _ in range(settings.members)
    ]
    return networks, subwords


def train(
    networks: list[Network], inputs: Callable[[Documents], EncodedDocuments], task: Task
) -> tuple[np.ndarray, float, dict[str, Any]]:
    """Their scores of the validation documents, their prior weight, and their history."""
    settings = task.work.settings("train", TrainSettings)
    corpus = _read(inputs, task, settings.self_training > 0)
    result = ensemble.fit_ensemble(networks, corpus, settings, task.on_epoch, task.work.state)
    history = {
        "epochs": list(map(asdict, result.curve.epochs)),
        "best": asdict(result.curve.best),
        "unreadable": int(task.parts.rows(TRAIN).sum()) - len(corpus.train),
    }
    return result.network_logits, corpus.prior_weight, history


def _read(inputs: Callable[[Documents], EncodedDocuments], task: Task, self_trains: bool) -> ensemble.Task:
    used = (TRAIN, VALIDATION, UNLABELLED) if self_trains else (TRAIN, VALIDATION)
    rows, teacher = task.parts.rows(*used), task.teacher if self_trains else None
    is_train, is_validation = task.parts.rows(TRAIN)[rows], task.parts.rows(VALIDATION)[rows]
    scores = np.zeros((len(is_train), len(task.target.labels)), dtype=np.float32)
    readable = np.zeros_like(is_train)
    if teacher:
        scores[is_validation] = teacher.validation_scores

    def shards() -> Iterator[EncodedDocuments]:
        start, reads_roots = 0, task.settings.composer == "root"
        for documents in task.documents(rows):
            shard, own = inputs(documents), slice(start, start := start + len(documents))
            readable[own] = shard.readable()
            if teacher and len(others := np.flatnonzero(~is_train[own] & ~is_validation[own])):
                scores[own][others] = teacher.member.scores(documents.take(others))
            # The other units would be encoded, and then ignored.
            yield shard.roots() if reads_roots and not (shard.sentence_lengths or shard.extras) else shard

    corpus = spill(shards(), task.work.data)
    if not np.any(is_train & readable):
        if task.settings.units == "characters":
            raise UserError("no training document holds a Latin letter; choose a model that reads words")
        raise UserError("no training document holds a word of the vocabulary; lower vocab.min_count")
    if unreadable := int(np.sum(is_train & ~readable)):
        log.warning("training documents skipped for holding only unknown words: %d", unreadable)
    return ensemble.Task(
        corpus,
        task.truth(*used),
        np.flatnonzero(is_train & readable),
        np.flatnonzero(is_validation),
        np.flatnonzero(~is_train & ~is_validation & readable),
        scores if teacher else None,
        task.target,
    )

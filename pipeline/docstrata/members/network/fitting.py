"""Build the networks from the earlier stages' files, and train them."""

import copy
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow.compute as pc
import torch

from docstrata.members.base import Task
from docstrata.members.inputs.documents import Documents
from docstrata.members.inputs.encoding import EncodedDocuments
from docstrata.members.network.layers.characters import one_hot_vectors
from docstrata.members.network.layers.network import Network, standardise, standardising_terms
from docstrata.members.network.layers.transformer import Transformer
from docstrata.members.network.training.ensemble import TrainingData, fit_ensemble
from docstrata.members.network.training.spilling import spill
from docstrata.system.distributed import process_group
from docstrata.system.errors import UserError
from docstrata.system.runtime import process_rank
from docstrata.system.schemas import TRAIN, UNLABELLED, VALIDATION
from docstrata.system.storage import read_table
from docstrata.text.subwords import Subwords

Inputs = Callable[[Documents], EncodedDocuments]

log = logging.getLogger(__name__)


@contextmanager
def untrained(task: Task) -> Iterator[tuple[list[Network], Subwords | None]]:
    """Yield fresh networks, and their subwords if they have any.

    Within the block, torch's generator follows train.seed, and torchrun's processes are joined.
    """
    seed = task.plan.train.seed
    with process_group(task.device) as device:
        gpus = [device] if device.type == "cuda" else []
        with torch.random.fork_rng(gpus):
            torch.manual_seed(seed)
            vectors, subwords = _word_vectors(task)
            networks = _build_networks(task, vectors.to(device))
            if process_rank():  # or all would drop out the same values
                torch.manual_seed(seed + process_rank())
            yield networks, subwords


def _word_vectors(task: Task) -> tuple[torch.Tensor, Subwords | None]:
    """Return the vocabulary's vectors, and the subwords that give other words vectors on the same scale."""
    settings = task.settings
    if settings.units == "characters":
        vectors = one_hot_vectors()
    else:
        values = pc.list_flatten(read_table(task.work.table("vectors"))["vector"]).to_numpy()
        vectors = torch.tensor(values).view(len(task.vocabulary), -1)
    subwords = None
    if settings.subword_vectors:
        subwords = Subwords.from_bytes(task.stored("subwords.safetensors"))
    if settings.standardise_vectors:
        if subwords is not None:
            shift, scale = standardising_terms(vectors)
            subwords = subwords.rescaled(shift.numpy(), scale.numpy())
        vectors = standardise(vectors)
    return vectors, subwords


def _build_networks(task: Task, vectors: torch.Tensor) -> list[Network]:
    """Build the networks on the vectors' device. They share whatever is frozen."""
    settings = task.settings
    transformer = None
    if settings.transformer:
        transformer = Transformer.from_bytes(task.stored("transformer.safetensors"))
    networks = []
    for _ in range(settings.members):
        network = Network(
            settings,
            vectors if settings.freeze_vectors else vectors.clone(),
            len(task.target.labels),
            copy.deepcopy(transformer) if settings.tune_transformer else transformer,
        )
        networks.append(network.to(vectors.device))
    return networks


def train(networks: list[Network], inputs: Inputs, task: Task) -> tuple[np.ndarray, float, dict[str, Any]]:
    """Train the networks, and return their validation logits, their prior weight and their history."""
    settings = task.plan.train
    data = _read_training_data(inputs, task, settings.self_training > 0)
    ensemble = fit_ensemble(networks, data, settings, task.on_epoch, task.work.state)
    history = {
        "epochs": [epoch.figures(task.target.metric) for epoch in ensemble.curve.epochs],
        "best": ensemble.curve.best.figures(task.target.metric),
        "unreadable": int(task.parts.rows(TRAIN).sum()) - len(data.train),
    }
    return ensemble.network_logits, data.prior_weight, history


def _read_training_data(inputs: Inputs, task: Task, self_trains: bool) -> TrainingData:
    parts = [TRAIN, VALIDATION]
    teacher = None
    if self_trains:
        parts.append(UNLABELLED)
        teacher = task.teacher
    rows = task.parts.rows(*parts)
    is_train = task.parts.rows(TRAIN)[rows]
    is_validation = task.parts.rows(VALIDATION)[rows]
    is_unlabelled = ~is_train & ~is_validation
    # These two are filled in as the shards pass by.
    is_readable = np.zeros_like(is_train)
    teacher_scores = np.zeros((len(is_train), len(task.target.labels)), dtype=np.float32)
    if teacher:
        teacher_scores[is_validation] = teacher.validation_scores

    def shards() -> Iterator[EncodedDocuments]:
        start = 0
        for documents in task.documents(rows):
            span = slice(start, start + len(documents))
            start += len(documents)
            shard = inputs(documents)
            is_readable[span] = shard.readable()
            unlabelled = np.flatnonzero(is_unlabelled[span])
            if teacher and len(unlabelled):
                teacher_scores[span][unlabelled] = teacher.member.scores(documents.take(unlabelled))
            if task.settings.composer == "root" and shard.sentence_lengths is None and not shard.extras:
                shard = shard.roots()  # the other units would be encoded, and then ignored
            yield shard

    corpus = spill(shards(), task.work.data)
    _check_readable(is_readable[is_train], task.settings.units)
    return TrainingData(
        corpus=corpus,
        labels=task.truth(*parts),
        train=np.flatnonzero(is_train & is_readable),
        validation=np.flatnonzero(is_validation),
        unlabelled=np.flatnonzero(is_unlabelled & is_readable),
        teacher_scores=teacher_scores if teacher else None,
        target=task.target,
    )


def _check_readable(is_readable: np.ndarray, units: str) -> None:
    """Stop if no training document can be read, and report how many cannot."""
    if not is_readable.any():
        if units == "characters":
            raise UserError("no training document holds a Latin letter; choose a model that reads words")
        raise UserError("no training document holds a word of the vocabulary; lower vocab.min_count")
    n_unreadable = np.count_nonzero(~is_readable)
    if n_unreadable:
        log.warning("training documents skipped for holding only unknown words: %d", n_unreadable)

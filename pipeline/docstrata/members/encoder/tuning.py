"""Fit the encoder's member again, with its transformer fine-tuned on the training documents."""

import logging
from dataclasses import replace

import numpy as np
import torch

from docstrata.corpus.parts import COPY_SET
from docstrata.members.base import Task
from docstrata.members.encoder.export import LastStates, int8_graph, load_encoder
from docstrata.members.encoder.head import Head
from docstrata.members.encoder.head_fitting import Examples, fit_head
from docstrata.members.encoder.reading import GRAPH, Encoder, detokenize
from docstrata.members.encoder.sources import weights_folder
from docstrata.members.encoder.stored import View, frozen_views, joined, name_texts
from docstrata.members.encoder.tuning_limits import tuning_pieces
from docstrata.members.encoder.tuning_loop import tune
from docstrata.system.errors import UserError, describe
from docstrata.system.schemas import INNER_FOLD, TRAIN, VALIDATION

log = logging.getLogger(__name__)


def fit_tuned(frozen: Encoder, task: Task) -> tuple[Encoder, Head, np.ndarray] | None:
    """Fine-tune the transformer, fit its head, and score the validation documents, which it never saw.

    If the device fails or the result cannot be exported, warn and return None.
    """
    local_folder = task.locate(task.plan.model.encoder)
    folder = weights_folder(frozen.card, local_folder)
    module, pieces = load_encoder(folder, frozen.card.name, frozen.card.layers)
    try:
        _fine_tune(module, frozen, task)
        graph = int8_graph(module, pieces, frozen.card.name)
    except (RuntimeError, MemoryError, UserError) as failure:
        log.warning("fine-tuning is given up, and the frozen encoder is kept (%s)", describe(failure))
        return None
    encoder = Encoder(frozen.files | {GRAPH: graph}, frozen.most_pieces)

    # The head is fitted again, on the int8 arithmetic that will predict.
    examples = Examples.of(task.parts, task.target)
    shards = map(encoder.vectors, task.tokens(task.parts.rows(TRAIN, VALIDATION)))
    vectors = joined(shards, (len(examples.truth), encoder.card.width), task.work.data)
    view = View(vectors, encoder.name_vectors(name_texts(task.target.labels, task.parts.categories)))
    only_validation = np.where(examples.folds == 0, 0, -1)
    head, scores, _ = fit_head(view, replace(examples, folds=only_validation))
    return encoder, head, scores


def _fine_tune(module: LastStates, frozen: Encoder, task: Task) -> None:
    settings = task.plan.train
    documents = _training_windows(frozen, task)
    readable = np.flatnonzero([len(windows) for windows in documents])
    truth = task.truth(TRAIN)[readable]

    def losses(logits: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        return task.target.losses(logits, torch.tensor(truth[rows], device=logits.device), settings)

    gpus = [task.device] if task.device.type == "cuda" else []
    with torch.random.fork_rng(gpus):
        torch.manual_seed(settings.seed)
        head, centre = _first_head(task)
        tune(module, head, centre, [documents[row] for row in readable], losses, task.device)


def _training_windows(frozen: Encoder, task: Task) -> list[list[np.ndarray]]:
    """Return the pieces of each window of each training document."""
    reader = Encoder(frozen.files, tuning_pieces(frozen.most_pieces))
    documents = []
    for shard in task.tokens(task.parts.rows(TRAIN)):
        for document in detokenize(shard):
            documents.append([window.pieces for window in reader.windows(document.text)])
    return documents


def _first_head(task: Task) -> tuple[torch.nn.Linear, torch.Tensor]:
    """Fit a linear head on the training documents alone, as a layer and its input's centre."""
    rows = task.parts.rows(TRAIN)
    view = frozen_views(task.work, rows, task.target.labels)["encoder"]
    folds = task.parts.column(INNER_FOLD)[rows]
    strata = np.arange(len(folds))  # strata of one document have no landmarks
    examples = Examples(task.target, task.truth(TRAIN), folds, strata, task.parts.column(COPY_SET)[rows])
    head = fit_head(view, examples).head
    layer = torch.nn.Linear(*head.weights.shape)
    layer.load_state_dict({"weight": torch.tensor(head.weights.T), "bias": torch.tensor(head.biases)})
    return layer, torch.tensor(head.centre).float()

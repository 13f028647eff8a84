"""The encoder member again, with its transformer fine-tuned on the training documents."""

import numpy as np
import torch

from docstrata.config.sections import TrainSettings
from docstrata.corpus.splits import INNER_FOLDS
from docstrata.members.base import Fitted, Task
from docstrata.members.encoder.export import LastStates, int8_graph
from docstrata.members.encoder.head import fit_head
from docstrata.members.encoder.member import EncoderMember, stored_names
from docstrata.members.encoder.pretrained import load_pretrained
from docstrata.members.encoder.reading import GRAPH, Encoder, spelt_out
from docstrata.members.encoder.sources import weights_folder
from docstrata.members.encoder.tuning_limits import tuning_pieces
from docstrata.members.encoder.tuning_loop import tune
from docstrata.members.inputs.blocks import stratified_folds
from docstrata.members.inputs.documents import read_encodings
from docstrata.system.schemas import TRAIN, VALIDATION
from docstrata.system.storage import read_selected


def fit_tuned(frozen: Encoder, task: Task) -> Fitted:
    """The transformer never sees a validation document, so those can judge it."""
    work, train, truth = task.work, task.parts.rows(TRAIN), task.truth(TRAIN)
    settings, folds = work.settings("train", TrainSettings), task.parts.folds()
    source = work.locate(work.planned("train")["model"]["encoder"])
    model, pieces = load_pretrained(weights_folder(frozen.card, source))
    reader = Encoder(frozen.files, tuning_pieces(frozen.most_pieces))
    spellings = (each for shard in read_selected(work.table("tokens"), train) for each in spelt_out(shard))
    documents = [[window.pieces for window in reader.windows(each.text)] for each in spellings]
    readable = np.flatnonzero(list(map(len, documents)))

    def losses(logits: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
        return task.target.losses(logits, torch.tensor(truth[readable[rows]], device=logits.device), settings)

    with torch.random.fork_rng([task.device] * (task.device.type == "cuda")):
        torch.manual_seed(settings.seed)
        states = LastStates(model, frozen.card.layers)
        tune(states, *_first_head(task), [documents[row] for row in readable], losses, task.device)
    graph = int8_graph(states, pieces, frozen.card.name)
    encoder = Encoder(frozen.files | {GRAPH: graph}, frozen.most_pieces)
    # The head is fitted again, on the int8 arithmetic that will predict.
    vectors = map(encoder.vectors, read_selected(work.table("tokens"), task.parts.rows(TRAIN, VALIDATION)))
    names, validation = encoder.name_vectors(task.target.labels), np.where(folds == 0, 0, -1)
    head, scores = fit_head(vectors, task.truth(TRAIN, VALIDATION), validation, names, task.target)
    return Fitted(EncoderMember(encoder, head, is_tuned=True), scores)


def _first_head(task: Task) -> tuple[torch.nn.Linear, torch.Tensor]:
    """The frozen encoder's, from the training documents alone: a layer, and the centre of its input."""
    truth, strata = task.truth(TRAIN), task.target.numbered_strata(task.parts.labels(TRAIN))[0]
    vectors, folds = read_encodings(task.work, task.parts.rows(TRAIN)), stratified_folds(strata, INNER_FOLDS)
    head = fit_head(vectors, truth, folds, stored_names(task), task.target)[0]
    layer = torch.nn.Linear(*head.weights.shape)
    terms = {"weight": head.weights.T, "bias": head.biases}
    layer.load_state_dict({name: torch.tensor(values) for name, values in terms.items()})
    return layer, torch.tensor(head.centre).float()

"""Tune a transformer with a supervised contrastive loss (Khosla et al., 2020) on texts and labels' names."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from docstrata.members.encoder.batched import summed_states, tuning_precision
from docstrata.members.encoder.export import LastStates
from docstrata.members.encoder.tuning_limits import NAMES_IN_BATCH, TEXTS_IN_BATCH

LEARNING_RATE = 2e-4
WARMUP = 0.1  # of the steps
TEMPERATURE = 0.05
MOST_TUNED_WEIGHTS = 29_000_000  # four layers of an encoder of BERT-base's size
# A label brings some of its nearest into the batch, since far ones soon teach nothing.
NEAREST = 5
NEAREST_IN_BATCH = 3
SHORTEST_SHARE = 0.7  # of the longest window that is padded with it, on a CPU


@dataclass(frozen=True)
class Material:
    """This is what one tuning may learn from. A text or a name is one window of pieces."""

    texts: Sequence[np.ndarray]
    has_label: np.ndarray  # [texts, labels]
    names: Sequence[np.ndarray]
    likeness: np.ndarray  # [labels, labels]

    def batches(self, random: np.random.Generator) -> Iterator[tuple[list[np.ndarray], np.ndarray]]:
        """Yield windows and their labels for ever: some like labels' names, and a few texts of each."""
        n_labels = len(self.names)
        examples = [np.flatnonzero(column) for column in self.has_label.T]
        for labels in self._label_sets(random):
            size = TEXTS_IN_BATCH // len(labels)
            drawn = [random.permutation(examples[label])[:size] for label in labels]
            rows = np.unique(np.concatenate(drawn))
            windows = [self.texts[row] for row in rows] + [self.names[label] for label in labels]
            yield windows, np.vstack([self.has_label[rows], np.equal.outer(labels, np.arange(n_labels))])

    def _label_sets(self, random: np.random.Generator) -> Iterator[list[int]]:
        size = min(NAMES_IN_BATCH, len(self.names))
        nearest = np.argsort(-self.likeness)[:, 1 : 1 + NEAREST]
        labels: list[int] = []
        while True:
            for label in random.permutation(len(self.names)):
                neighbours = random.permutation(nearest[label])[:NEAREST_IN_BATCH]
                labels = list(dict.fromkeys([*labels, label, *neighbours]))
                if len(labels) >= size:
                    yield labels[:size]
                    labels = []


def tune(
    module: LastStates,
    material: Material,
    steps: int,
    random: np.random.Generator,
    advance: Callable[[int], None],
) -> None:
    """Train the module's upper layers in place."""
    module.eval()  # dropout would cost a CPU more than it gives in so few steps
    _freeze_lower_layers(module.model)
    parameters = [parameter for parameter in module.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, LEARNING_RATE, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (WARMUP * steps), 1 - step / steps)
    )
    for windows, has_label in islice(material.batches(random), steps):
        vectors = _vectors(module, windows)
        contrastive_loss(vectors, torch.tensor(has_label, device=vectors.device)).backward()
        nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        advance(1)


def contrastive_loss(vectors: Tensor, has_label: Tensor) -> Tensor:
    """Return the mean loss of finding, among the other vectors, those that share a label with each."""
    is_self = torch.eye(len(vectors), dtype=torch.bool, device=vectors.device)
    log_probabilities = (vectors @ vectors.T / TEMPERATURE).masked_fill(is_self, -1e4).log_softmax(1)
    is_match = (has_label.float() @ has_label.float().T > 0) & ~is_self
    return -((log_probabilities * is_match).sum(1) / is_match.sum(1).clamp(min=1)).mean()


def _freeze_lower_layers(model: nn.Module) -> None:
    """This saves a quarter of the time, and the pieces' embeddings do not show which words were read."""
    parameters = list(model.parameters())  # in the order in which a text passes them
    n_weights = 0
    for index in reversed(range(len(parameters))):
        n_weights += parameters[index].numel()
        if index < len(parameters) // 2 or n_weights > MOST_TUNED_WEIGHTS:
            parameters[index].requires_grad_(False)
    # A table of positions may come last, and yet send gradients through every layer.
    for module in model.modules():
        if isinstance(module, nn.Embedding):
            module.requires_grad_(False)


def _vectors(module: LastStates, windows: list[np.ndarray]) -> Tensor:
    """A CPU pays for padding in full, so it reads windows of like length together."""
    device = module.model.device
    share = SHORTEST_SHARE if device.type == "cpu" else 0
    order = np.argsort([-len(window) for window in windows], kind="stable")
    groups: list[list[np.ndarray]] = []
    for index in order:
        if not groups or len(windows[index]) < share * len(groups[-1][0]):
            groups.append([])
        groups[-1].append(windows[index])
    precision = tuning_precision(device)
    # Within one block, the weights are rounded once for all the groups.
    with torch.autocast(device.type, precision, enabled=precision is not None):
        sums = torch.cat([summed_states(module, group, precision) for group in groups])
    return nn.functional.normalize(sums[np.argsort(order)])

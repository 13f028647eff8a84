"""Copy all that a training step changes, so that a trial step can be undone and compared."""

import torch
from torch import Tensor

from docstrata.members.network.training.checkpoints import torch_generator


class Snapshot:
    """This holds the weights, the optimiser's state and the generator's state at one moment."""

    def __init__(self, optimizer: torch.optim.Optimizer, device: torch.device) -> None:
        self.optimizer = optimizer
        self.generator = torch_generator(device)
        self.random_state = self.generator.get_state()
        self.saved = {key: tensor.clone() for key, tensor in _changing(optimizer).items()}

    def restore(self) -> None:
        """Put the saved values back, in place, since a graph holds addresses."""
        self.generator.set_state(self.random_state)
        for key, tensor in _changing(self.optimizer).items():
            tensor.copy_(self.saved[key])

    def changes(self) -> dict[str, Tensor]:
        """Return what has been added since, flat, for the weights and for each kind of optimiser state."""
        parts: dict[str, list[Tensor]] = {}
        for (kind, index), tensor in _changing(self.optimizer).items():
            change = tensor - self.saved[kind, index]
            parts.setdefault(kind, []).append(change.flatten())
        return {kind: torch.cat(tensors) for kind, tensors in parts.items()}


def _changing(optimizer: torch.optim.Optimizer) -> dict[tuple[str, int], Tensor]:
    """Return each tensor that a step changes, by its kind and its parameter's index."""
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    tensors = {}
    for index, parameter in enumerate(parameters):
        tensors["weights", index] = parameter.detach()
        for kind, tensor in optimizer.state.get(parameter, {}).items():
            tensors[kind, index] = tensor.detach()
    return tensors

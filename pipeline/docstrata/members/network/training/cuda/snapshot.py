"""A copy of all that a training step changes, so that a trial step can be undone and compared."""

import torch
from torch import Tensor


class Snapshot:
    def __init__(self, optimizer: torch.optim.Optimizer, device: torch.device) -> None:
        self.optimizer = optimizer
        on_gpu = device.type == "cuda"
        self.generator = torch.cuda.default_generators[device.index] if on_gpu else torch.default_generator
        self.random_state = self.generator.get_state()
        self.saved = {key: tensor.clone() for key, tensor in _changing(optimizer).items()}

    def restore(self) -> None:
        """In place, since a graph holds addresses. To Adam and SGD, zeros are the same as no state yet."""
        self.generator.set_state(self.random_state)
        for key, tensor in _changing(self.optimizer).items():
            if key in self.saved:
                tensor.copy_(self.saved[key])
            else:
                tensor.zero_()

    def changes(self) -> dict[str, Tensor]:
        """What has been added since: one flat tensor for the weights, and one per kind of optimiser state."""
        parts: dict[str, list[Tensor]] = {}
        for (kind, index), tensor in _changing(self.optimizer).items():
            parts.setdefault(kind, []).append((tensor - self.saved.get((kind, index), 0)).flatten())
        return {kind: torch.cat(tensors) for kind, tensors in parts.items()}


def _changing(optimizer: torch.optim.Optimizer) -> dict[tuple[str, int], Tensor]:
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    return {
        (kind, index): tensor.detach()
        for index, parameter in enumerate(parameters)
        for kind, tensor in {"weights": parameter, **optimizer.state.get(parameter, {})}.items()
    }

"""Store an ensemble's networks as one set of named arrays, in which what they share appears once."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from docstrata.config.sections import ModelSettings
from docstrata.members.network.layers.network import Network
from docstrata.members.network.layers.transformer import Transformer
from docstrata.system.memory import moving_to_gpu


def ensemble_weights(networks: Sequence[nn.Module]) -> dict[str, Tensor]:
    """Return the first network's weights by name, and the others' where they differ, as `1.name` and on."""
    first = networks[0].state_dict()
    weights = dict(first)
    for index, network in enumerate(networks[1:], 1):
        for name, tensor in network.state_dict().items():
            if not torch.equal(tensor, first[name]):
                weights[f"{index}.{name}"] = tensor
    return {name: tensor.cpu().clone().contiguous() for name, tensor in weights.items()}


def load_ensemble(
    weights: Mapping[str, Tensor],
    settings: ModelSettings,
    n_labels: int,
    files: Mapping[str, bytes],
    device: torch.device,
) -> list[Network]:
    """Rebuild the networks from `ensemble_weights`. The model's `files` describe any transformer."""
    first = {name: tensor for name, tensor in weights.items() if not name.partition(".")[0].isdecimal()}
    networks = []
    transformer = None
    with torch.random.fork_rng(devices=[]):  # building draws weights; the caller's seed is not ours to spend
        for index in range(settings.members):
            state = {name: weights.get(f"{index}.{name}", tensor) for name, tensor in first.items()}
            # The networks share a frozen transformer.
            if settings.transformer and (transformer is None or settings.tune_transformer):
                transformer = Transformer.from_files(files)
            network = Network(settings, state["vectors"], n_labels, transformer)
            network.load_state_dict(state)
            with moving_to_gpu():
                networks.append(network.to(device).eval())
    return networks

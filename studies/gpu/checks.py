"""The tests that need a GPU. Each takes a device's name, and raises if it fails."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils import parameters_to_vector

from docstrata.benchmark.timing import seeded_network
from docstrata.members.network.layers.network import Network
from docstrata.members.network.training.cuda.choosing import make_stepper
from docstrata.members.network.training.cuda.graphs import GraphStepper
from docstrata.members.network.training.cuda.trial import random_documents
from docstrata.members.network.training.step import Stepper
from docstrata.ragged.backends import choose_backend
from docstrata.ragged.gpu import trials
from docstrata.ragged.gpu.backend import TritonBackend
from docstrata.ragged.reference import ReferenceBackend
from studies.gpu.stored import preset

KERNEL_TOLERANCE = 0.01  # TF32 rounds to about one part in a thousand
NETWORK_TOLERANCE = 0.02
N_WORDS = 300
N_DOCUMENTS = 128
# These fill several buckets, and the last is too large for a graph.
BATCHES = [*np.split(np.arange(N_DOCUMENTS), [8, 16, 48, 56, 64])] * 2
STEADY = {
    "model.dropout": 0.0,
    "model.vector_dropout": 0.0,
    "model.front_dropout": 0.0,
    "train.optimizer": "sgd",
    "train.lr": 0.01,
    "train.token_budget": 5000,
}
CORPUS = random_documents(
    np.random.default_rng(0), N_DOCUMENTS, most_units=12, most_words=30, n_words=N_WORDS
)


def kernels(device: str, hidden: int, lengths: Sequence[int]) -> None:
    """Every kernel gives the outputs and gradients of plain PyTorch in float64, at this width."""
    cases = {
        "the GRU": trials.recurrence_trial(lengths, False, hidden),
        "the LSTM": trials.recurrence_trial(lengths, True, hidden),
        "attention": trials.attention_trial(lengths, 2 * hidden),
        "the centred convolution": trials.convolution_trial(lengths, hidden, 4, 1, False),
        "the causal convolution": trials.convolution_trial(lengths, hidden, 5, 8, True),
        "the plain tree": trials.tree_trial(lengths, 2 * hidden, False, False),
        "the tree with relations and softmax": trials.tree_trial(lengths, 2 * hidden, True, True),
    }
    for name, trial in cases.items():
        _require_small(trial.error(TritonBackend(), torch.device(device)), KERNEL_TOLERANCE, name)


def network(device: str, name: str) -> None:
    """A preset predicts and trains as plain PyTorch does on the CPU, and its graphs as its eager steps do."""
    steady = preset(name, STEADY)
    backend = choose_backend(torch.device(device))
    found = _logits_and_gradients(_build(steady, device), backend)
    expected = _logits_and_gradients(_build(steady, "cpu"), ReferenceBackend())
    _require_close(found, expected, "from plain PyTorch")

    graphed = _train(steady, device, make_stepper)
    _require_close(graphed, _train(steady, device, Stepper), "between graphs and eager steps")

    # With the preset's own dropout and optimiser, each graph must pass the stepper's check.
    if not _train(preset(name), device, make_stepper)["losses"].isfinite().all():
        raise AssertionError("a loss is not finite")


def repeats(device: str, name: str) -> None:
    """Two runs with one seed give the same weights, bit for bit."""
    first, second = (_train(preset(name), device, make_stepper) for _ in range(2))
    if not all(map(torch.equal, first.values(), second.values())):
        raise AssertionError("two runs with one seed differ")


def _build(settings: Any, device: str) -> Network:
    return seeded_network(settings.model, N_WORDS, settings.embed.width).to(device)


def _logits_and_gradients(model: Network, backend: ReferenceBackend) -> dict[str, Tensor]:
    logits = model(CORPUS.batch(np.arange(32)).to(model.vectors.device), backend).logits
    logits.sin().sum().backward()
    gradients = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
    return {"logits": logits, "gradients": parameters_to_vector(gradients)}


def _train(settings: Any, device: str, make: Callable[..., Stepper]) -> dict[str, Tensor]:
    model = _build(settings, device)
    stepper = make(model, choose_backend(model.vectors.device), settings.train)
    before = _weights(model)
    labels = np.arange(N_DOCUMENTS) % 2
    losses = torch.stack(list(stepper.run(CORPUS, labels, np.ones(N_DOCUMENTS, np.float32), BATCHES)))
    has_graphs = isinstance(stepper, GraphStepper) and len(stepper.graphs) > 1
    if make is make_stepper and model.vectors.is_cuda and not has_graphs:
        raise AssertionError("the steps did not run as graphs")
    return {"losses": losses, "updates": _weights(model) - before}


def _weights(model: Network) -> Tensor:
    return parameters_to_vector(model.parameters()).detach()


def _require_close(found: dict[str, Tensor], expected: dict[str, Tensor], comparison: str) -> None:
    for kind, values in expected.items():
        wanted = values.detach().cpu()
        error = (found[kind].detach().cpu() - wanted).norm() / wanted.norm()
        _require_small(float(error), NETWORK_TOLERANCE, f"the {kind}, {comparison},")


def _require_small(error: float, tolerance: float, subject: str) -> None:
    if not error <= tolerance:  # NaN fails too
        raise AssertionError(f"the error in {subject} is {error:.2g}")

import numpy as np
import pytest
import torch

from docstrata.config.resolve import NETWORKS, resolve
from docstrata.members.network.layers.network import Network, standardise
from docstrata.ragged.cpu.backend import CpuBackend
from docstrata.ragged.reference import ReferenceBackend
from tests.corpora import random_documents
from tests.members.network.layers import equations

VARIANTS = [{"model.name": name} for name in NETWORKS] + [
    {"model.name": "hahnn-cnn", "model.kmax": 2},
    {"model.name": "discourse-full", "model.tree_attention": "softmax"},
    {"model.name": "discourse-unlabeled", "model.tree_attention": "softmax"},
]
SHAPES = [[3, 1, 0, 7, 2, 4], [1], [], [2, 35], [5, 2, 2, 1]]
variants = pytest.mark.parametrize(
    "variant", VARIANTS, ids=lambda variant: "-".join(map(str, variant.values()))
)
backends = pytest.mark.parametrize(
    "backend", [ReferenceBackend(), CpuBackend()], ids=lambda backend: backend.name
)


def build(variant):
    torch.manual_seed(0)
    settings = resolve({"model.hidden": 3, "model.filters": 6, "model.freeze_vectors": False, **variant})
    network = Network(settings.model, torch.randn(12, 5), n_labels=3).double()
    with torch.no_grad():
        for (
            name,
            tensor,
        ) in network.state_dict().items():  # identities and zeros would hide a transposed matrix
            if tensor.is_floating_point() and "var" not in name:
                tensor += 0.1 * torch.randn_like(tensor)
    return network.eval()


@variants
def test_outputs_and_gradients_equal_the_papers_equations(variant):
    network, corpus = build(variant), random_documents(SHAPES)
    rows = []
    for index, shape in enumerate(SHAPES):
        alone = corpus.batch(np.array([index]))
        units = [unit.tolist() for unit in alone.words.split(shape)] if shape else []
        rows.append(
            equations.logits(network, units, alone.forest.heads.tolist(), alone.forest.relations.tolist())
        )
    expected, probe = torch.stack(rows), torch.randn(len(SHAPES), 3, dtype=torch.float64)
    gradients = torch.autograd.grad((expected * probe).sum(), network.parameters())
    for backend in (ReferenceBackend(), CpuBackend()):
        actual = network(corpus.batch(np.arange(len(SHAPES))), backend).logits
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(
            torch.autograd.grad((actual * probe).sum(), network.parameters()), gradients
        )


@variants
@backends
def test_batched_equals_one_by_one(variant, backend):
    network, corpus, order = build(variant), random_documents(SHAPES), np.array([4, 2, 0, 3, 1])
    alone = torch.cat([network(corpus.batch(order[[index]]), backend).logits for index in range(len(order))])
    torch.testing.assert_close(network(corpus.batch(order), backend).logits, alone)


@variants
@backends
def test_gradients_reach_every_parameter_in_training(variant, backend):
    network = build(variant).train()
    network(random_documents(SHAPES).batch(np.arange(len(SHAPES))), backend).logits.square().sum().backward()
    assert [
        name for name, weight in network.named_parameters() if not 0 < weight.grad.norm() < torch.inf
    ] == []


def test_each_set_of_softmax_weights_sums_to_one():
    shapes = [[2], [4, 9, 1, 3, 6, 2]]
    output = build({"model.name": "han"})(random_documents(shapes).batch(np.arange(2)), CpuBackend())
    totals = [
        part.sum().item()
        for part in (*output.word_weights.split([2, *shapes[1]]), *output.unit_weights.split([1, 6]))
    ]
    assert totals == pytest.approx([1] * 9)


@pytest.mark.parametrize("key", ["vector_dropout", "front_dropout", "dropout"])
@pytest.mark.parametrize("name", ["hahnn-cnn", "hahnn-tcn"])
def test_each_dropout_acts_in_training_only(name, key):
    off = {"model.name": name, "model.vector_dropout": 0, "model.front_dropout": 0}
    batch = random_documents(SHAPES).batch(np.arange(len(SHAPES)))
    plain, noisy = build(off).train()(batch, CpuBackend()).logits, build(off | {f"model.{key}": 0.5})
    torch.testing.assert_close(noisy(batch, CpuBackend()).logits, plain)
    assert not torch.allclose(noisy.train()(batch, CpuBackend()).logits, plain)


def test_the_depth_weights_fall_to_half_of_the_roots_and_stay_there():
    batch = random_documents([[1] * 6]).batch(np.arange(1))
    batch.forest.heads = torch.tensor([1, 2, 3, 4, 5, -1])
    weights = build({"model.name": "discourse-depth"})(batch, CpuBackend()).unit_weights
    assert (weights / weights[-1]).tolist() == pytest.approx([1 / 2, 1 / 2, 1 / 2, 4 / 6, 5 / 6, 1])


def test_the_tree_presets_start_with_small_unit_vectors():
    """From a zero state, an LSTM's first output is its output gate times what the other gates let in."""
    words = torch.zeros(1, 5, dtype=torch.float64)
    quiet, _ = build({"model.name": "discourse-unlabeled"}).encoder.rnn(words)
    rnn = build({"model.name": "discourse-unlabeled", "model.output_gate_bias": 0}).encoder.rnn
    biases = [rnn.bias_ih_l0 + rnn.bias_hh_l0, rnn.bias_ih_l0_reverse + rnn.bias_hh_l0_reverse]
    gates = torch.cat([bias[9:] for bias in biases])
    torch.testing.assert_close(quiet, rnn(words)[0] * (gates - 2).sigmoid() / gates.sigmoid())


def test_standardised_vectors_are_centred_with_one_spread():
    vectors = standardise(torch.rand(50, 3) * torch.tensor([0.01, 1, 0]) + 4).numpy()
    assert vectors.mean(0) == pytest.approx([0, 0, 0], abs=1e-3)
    assert vectors.std(0) == pytest.approx([0.5, 0.5, 0], abs=1e-3)

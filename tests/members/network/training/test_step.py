"""A training step's levers, each against its textbook form."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch.nn import functional

from docstrata.members.network.training.adversarial import document_norms, worst_noise
from docstrata.members.network.training.loop import fit
from docstrata.members.network.training.step import Stepper
from docstrata.ragged.cpu.backend import CpuBackend
from docstrata.ragged.reference import ReferenceBackend
from docstrata.targets.losses import document_losses
from docstrata.text.vocabulary import UNKNOWN_INDEX
from tests.ragged.gpu.samples import NO_DROPOUT, label_losses, make_corpus, make_network, train

DATA = make_corpus(12, most_units=3, most_words=4)
SGD = NO_DROPOUT | {"train.optimizer": "sgd", "train.lr": 0.5, "train.momentum": 0.0, "train.clip": 0.0}


def test_only_the_relation_matrices_move_at_their_share_of_the_rate():
    def moves(share):
        network, settings = make_network("discourse-full", SGD | {"train.relations_rate": share})
        before = {name: weight.clone() for name, weight in network.state_dict().items()}
        list(Stepper(network, CpuBackend(), settings).run(*DATA, [np.arange(12)]))
        return {name: weight - before[name] for name, weight in network.state_dict().items()}

    expected = moves(1)
    assert expected["composer.relations"].abs().max() > 1e-4
    expected["composer.relations"] /= 4
    torch.testing.assert_close(moves(0.25), expected, atol=2e-7, rtol=0)


def test_document_norms_add_the_rows_in_order():
    torch.manual_seed(0)
    rows, owners = torch.randn(3000, 5), 2 * torch.randint(1, 4, (3000,))  # some documents have no rows
    squares = torch.linalg.vector_norm(rows, dim=1).square()
    assert torch.equal(document_norms(rows, owners, 9), torch.zeros(9).index_add(0, owners, squares).sqrt())


@pytest.mark.parametrize("token_budget", [9, 10_000])
@pytest.mark.parametrize(("preset", "frozen"), [("strata", True), ("strata", False), ("hahnn-cnn", False)])
def test_an_adversarial_step_equals_miyatos(preset, frozen, token_budget):
    chosen = {"train.adversarial": 0.7, "model.freeze_vectors": frozen, "train.token_budget": token_budget}
    chosen["train.pretrained_lr"], chosen["train.adversarial_cap"] = 0.5, 0.1
    (actual, settings), (expected, _) = (make_network(preset, SGD | chosen) for _ in range(2))
    (loss,) = Stepper(actual, CpuBackend(), settings).run(*DATA, [np.arange(12)])

    clean_loss, norms = 0, []
    for document, (label, weight) in enumerate(zip(DATA.labels, DATA.weights / 12, strict=True)):
        batch = DATA.corpus.batch(np.array([document]))

        def cost(vectors, batch=batch, label=label):
            return -expected(batch, ReferenceBackend(), vectors).logits.log_softmax(1)[0, label]

        vectors = expected.vectors[batch.words]
        probe = vectors.detach().requires_grad_()
        slope = torch.autograd.grad(cost(probe), probe)[0] if len(probe) else probe.detach()
        clean = cost(vectors)
        norms.append(min(0.7, 0.1 * probe.detach().norm().item()))
        total = clean + cost(vectors + norms[-1] * slope / slope.norm())
        (float(weight) * total).backward()
        clean_loss += weight * clean.item()
    torch.optim.SGD(expected.parameters(), 0.5).step()
    assert 0.7 in norms and any(0 < norm < 0.7 for norm in norms)
    assert loss.item() == pytest.approx(clean_loss, rel=1e-5)
    torch.testing.assert_close(actual.state_dict(), expected.state_dict(), atol=2e-5, rtol=0)
    assert torch.equal(actual.vectors, make_network(preset)[0].vectors) == frozen


def test_the_noise_has_its_norm_however_well_a_document_is_learned():
    sizes = torch.tensor([1.0, 1e-25, 0.0, 1e4]).repeat_interleave(3)
    direction = torch.randn(12, 5, generator=torch.Generator().manual_seed(0))
    noise = worst_noise(sizes[:, None] * direction, torch.arange(12) // 3, 5, 2.5).view(4, 15)
    expected = 2.5 * functional.normalize(direction.view(4, 15)) * torch.tensor([1, 1, 0, 1])[:, None]
    torch.testing.assert_close(noise, expected)


@pytest.mark.parametrize(
    ("optimizer", "kind", "options"),
    [("adam", torch.optim.Adam, {}), ("sgd", torch.optim.SGD, {"momentum": 0.9})],
)
def test_the_schedule_and_the_vectors_own_rate_equal_torchs(optimizer, kind, options):
    chosen = {"train.optimizer": optimizer, "train.lr": 0.05, "train.pretrained_lr": 0.01}
    chosen |= {"train.schedule": "linear", "train.epochs": 3, "train.batch_size": 4, "train.patience": 9}
    (actual, settings), (expected, _) = (make_network("han", NO_DROPOUT | chosen) for _ in range(2))
    rows, seen = np.arange(1, 11), []

    def remember(_):
        seen.append(torch.nn.utils.parameters_to_vector(actual.parameters()).detach())

    fit(actual, DATA.corpus, DATA.labels, rows, np.array([11]), settings, remember)

    others = [each for each in expected.parameters() if each is not expected.vectors]
    update = kind([{"params": others}, {"params": [expected.vectors], "lr": 0.01}], 0.05, **options)
    schedule, shuffler = torch.optim.lr_scheduler.LinearLR(update, 1, 0, 9), np.random.default_rng(0)
    assert len(seen) == 3
    for weights in seen:
        for documents in np.split(shuffler.permutation(rows), [4, 8]):
            update.zero_grad()
            logits = expected(DATA.corpus.batch(documents), ReferenceBackend()).logits
            functional.cross_entropy(logits, torch.tensor(DATA.labels[documents])).backward()
            update.step()
            schedule.step()
        wanted = torch.nn.utils.parameters_to_vector(expected.parameters())
        torch.testing.assert_close(weights, wanted, atol=5e-4, rtol=0)


@pytest.mark.parametrize("n_labels", [2, 5])
def test_the_ordinal_loss_equals_its_formula(n_labels):
    logits = 3 * torch.randn(n_labels, n_labels, generator=torch.Generator().manual_seed(0)).double()
    expected = []
    for rating, chances in enumerate(logits.softmax(1).tolist()):
        sides = [chances[cut:] if rating >= cut else chances[:cut] for cut in range(1, n_labels)]
        expected.append(-(math.log(chances[rating]) + sum(math.log(sum(side)) for side in sides)) / 2)
    assert document_losses(logits, torch.arange(n_labels), True).tolist() == pytest.approx(expected)


def test_the_ordinal_loss_of_a_sure_mistake_is_finite_and_grows_with_its_distance():
    logits = (500 * torch.eye(4)[1:]).requires_grad_()
    losses = document_losses(logits, torch.zeros(3, dtype=torch.int64), True)
    assert losses.tolist() == pytest.approx([500, 750, 1000], abs=2)
    assert torch.autograd.grad(losses.sum(), logits)[0].isfinite().all()


def test_a_step_minimises_the_ordinal_loss_when_asked():
    network, settings = make_network("han", SGD | {"train.ordinal": True})
    logits = network(DATA.corpus.batch(np.arange(12)), ReferenceBackend()).logits.detach()
    expected = np.mean(document_losses(logits, torch.tensor(DATA.labels), True).numpy() * DATA.weights)
    (loss,) = Stepper(network, CpuBackend(), settings, label_losses(settings)).run(*DATA, [np.arange(12)])
    assert loss.item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("failing", [0, 3])
def test_memory_that_runs_out_for_the_optimisers_state_is_tried_again(monkeypatch, optimizer, failing):
    def run():
        network, settings = make_network("han", NO_DROPOUT | {"train.optimizer": optimizer, "train.lr": 0.1})
        return train(Stepper(network, ReferenceBackend(), settings), DATA, [range(12)] * 2)

    def allocate(tensor, real=torch.zeros_like, **options):
        if isinstance(tensor, torch.nn.Parameter) and next(allocations) == failing:
            raise torch.OutOfMemoryError
        return real(tensor, **options)

    expected = run()
    allocations = itertools.count()
    monkeypatch.setattr(torch, "zeros_like", allocate)
    torch.testing.assert_close(run(), expected, atol=1e-3, rtol=0)
    assert next(allocations) > failing


def test_word_dropout_hides_its_share_of_the_words_in_training_only():
    network, _ = make_network("han", {"model.word_dropout": 0.3})
    batch = make_corpus(100, most_units=8, most_words=12).corpus.batch(np.arange(100))
    whole = network.vectors[batch.words]
    assert torch.equal(network.eval().read(batch).gather(), whole)
    read = network.train().read(batch).gather()
    hidden = (read != whole).any(1)
    assert (read[hidden] == network.vectors[UNKNOWN_INDEX]).all()
    assert hidden[batch.words != UNKNOWN_INDEX].float().mean().item() == pytest.approx(0.3, abs=0.03)

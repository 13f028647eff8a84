import copy

import numpy as np
import pytest
import torch
from torch.nn import functional

from docstrata.config.sections import ModelSettings, TrainSettings
from docstrata.members.network.layers.network import Network
from docstrata.members.network.scoring import predict_logits
from docstrata.members.network.training.loop import fit
from docstrata.members.network.training.schedule import Schedule
from docstrata.ragged.cpu.backend import CpuBackend
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.errors import UserError
from tests.corpora import random_documents

CORPUS = random_documents([[3, 2]] * 80)
LABELS = (np.arange(80) % 4 == 0).astype(np.int64)
TRAIN, VALIDATION = np.arange(65), np.arange(65, 80)


def network(**settings):
    torch.manual_seed(0)
    return Network(ModelSettings(hidden=4, **settings), torch.randn(12, 5), 2)


def trained(model=None, **settings):
    model = model or network()
    return model, fit(model, CORPUS, LABELS, TRAIN, VALIDATION, TrainSettings(**settings))


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@pytest.mark.parametrize("token_budget", [40, 10_000])
def test_an_epoch_equals_a_textbook_loop(optimizer, token_budget):
    """65 documents at batch size 64, with class weights, clipping, and batches run in parts."""
    expected = network()
    settings = {"lr": 0.05, "clip": 0.1, "class_weights": "balanced", "token_budget": token_budget}
    actual, _ = trained(optimizer=optimizer, batch_size=64, epochs=1, **settings)
    weights = expected.parameters()
    update = (
        torch.optim.Adam(weights, 0.05)
        if optimizer == "adam"
        else torch.optim.SGD(weights, 0.05, momentum=0.9)
    )
    for documents in np.split(np.random.default_rng(0).permutation(TRAIN), [64]):
        update.zero_grad()
        logits = expected(CORPUS.batch(documents), ReferenceBackend()).logits
        balanced = torch.tensor([65 / (2 * 48), 65 / (2 * 17)])
        functional.cross_entropy(
            logits, torch.tensor(LABELS[documents]), balanced, reduction="none"
        ).mean().backward()
        torch.nn.utils.clip_grad_norm_(expected.parameters(), 0.1)
        update.step()
    torch.testing.assert_close(actual.state_dict(), expected.state_dict(), atol=2e-4, rtol=0)


@pytest.mark.parametrize("average_epochs", [0, 1])
def test_training_stops_early_and_returns_to_its_best_epoch(average_epochs):
    model, result = trained(epochs=60, patience=3, lr=0.05, batch_size=16, average_epochs=average_epochs)
    assert len(result.epochs) == result.best.epoch + 3 < 60
    assert result.best.validation_score == max(epoch.validation_score for epoch in result.epochs)
    np.testing.assert_array_equal(
        predict_logits(model, CpuBackend(), CORPUS, VALIDATION), result.validation_logits
    )


def test_averaging_gives_the_mean_of_the_steps_and_leaves_training_alone():
    settings = {"batch_size": 65, "lr": 0.05, "patience": 9}
    steps, model = [], network()
    plain = fit(
        model,
        CORPUS,
        LABELS,
        TRAIN,
        VALIDATION,
        TrainSettings(epochs=3, **settings),
        lambda _: steps.append(copy.deepcopy(model.state_dict())),
    )
    _, averaged = trained(epochs=3, average_epochs=5, **settings)
    assert [epoch.train_loss for epoch in averaged.epochs] == [epoch.train_loss for epoch in plain.epochs]
    model.load_state_dict({name: sum(step[name] for step in steps) / 3 for name in steps[0]})
    logits = torch.tensor(predict_logits(model, CpuBackend(), CORPUS, VALIDATION))
    assert averaged.epochs[2].validation_loss == pytest.approx(
        functional.cross_entropy(logits, torch.tensor(LABELS[VALIDATION])).item(), abs=1e-6
    )


@pytest.mark.parametrize("frozen", [True, False])
def test_frozen_vectors_do_not_move(frozen):
    assert (
        torch.equal(trained(network(freeze_vectors=frozen), epochs=1)[0].vectors, network().vectors) == frozen
    )


def test_a_loss_that_is_not_finite_stops_the_run():
    with pytest.raises(UserError, match=r"not finite.*train\.lr"):
        trained(optimizer="sgd", lr=3e38, epochs=3)


def test_choosing_by_loss_takes_the_epoch_that_is_best_once_calibrated():
    labels = (CORPUS.words.reshape(80, 5).sum(1) > 27).astype(np.int64)
    model, losses, truth = network(), [], labels[VALIDATION]
    softened = torch.tensor(np.where(np.eye(2)[truth], 16 / 17, 1 / 17), dtype=torch.float32)

    def calibrated_loss(_):
        logits = torch.tensor(predict_logits(model, CpuBackend(), CORPUS, VALIDATION))
        scaled = logits / torch.logspace(np.log10(0.05), np.log10(20), 2000)[:, None, None]
        best = scaled[(softened * scaled.log_softmax(2)).sum((1, 2)).argmax()]
        losses.append(functional.cross_entropy(best, torch.tensor(truth)).item())

    settings = TrainSettings(choose_by="loss", epochs=8, patience=8, lr=0.05, batch_size=16)
    result = fit(model, CORPUS, labels, TRAIN, VALIDATION, settings, calibrated_loss)
    assert result.best.epoch == np.argmin(losses) + 1
    by_accuracy = max(result.epochs, key=lambda each: (each.validation_score, -each.validation_loss))
    assert result.best != by_accuracy


def test_a_short_epoch_draws_other_documents_each_time(monkeypatch):
    drawn, batch = [], CORPUS.batch
    monkeypatch.setattr(CORPUS, "batch", lambda documents: drawn.append(set(documents)) or batch(documents))
    trained(epochs=2, patience=2, batch_size=8, epoch_steps=3)
    steps = [each for each in drawn if each <= set(TRAIN)]
    first, second = set().union(*steps[:3]), set().union(*steps[3:])
    assert len(steps) == 6 and len(first) == len(second) == 24 and first != second


def test_short_epochs_read_the_corpus_as_often():
    whole, short = (Schedule.of(TrainSettings(epoch_steps=steps), 640_000) for steps in ("all", 100))
    assert short.epochs * 100 * 64 == whole.epochs * 640_000


def test_the_root_model_needs_only_the_roots():
    corpus, model = random_documents([[3, 2, 5], [], [4], [0, 1]]), network(composer="root", units="edus")
    whole, roots = (
        predict_logits(model, CpuBackend(), each, np.arange(4)) for each in (corpus, corpus.roots())
    )
    np.testing.assert_allclose(roots, whole, atol=1e-6)
    assert corpus.roots().document_lengths.tolist() == [1, 0, 1, 1]

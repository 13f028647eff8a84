"""Several networks, and a second round on what they make of unlabelled documents."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import softmax

from docstrata.config.sections import ModelSettings, TrainSettings
from docstrata.members.network.layers.network import Network
from docstrata.members.network.scoring import predict_logits
from docstrata.members.network.training.ensemble import TrainingData, fit_ensemble
from docstrata.ragged.cpu.backend import CpuBackend
from docstrata.ragged.reference import ReferenceBackend
from tests.corpora import random_documents

TRAIN, VALIDATION, UNLABELLED, OTHER = np.split(np.arange(80), [24, 44, 70])
LABELS = np.arange(80) % 2
MARKS = [14, 15, 16, 17]  # a word that only each of the parts holds


def make_task():
    corpus = random_documents([[3, 2]] * 80)
    words = corpus.words.reshape(80, 5)
    words[:, 0], words[:, 4] = 12 + LABELS, np.repeat(MARKS, [24, 20, 26, 10])
    return TrainingData(corpus, LABELS, TRAIN, VALIDATION, UNLABELLED, None)


def make_networks(count):
    torch.manual_seed(0)
    vectors = torch.randn(18, 5)
    return [Network(ModelSettings(hidden=4), vectors.clone(), 2) for _ in range(count)]


def mean_logits(networks, task, documents):
    return sum(predict_logits(each, CpuBackend(), task.corpus, documents) for each in networks) / len(
        networks
    )


def test_members_that_start_alike_part_ways_and_are_scored_by_their_mean():
    task, (first,) = make_task(), make_networks(1)
    networks = [first, copy.deepcopy(first)]
    result = fit_ensemble(networks, task, TrainSettings(epochs=2, lr=0.05))
    assert not torch.allclose(networks[0].output.weight, networks[1].output.weight, atol=1e-3)
    np.testing.assert_allclose(result.network_logits, mean_logits(networks, task, VALIDATION), atol=1e-6)


def test_self_training_adds_the_unlabelled_documents_and_no_others():
    (network,), moved = make_networks(1), {}
    start = network.vectors.detach().clone()

    def note(epoch):
        moved[epoch.epoch] = (network.vectors != start).any(1)[MARKS].tolist()

    result = fit_ensemble([network], make_task(), TrainSettings(epochs=1, self_training=1), note)
    assert moved == {1: [True, False, False, False], 2: [True, False, True, False]}
    assert [epoch.epoch for epoch in result.curve.epochs] == [1, 2]


@pytest.mark.parametrize("fused", [False, True])
def test_the_second_round_weighs_each_guess_by_its_lead(fused):
    """The unlabelled documents' entries in `labels` are wrong, and must not matter."""
    scores = np.random.default_rng(0).normal(np.eye(2)[LABELS]) if fused else None
    task = replace(
        make_task(), labels=np.where(np.arange(80) < 44, LABELS, 1 - LABELS), teacher_scores=scores
    )
    settings, teachers = TrainSettings(epochs=2, lr=0.05, batch_size=80), make_networks(2)
    teacher = fit_ensemble(teachers, task, settings)
    chances = softmax(teacher.logits(mean_logits(teachers, task, UNLABELLED), task, UNLABELLED), axis=1)
    logs = teachers[0](task.corpus.batch(np.r_[TRAIN, UNLABELLED]), ReferenceBackend()).logits.log_softmax(1)
    losses = -logs.detach().numpy()[np.arange(50), np.r_[LABELS[TRAIN], chances.argmax(1)]]
    expected = np.mean(losses * np.r_[np.ones(24), np.abs(chances[:, 1] - chances[:, 0])])

    result = fit_ensemble(make_networks(2), task, settings.model_copy(update={"self_training": 1}))
    assert result.curve.epochs[2].train_loss == pytest.approx(expected, rel=1e-4)


def test_the_better_round_is_kept_with_its_own_weights():
    task, kept = make_task(), set()
    for labels in (LABELS, *(np.random.default_rng(seed).permutation(LABELS) for seed in range(3))):
        own, settings = replace(task, labels=labels), TrainSettings(epochs=1, lr=0.05)
        before = fit_ensemble(make_networks(2), own, settings).validate(own)[1]
        networks = make_networks(2)
        result = fit_ensemble(networks, own, settings.model_copy(update={"self_training": 1}))
        after = result.validate(own)[1]
        assert after <= before and (after < before) == (result.curve.best.epoch == 2)
        np.testing.assert_allclose(result.network_logits, mean_logits(networks, own, VALIDATION), atol=1e-6)
        kept.add(result.curve.best.epoch)
    assert kept == {1, 2}

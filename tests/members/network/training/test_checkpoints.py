import logging

import numpy as np
import pytest
import torch

from docstrata.config.sections import ModelSettings, TrainSettings
from docstrata.members.network.layers.network import Network
from docstrata.members.network.scoring import predict_logits
from docstrata.members.network.training import checkpoints
from docstrata.members.network.training.ensemble import TrainingData, fit_ensemble
from docstrata.members.network.training.step import Stepper
from docstrata.ragged.cpu.backend import CpuBackend
from docstrata.system.errors import UserError
from tests.corpora import random_documents
from tests.damage import little_room

CORPUS, LABELS = random_documents([[3, 2]] * 60), np.arange(60) % 2
TASK = TrainingData(CORPUS, LABELS, np.arange(24), np.arange(24, 44), np.arange(44, 60), None)
SETTINGS = TrainSettings(
    epochs=2, batch_size=8, lr=0.05, schedule="linear", average_epochs=1, skip_easy=True, self_training=1
)


def networks(count=2):
    torch.manual_seed(0)
    return [Network(ModelSettings(hidden=3, dropout=0.3), torch.randn(12, 4), 2) for _ in range(count)]


def train(state, monkeypatch, stop_at=None):
    """The weights, the curve, and the number of steps taken."""
    members, steps, update = networks(), [], Stepper.update

    def counted(stepper):
        if len(steps) == stop_at:
            raise KeyboardInterrupt
        steps.append(update(stepper))

    with monkeypatch.context() as patch:
        patch.setattr(Stepper, "update", counted)
        patch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
        result = fit_ensemble(members, TASK, SETTINGS, state=state)
    return [member.state_dict() for member in members], result.curve.epochs, len(steps)


@pytest.fixture(scope="module")
def unstopped():
    return train(None, pytest.MonkeyPatch())


@pytest.mark.parametrize("stop_at", [2, 3, 5, 8, 14, 18])
def test_a_stopped_fit_redoes_no_step_and_ends_with_the_same_weights(
    stop_at, unstopped, tmp_path, monkeypatch
):
    expected, curve, n_steps = unstopped
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, monkeypatch, stop_at)
    actual, *rest = train(tmp_path, monkeypatch)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    assert rest == [curve, n_steps - stop_at]


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:999] + b"x" + data[1000:]])
def test_a_damaged_checkpoint_is_redone(damage, unstopped, tmp_path, monkeypatch, caplog):
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, monkeypatch, 4)
    (file,) = tmp_path.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    with caplog.at_level(logging.WARNING):
        actual = train(tmp_path, monkeypatch)
    torch.testing.assert_close(actual[0], unstopped[0], rtol=0, atol=0)
    assert actual[2] == unstopped[2] and "damaged" in caplog.text


def test_training_goes_on_when_a_checkpoint_finds_no_room(unstopped, tmp_path, monkeypatch, caplog):
    with little_room():
        actual = train(tmp_path, monkeypatch)
    torch.testing.assert_close(actual[0], unstopped[0], rtol=0, atol=0)
    assert caplog.text.count("cannot keep checkpoints") == 1
    assert not list(tmp_path.iterdir())


def test_training_goes_on_when_the_checkpoints_folder_cannot_be_used(
    unstopped, tmp_path, monkeypatch, caplog
):
    (tmp_path / "state").touch()  # a file in a folder's place stops even root, whom permissions do not
    actual = train(tmp_path / "state", monkeypatch)
    torch.testing.assert_close(actual[0], unstopped[0], rtol=0, atol=0)
    assert caplog.text.count("cannot keep checkpoints") == 1


class SmallDevice(CpuBackend):
    """It stands in for a GPU whose memory holds this many rows, and runs out in the second layer."""

    def __init__(self, rows):
        self.rows = rows

    def attend(self, states, *rest):
        if len(states) > self.rows:
            raise torch.OutOfMemoryError
        return super().attend(states, *rest)


def test_a_batch_that_exhausts_memory_is_split_and_gives_the_same_step():
    results, documents = [], np.arange(20)
    for backend in (CpuBackend(), SmallDevice(17)):
        torch.manual_seed(0)
        network = Network(ModelSettings(hidden=3), torch.randn(12, 4), 2)
        stepper = Stepper(network, backend, TrainSettings(optimizer="sgd", lr=1.0, adversarial=1.0))
        loss = stepper.step(CORPUS, LABELS, np.ones(60, np.float32), documents)
        results.append((loss, network.state_dict(), predict_logits(network, backend, CORPUS, documents)))
    torch.testing.assert_close(*results)
    assert stepper.token_budget <= 17


def test_a_document_that_memory_cannot_hold_is_named():
    with pytest.raises(UserError, match="one document of 5 words"):
        predict_logits(networks(1)[0], SmallDevice(4), CORPUS, np.arange(20))

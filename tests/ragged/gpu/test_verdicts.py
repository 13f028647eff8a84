"""No fault in the kernels or the graphs ends a run. The CPU stands in for the card."""

import logging
import os
import subprocess

import numpy as np
import pytest
import torch

import docstrata
from docstrata.members.network.attribution import NetworkAttribution
from docstrata.members.network.training.cuda import trial
from docstrata.members.network.training.cuda.choosing import make_stepper
from docstrata.members.network.training.step import Stepper
from docstrata.ragged import backends
from docstrata.ragged.gpu import checked, verdicts
from docstrata.ragged.gpu.backend import TritonBackend
from docstrata.ragged.gpu.checked import CheckedBackend
from docstrata.ragged.reference import ReferenceBackend
from docstrata.system.child import Ending, Outcome
from docstrata.system.restarting import GpuLostError
from tests import faults
from tests.corpora import reviews
from tests.programs import python_command
from tests.ragged.gpu import broken
from tests.ragged.gpu.samples import NO_DROPOUT, Rerun, distance, make_corpus, make_network, train
from tests.small_models import TREES

CPU = torch.device("cpu")
DATA = make_corpus(6, most_units=3, most_words=3)
BATCHES = [[1, 2], [3, 4, 5]]


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCSTRATA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(verdicts, "_failures", {})
    return tmp_path / "cache"


class Children:
    """In place of the children, this counts them and gives one outcome."""

    def __init__(self, monkeypatch, outcome):
        self.count = 0
        self.outcome = outcome
        monkeypatch.setattr(verdicts, "call_in_child", self)

    def __call__(self, *_):
        self.count += 1
        return self.outcome


def in_a_new_run(*arguments, code=()):
    verdicts._failures.clear()
    return verdicts.failure_in_child(faults.segfault, CPU, arguments, code)


def trained(backend, make=Stepper):
    network, settings = make_network("han", NO_DROPOUT)
    return train(make(network, backend, settings), DATA, BATCHES)


def test_a_kernel_that_segfaults_costs_one_warning_and_is_not_tried_again(caplog, monkeypatch, cache):
    expected = trained(ReferenceBackend())
    assert all(map(torch.equal, trained(CheckedBackend(broken.Segfaults(), CPU, in_child=True)), expected))
    (warning,) = caplog.messages
    assert "SIGSEGV" in warning and "slower reference path" in warning

    verdicts._failures.clear()
    monkeypatch.setattr(verdicts, "call_in_child", None)
    assert all(map(torch.equal, trained(CheckedBackend(broken.Segfaults(), CPU, in_child=True)), expected))
    (file,) = (cache / "gpu").iterdir()
    assert f"delete {file}" in caplog.messages[1]


def test_the_real_kernels_pass_in_a_child(device, monkeypatch, cache):
    monkeypatch.setattr(checked, "LENGTHS", (3, 0, 1))
    monkeypatch.setattr(checked, "LARGE_LENGTHS", (2, 40))
    backend = CheckedBackend(TritonBackend(), device, in_child=True)
    network, _ = make_network("han", {"model.cell": "none", "model.composer": "mean"}, device)
    network(DATA.corpus.batch(np.arange(3)).to(device), backend)
    assert backend.name == "triton"
    assert [file.read_text().split() for file in (cache / "gpu").iterdir()] == [
        ["{", '"failure":', "null", "}"]
    ]


@pytest.mark.skipif(torch.cuda.is_available(), reason="the capture must fail")
def test_graphs_that_fail_in_a_child_leave_eager_steps(caplog, cache):
    got = trained(broken.LosesTheDevice(sound_calls=99), make_stepper)
    assert all(map(torch.equal, got, trained(ReferenceBackend())))
    (warning,) = caplog.messages
    assert "slower eager steps" in warning and "cuda" in warning.lower().partition("(")[2]
    assert not cache.exists()


@pytest.mark.parametrize(("preset", "overrides"), [("strata", {}), ("hahnn-tcn", {"train.optimizer": "sgd"})])
def test_the_graphs_trial_replays_two_graphs_of_the_same_layers(monkeypatch, preset, overrides):
    monkeypatch.setattr(trial, "failure_in_child", lambda _trial, _device, arguments, _code: arguments)
    network, settings = make_network(preset, overrides)
    arguments = trial.graph_failure(network, settings)
    assert (
        trial.graph_failure(*make_network(preset, overrides | {"train.lr": 0.7, "train.seed": 4}))
        == arguments
    )

    recorded = []
    recorder = Rerun()
    recorder.warm_up = lambda step: recorded.append(step.func.__self__.network) or step()
    trial.replay_steps(*arguments, ReferenceBackend(), recorder, "cpu")
    assert recorder.n_replays == 4
    assert list(map(str, recorded)) == [str(network)] * 2


@pytest.mark.parametrize(
    ("outcome", "is_kept"),
    [
        (Outcome(Ending.RETURNED, None), True),
        (Outcome(Ending.RETURNED, "it differs"), True),
        (Outcome(Ending.HUNG, "no answer"), True),
        (Outcome(Ending.KILLED, "SIGKILL"), False),
        (Outcome(Ending.RAISED, "out of memory"), False),
    ],
)
def test_only_a_lasting_verdict_is_kept(monkeypatch, outcome, is_kept):
    children = Children(monkeypatch, outcome)
    for _ in range(2):
        assert verdicts.failure_in_child(faults.segfault, CPU, []) == outcome.value
    assert children.count == 1
    assert (in_a_new_run() is None) == (outcome.value is None)
    assert children.count == (1 if is_kept else 2)


def test_an_exception_is_a_verdict_only_if_it_loses_the_device(monkeypatch):
    monkeypatch.setattr(torch.cpu, "synchronize", torch.cpu.synchronize)
    with pytest.raises(RuntimeError, match="no compiler"):
        verdicts._run_trial("tests.faults:raise_error", "cpu", [])
    assert "illegal memory access" in verdicts._run_trial("tests.ragged.gpu.broken:illegal_access", "cpu", [])


def test_a_verdict_is_for_one_card_its_versions_its_code_and_its_sizes(monkeypatch, tmp_path):
    children = Children(monkeypatch, Outcome(Ending.RETURNED, None))
    card = {"name": "A100", "capability": (8, 0)}
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda _: card["name"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: card["capability"])
    versions = verdicts.versions.__wrapped__
    monkeypatch.setattr(verdicts, "versions", lambda _: versions(torch.device("cuda:0")))
    monkeypatch.setattr(verdicts, "_code_hash", verdicts._code_hash.__wrapped__)
    sizes = [50]
    changes = [
        lambda: (tmp_path / "kernel.py").write_text("TILE = 64"),
        lambda: (tmp_path / "kernel.py").write_text("TILE = 32"),
        lambda: card.update(name="H100"),
        lambda: monkeypatch.setattr(torch, "__version__", "9"),
        lambda: monkeypatch.setattr("triton.__version__", "9"),
        lambda: monkeypatch.setattr(torch.version, "cuda", "99"),
        lambda: sizes.append(64),
    ]
    for count, change in enumerate(changes, 1):
        change()
        in_a_new_run(*sizes, code=[tmp_path])
        in_a_new_run(*sizes, code=[tmp_path])
        assert children.count == count
    assert any((folder / "resident.py").exists() for folder in verdicts.KERNEL_CODE)


@pytest.mark.parametrize("damage", ["", "[]", "{}", "\x00"])
def test_a_damaged_verdict_is_made_again(monkeypatch, cache, damage):
    children = Children(monkeypatch, Outcome(Ending.RETURNED, None))
    in_a_new_run()
    (file,) = (cache / "gpu").iterdir()
    file.write_text(damage)
    assert in_a_new_run() is None and in_a_new_run() is None
    assert children.count == 2


def test_a_cache_that_cannot_be_written_costs_one_warning(monkeypatch, cache, caplog):
    Children(monkeypatch, Outcome(Ending.RETURNED, None))
    verdicts._warn_once.cache_clear()
    cache.write_text("a file, where root too cannot make a folder")
    assert in_a_new_run(1) is None and in_a_new_run(2) is None
    (warning,) = caplog.messages
    assert "DOCSTRATA_CACHE" in warning


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_a_kernel_that_stops_starting_loses_no_step(direction, caplog):
    got = trained(CheckedBackend(broken.FailsLate(direction), CPU))
    assert all(map(torch.equal, got, trained(ReferenceBackend())))
    (warning,) = caplog.messages
    assert "slower reference path" in warning


def test_nor_an_explanation(caplog):
    network, _ = make_network("han")
    totals = []
    for backend in (CheckedBackend(broken.FailsLate("backward"), CPU), ReferenceBackend()):
        attribution = NetworkAttribution([network], backend, DATA.corpus.batch(np.arange(3)))
        attribution.add(np.ones_like(attribution.faded(0.5)))
        totals.append(attribution.totals[0])
    assert distance(*totals) == 0
    assert "a backward pass raised" in caplog.text


def test_a_fault_that_got_past_the_trials_keeps_later_predictions_off_the_kernels(monkeypatch, caplog):
    def predict():
        backend = CheckedBackend(broken.LosesTheDevice(sound_calls=1), CPU, in_child=True)
        monkeypatch.setattr(backends, "_gpu_backends", {CPU: backend})
        verdicts._failures.clear()
        model = docstrata.load(TREES, cascade=False)
        model.model.members["network"].backend = backend
        return model.predict_proba(texts)

    texts = reviews(3)[0]
    Children(monkeypatch, Outcome(Ending.RETURNED, None))
    with monkeypatch.context() as patch:
        patch.setattr(torch.cpu, "synchronize", torch.cpu.synchronize)
        with pytest.raises(GpuLostError, match=r"illegal memory access.*run this again"):
            predict()
    found = predict()
    assert "in an earlier run" in caplog.records[-1].getMessage()
    assert caplog.records[-1].levelno == logging.WARNING
    monkeypatch.setenv("DOCSTRATA_PATH", "reference")
    np.testing.assert_array_equal(found, docstrata.load(TREES, cascade=False).predict_proba(texts))


def test_another_error_is_not_blamed_on_the_kernels(monkeypatch, cache):
    backend = CheckedBackend(broken.LosesTheDevice(sound_calls=99), CPU)
    monkeypatch.setattr(backends, "_gpu_backends", {CPU: backend})
    trained(backend)
    with pytest.raises(RuntimeError, match="no compiler"), backends.guarding_gpu():
        faults.raise_error()
    with pytest.raises(docstrata.UserError, match="too little free memory"), backends.guarding_gpu():
        raise torch.OutOfMemoryError
    assert not cache.exists()


LOSING_THE_DEVICE = """
import os, torch
from docstrata.cli import main
from docstrata.members.network.training import loop
from docstrata.ragged import backends
from docstrata.ragged.gpu.checked import CheckedBackend
from tests.ragged.gpu.broken import LosesTheDevice

if "DOCSTRATA_PATH" not in os.environ:
    cpu = torch.device("cpu")
    backends._gpu_backends[cpu] = backend = CheckedBackend(LosesTheDevice(sound_calls=10), cpu)
    loop.choose_backend = lambda _: backend
    loop.make_stepper = loop.make_stepper.__globals__["Stepper"]
main()
"""


def test_training_that_loses_the_device_goes_on_from_its_checkpoint(reviews_csv, tmp_path):
    settings = [
        "embed.source=random",
        "embed.width=4",
        "model.hidden=4",
        "train.batch_size=64",
        "train.epochs=3",
    ]
    arguments = ["train", reviews_csv, "--model", "han", "--out", tmp_path / "model"]
    arguments += [f"-S{setting}" for setting in settings]
    command = python_command(LOSING_THE_DEVICE, *arguments)
    done = subprocess.run(command, cwd=faults.ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "starting again on the slower reference path" in done.stderr
    assert "going on from a checkpoint, after 1 epochs" in done.stderr
    assert docstrata.load(tmp_path / "model").predict(["Good."])


ALWAYS_LOSING = """
from docstrata.system.restarting import GpuLostError, restarting_without_kernels
print("started", flush=True)
with restarting_without_kernels():
    raise GpuLostError("a fault")
"""


@pytest.mark.parametrize(
    ("argument", "variables", "n_starts"),
    [
        ("table.csv", {}, 2),
        ("-", {}, 1),
        ("data.path=/dev/stdin", {}, 1),
        ("table.csv", {"WORLD_SIZE": "2"}, 1),
    ],
)
def test_a_command_starts_again_once_at_most_and_only_if_it_can(argument, variables, n_starts):
    command = python_command(ALWAYS_LOSING, argument)
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.stdout.count("started") == n_starts
    assert "DOCSTRATA_PATH=reference" in done.stderr

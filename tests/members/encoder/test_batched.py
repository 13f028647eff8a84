"""The path that a GPU takes. Without one, the same code runs on the CPU."""

import json
import logging
import pickle

import numpy as np
import pytest
import torch

import docstrata
from docstrata.members.encoder import batched, reading
from docstrata.members.encoder.export import export, int8_graph, load_encoder
from docstrata.members.encoder.export_check import SENTENCES
from docstrata.members.encoder.gpu import find_gpu
from docstrata.members.encoder.reading import CARD, GRAPH, Encoder
from docstrata.members.encoder.window_cache import open_window_cache
from tests.corpora import reviews
from tests.members.encoder.tiny_models import tiny_model

TEXTS = [*SENTENCES, "", " ".join(SENTENCES)]
gpu_only = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture(scope="module", params=["mean", "cls"])
def exported(request, tmp_path_factory):
    folder = tiny_model(tmp_path_factory.mktemp("batched") / "model", mode=request.param)
    return folder, export(folder, "tiny", None, None, 1)


@pytest.fixture
def cpu_as_gpu(monkeypatch):
    monkeypatch.setattr(reading, "find_gpu", str)
    monkeypatch.setitem(batched.PIECES_AT_ONCE, "cpu", 100)


def on_device(files, folder, device="cpu"):
    encoder = Encoder(files)
    encoder.run_on(device, folder)
    return encoder


def assert_alike_but_not_equal(found, expected):
    errors = np.linalg.norm(found - expected, axis=1)
    assert 0 < errors.max() < 0.2 * np.linalg.norm(expected[0] - expected[1])


def warnings_in(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


def test_batches_give_the_graphs_vectors_whatever_the_neighbours(exported, cpu_as_gpu):
    folder, files = exported
    encoder = on_device(files, folder)
    vectors = encoder.text_vectors(iter(TEXTS))
    assert encoder.gpu == "cpu" and vectors.dtype == np.float32 and not vectors[-2].any()
    assert_alike_but_not_equal(vectors, Encoder(files).text_vectors(TEXTS))
    np.testing.assert_allclose(vectors, [encoder.text_vectors([text])[0] for text in TEXTS], atol=1e-5)
    assert encoder.text_vectors([]).shape == (0, encoder.card.width)


def test_an_explanation_adds_up_to_the_batched_vector(exported, cpu_as_gpu):
    folder, files = exported
    encoder = on_device(files, folder)
    np.testing.assert_allclose(
        encoder.shares(TEXTS[0]).pieces.sum(0), encoder.text_vectors(TEXTS)[0], atol=1e-5
    )


def test_batched_vectors_never_enter_the_cache_or_a_copy(exported, cpu_as_gpu, tmp_path):
    folder, files = exported
    encoder = on_device(files, folder)
    with open_window_cache(tmp_path, files[GRAPH]) as cache:
        encoder.text_vectors(TEXTS, cache)
        found = pickle.loads(pickle.dumps(encoder)).text_vectors(TEXTS, cache)
    np.testing.assert_array_equal(found, Encoder(files).text_vectors(TEXTS))


def test_a_tuned_graph_is_never_replaced_by_the_weights_that_it_began_with(exported, cpu_as_gpu):
    folder, files = exported
    module, pieces = load_encoder(folder, "tiny", 1)
    module.model.embeddings.word_embeddings.weight.data *= -1
    tuned = files | {GRAPH: int8_graph(module, pieces, "tiny")}
    card = json.loads(files[CARD])
    del card["graph_sha256"]
    for kept in (tuned, tuned | {CARD: json.dumps(card).encode()}):
        encoder = on_device(kept, folder)
        assert encoder.gpu is None
        np.testing.assert_array_equal(encoder.text_vectors(TEXTS), Encoder(tuned).text_vectors(TEXTS))


def out_of_memory(*_):
    raise torch.OutOfMemoryError("CUDA out of memory.")


def overflowing(model, windows, _precision):
    return torch.full((len(windows), model.model.config.hidden_size), torch.inf)


@pytest.mark.parametrize(
    ("failure", "cause"),
    [(out_of_memory, "out of memory"), (overflowing, "overflow"), (None, "local folder")],
)
def test_after_a_failure_the_graph_reads_with_one_warning(
    exported, cpu_as_gpu, monkeypatch, caplog, failure, cause
):
    folder, files = exported
    if failure:
        monkeypatch.setattr(batched, "summed_states", failure)
    encoder = on_device(files, folder if failure else None)
    for _ in range(2):
        np.testing.assert_array_equal(encoder.text_vectors(iter(TEXTS)), Encoder(files).text_vectors(TEXTS))
    [warning] = warnings_in(caplog)
    assert cause in warning and encoder.gpu is None


def test_a_model_trained_on_batches_predicts_and_explains_with_the_graph(exported, monkeypatch):
    folder, _ = exported
    texts, labels = reviews(60)
    read = batched.read_windows
    batches = []
    with monkeypatch.context() as patch:
        patch.setattr(reading, "find_gpu", lambda device: None if device else "cpu")
        patch.setattr(batched, "read_windows", lambda *given: batches.append(given[1]) or read(*given))
        model = docstrata.train(texts, labels, settings={"model.encoder": folder, "model.cascade": False})
    assert sum(map(len, batches)) >= len(texts)
    why = model.explain(texts[0])
    assert why.confidence == pytest.approx(model.predict_proba(texts[:1]).max(), abs=1e-4)
    by_words = sum(word.contribution for word in why.words)
    assert by_words == pytest.approx(sum(why.sources.values()) - why.sources["prior"], abs=1e-3)
    assert why.sources["encoder"] != 0


def test_the_cpu_is_used_when_it_is_asked_for_or_alone(monkeypatch):
    assert find_gpu("cpu") is None and find_gpu(torch.device("cpu")) is None and find_gpu(None) is None
    monkeypatch.delenv("DOCSTRATA_DEVICE")
    assert find_gpu(None) == ("cuda" if torch.cuda.is_available() else None)


def refuse_the_export(*_):
    raise docstrata.UserError("its vectors change too much")


@pytest.mark.parametrize(
    ("setting", "target", "failure"),
    [
        ({"model.tune_encoder": True}, "tuning_loop.summed_states", out_of_memory),
        ({"model.tune_encoder": True}, "tuning.int8_graph", refuse_the_export),
        ({"model.contrastive_steps": 4}, "contrastive_loop.summed_states", out_of_memory),
    ],
)
def test_a_tuning_that_fails_leaves_the_frozen_encoder(
    tiny, encoder, monkeypatch, caplog, setting, target, failure
):
    monkeypatch.setattr(f"docstrata.members.encoder.{target}", failure)
    texts, labels = reviews(60)
    model = docstrata.train(texts, labels, settings={"model.encoder": str(tiny)} | setting)
    graphs = {content for name, content in model.model.files().items() if name.endswith(".onnx")}
    assert graphs == {encoder.files[GRAPH]}
    assert len([warning for warning in warnings_in(caplog) if "tuning is given up" in warning]) == 1
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(texts[:3]), model.predict_proba(texts[:3])
    )


@gpu_only
def test_a_gpu_gives_the_graphs_vectors(exported):
    folder, files = exported
    encoder = on_device(files, folder, "cuda")
    assert_alike_but_not_equal(encoder.text_vectors(TEXTS), Encoder(files).text_vectors(TEXTS))
    assert encoder.gpu == "cuda"

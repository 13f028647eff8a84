"""The parser that reads a pretrained encoder, and the fast one that learns from it."""

import json
import shutil
from itertools import pairwise

import numpy as np
import pytest
import torch
from huggingface_hub import constants

import docstrata
from docstrata.config.workspace import find_parser_weights
from docstrata.discourse.features import DOCUMENT_BREAK
from docstrata.discourse.parser import Parser
from docstrata.discourse.pretrained import WINDOW, Source, TokenEncoder, window_edges
from docstrata.discourse.weights import SHIPPED_WEIGHTS, STRONG_WEIGHTS
from docstrata.discourse.weights_file import WeightsFile
from docstrata.members.encoder.for_parser import encoder_files, with_encoder
from docstrata.system.errors import UserError
from docstrata.text.tokenize import tokenize
from studies.parser import distil, strong, train, unlabelled
from studies.parser.measures import score_given_tokens
from studies.parser.settings import StrongSettings, StudentSettings
from tests.corpora import QUICK, reviews
from tests.discourse.test_study import small_document, small_settings
from tests.small_models import TREES
from tests.tiny_transformer import WIDTH, tiny_transformer

DOCUMENT = small_document()
BY_HEART = {"epochs": 50, "learning_rate": 0.03, "dropout": 0.0, "content_dropout": 0.0}


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(constants, "HF_ASSETS_CACHE", tmp_path_factory.mktemp("assets"))
        yield


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """The first two layers of three."""
    from transformers import BertConfig, BertModel

    folder = tiny_transformer(tmp_path_factory.mktemp("encoder"), ["today", "we", "ate", "and", "left"])
    torch.manual_seed(0)
    BertModel(
        BertConfig.from_pretrained(folder, num_hidden_layers=3, max_position_embeddings=WINDOW + 2)
    ).save_pretrained(folder)
    return Source(str(folder), "1", 2, WIDTH)


@pytest.fixture(scope="module")
def weights(source, tmp_path_factory):
    path = tmp_path_factory.mktemp("strong") / "parser.safetensors"
    settings = small_settings(StrongSettings, encoder=source, **BY_HEART)
    strong.train([DOCUMENT], [DOCUMENT], settings).save(path)
    return path


@pytest.fixture(scope="module")
def teacher(weights):
    return Parser.load(with_encoder(weights))


def test_a_tokens_state_is_the_mean_of_its_pieces_at_the_inner_layer(source):
    from transformers import AutoModel, AutoTokenizer

    pieces = AutoTokenizer.from_pretrained(source.name)(DOCUMENT.words, is_split_into_words=True)
    layers = AutoModel.from_pretrained(source.name)(
        torch.tensor([pieces.input_ids]), output_hidden_states=True
    )
    owners = np.array(pieces.word_ids())
    found = TokenEncoder(source, *encoder_files(source)).states(DOCUMENT.words, DOCUMENT.breaks())

    def error(layer):
        states = layers.hidden_states[layer][0].detach().numpy()
        return np.abs(found - [states[owners == word].mean(0) for word in range(len(found))]).mean()

    assert len(owners) > len(found) + 2
    assert error(2) < 0.05 and min(error(1), error(3)) > 0.2


def test_windows_end_with_sentences_and_stay_in_their_documents():
    words = (["word"] * 49 + ["."]) * 10 + ["word"] * 500
    breaks = np.zeros(len(words), int)
    breaks[[0, 500]] = DOCUMENT_BREAK
    edges = window_edges(words, breaks, np.arange(len(words) + 1))
    assert edges == [0, 150, 300, 450, 500, 500 + WINDOW, 500 + 2 * WINDOW, 1000]
    long_words = window_edges(words, breaks, 8 * np.arange(len(words) + 1))
    assert all(0 < 8 * (end - start) <= WINDOW for start, end in pairwise(long_words))


def test_the_strong_parser_learns_a_document_and_survives_its_file(teacher):
    assert score_given_tokens(teacher, [DOCUMENT])["end_to_end"]["full"] == 100


def test_a_tree_does_not_depend_on_its_batch(teacher):
    texts = [DOCUMENT.text, "", "x" * 5000, "[SEP] \u0301 日本語", "We ate and left. " * 200]
    alone = [next(teacher.trees(tokenize([text]))) for text in texts]
    assert list(teacher.trees(tokenize(texts))) == alone
    assert [bool(tree.edu_starts) for tree in alone] == [True, False, True, True, True]


def test_a_missing_or_damaged_encoder_is_the_users_error(weights):
    with pytest.raises(UserError, match="lacks its encoder"):
        Parser.load(weights)
    whole = WeightsFile.from_bytes(with_encoder(weights).read_bytes(), "whole")
    graph, tokenizer = whole.encoder_files
    for files in [(graph[:100], tokenizer), (graph, b"{}"), (graph,)]:
        with pytest.raises(UserError, match="damaged"):
            Parser.from_bytes(whole._replace(encoder_files=files).to_bytes())


def test_a_file_called_strong_wins_over_the_shipped_one(tmp_path):
    assert find_parser_weights(None, tmp_path) == SHIPPED_WEIGHTS
    assert find_parser_weights("strong", tmp_path) == STRONG_WEIGHTS
    (tmp_path / "strong").touch()
    assert find_parser_weights("strong", tmp_path) == tmp_path / "strong"


def test_the_command_adds_the_encoder(weights, cli, tmp_path):
    (tmp_path / "lunch.txt").write_text(DOCUMENT.text.replace(": ", ":\n\n"))
    edus = json.loads(cli("parse", tmp_path / "lunch.txt", "--weights", weights).out)["edus"]
    assert [edu["text"] for edu in edus] == ["Today ( Monday ) :", "We ate .", "We drank", "and we left ."]


def test_a_model_folder_needs_neither_the_encoders_source_nor_a_cache(weights, source, tmp_path, monkeypatch):
    copy = shutil.copytree(source.name, tmp_path / "encoder")
    stored = WeightsFile.from_bytes(weights.read_bytes(), "stored")
    (tmp_path / "own").write_bytes(stored._replace(source=Source(str(copy), "1", 2, WIDTH)).to_bytes())
    monkeypatch.setattr(constants, "HF_ASSETS_CACHE", tmp_path / "cache")
    texts, labels = reviews(40)
    settings = QUICK | {"model.name": "discourse-full", "parse.weights": str(tmp_path / "own")}
    model = docstrata.train(texts, labels, settings=settings)
    model.save(tmp_path / "model")
    expected = model.predict_proba(texts[:4])

    shutil.rmtree(copy)
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "own").unlink()
    loaded = docstrata.load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(texts[:4]), expected)
    assert Parser.from_bytes(loaded.model.parser_weights).encoder and not (tmp_path / "cache").exists()


def test_a_stored_model_keeps_the_parser_that_it_was_trained_with(parser):
    texts = [" ".join(reviews(4, seed)[0]) for seed in range(3)]
    own = Parser.load(TREES / "parser.safetensors").parse(tokenize(texts))
    assert own != parser.parse(tokenize(texts))
    assert docstrata.load(TREES)._parser.parse(tokenize(texts)) == own


def test_the_student_learns_the_teachers_tree_of_a_text_without_one(teacher):
    text = "We slept . They sang and you read . Nobody came ."
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(unlabelled, "LENGTHS", range(100))
        texts = list(unlabelled.sample([text, text], 100, np.random.default_rng(0)))
    (silver,) = unlabelled.annotate(teacher, texts)
    start = train.train([DOCUMENT], [DOCUMENT], small_settings(epochs=1))
    settings = small_settings(StudentSettings, new_word_documents=1, **BY_HEART)
    student = distil.distil(start, teacher, [DOCUMENT], [silver], [DOCUMENT], settings)

    assert "slept" in student.vocabulary and "slept" not in start.vocabulary and student.encoder is None
    wanted, before, after = (next(each.trees(tokenize([text]))) for each in (teacher, start, student))
    assert before != wanted == silver.tree == after


def test_a_post_keeps_only_its_prose():
    prose = "The mill was sold last week, and the terms\nwere not given to anyone."
    post = f"From: someone\nSubject: mills\n\n> {prose}\n\n{prose}\n\n--\nA signature"
    assert unlabelled.prose(post) == prose.replace("\n", " ")

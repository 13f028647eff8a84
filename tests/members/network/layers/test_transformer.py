import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import safetensors.torch
import torch

from docstrata.config.sections import ModelSettings, VocabSettings
from docstrata.members.encoder.hub import PINNED
from docstrata.members.inputs.encoding import encode as encode_tokens
from docstrata.members.network.extras import transform_units, word_pieces
from docstrata.members.network.layers.transformer import READING_FILE, Transformer
from docstrata.ragged.batch import Segments
from docstrata.system.errors import UserError
from docstrata.text.tokenize import tokenize
from docstrata.text.vocabulary import Vocabulary
from tests.tiny_transformer import POSITIONS, WIDTH, tiny_transformer

transformers = pytest.importorskip("transformers", reason="needs the transformer extra")

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
SENTENCES = [
    "The film was slow .",
    "Good",
    "An unwatchably tedious café scene , though the film was good !",
    "The plot was very thin .",
    "The film was good .",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    words = ["the", "film", "was", "slow", "good", "plot", "very", "thin", "tedious", "scene", "though"]
    return tiny_transformer(tmp_path_factory.mktemp("tiny"), [*words, "unwatch"])


@pytest.fixture
def tiny(folder):
    return Transformer.load(folder)


def encode(transformer, sentences):
    ids = [transformer.pieces.split(sentence.split())[0] for sentence in sentences]
    embedded = transformer.embed(torch.from_numpy(np.concatenate(ids)))
    return transformer(embedded, Segments.of_lengths([len(unit) for unit in ids]))


def assert_equals_plain_transformers(transformer, source):
    model = transformers.AutoModel.from_pretrained(source)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    states = [model(**tokenizer(sentence, return_tensors="pt")).last_hidden_state for sentence in SENTENCES]
    expected = torch.cat([state.mean(1) for state in states])
    torch.testing.assert_close(encode(transformer, SENTENCES), expected, atol=1e-5, rtol=1e-4)


def test_a_folder_equals_plain_transformers(tiny, folder):
    assert_equals_plain_transformers(tiny, folder)


def test_minilm_by_name_equals_plain_transformers():
    try:
        transformer = Transformer.load(MINILM)
    except UserError as error:
        if "cannot download" not in str(error):
            raise
        pytest.skip(f"Hugging Face is unreachable: {error}")
    assert (transformer.width, transformer.window) == (384, 510)
    assert transformer.pieces.reading.revision == PINNED[MINILM]
    assert_equals_plain_transformers(transformer, MINILM)


def test_a_unit_does_not_depend_on_its_neighbours(tiny):
    lengths = np.random.default_rng(0).integers(0, 2 * POSITIONS, 120).tolist()
    embedded = torch.randn(sum(lengths), WIDTH, generator=torch.Generator().manual_seed(0))
    alone = [tiny(unit, Segments.of_lengths([len(unit)])) for unit in embedded.split(lengths)]
    torch.testing.assert_close(tiny(embedded, Segments.of_lengths(lengths)), torch.cat(alone))


def test_little_of_the_work_is_padding(tiny):
    masks = []
    tiny.model.register_forward_pre_hook(
        lambda _, __, inputs: masks.append(inputs["attention_mask"].flatten()), with_kwargs=True
    )
    units = Segments.of_lengths(np.random.default_rng(0).integers(1, 25, 500))
    tiny(torch.zeros(units.n_rows, WIDTH), units)
    assert torch.cat(masks).float().mean() >= 0.9 and len(masks) < 15


def test_an_empty_unit_is_zero(tiny):
    assert encode(tiny, ["", "good", ""]).any(1).tolist() == [False, True, False]
    assert torch.equal(encode(tiny, ["", ""]), torch.zeros(2, WIDTH))
    assert tiny(torch.zeros(0, WIDTH), Segments.of_lengths([])).shape == (0, WIDTH)


def test_a_long_unit_is_the_mean_of_its_windows(tiny):
    windows = ["good " * 21, "slow " * 20, "thin " * 20]
    expected = torch.tensor([[21, 20, 20]]) / 61 @ encode(tiny, windows)
    torch.testing.assert_close(encode(tiny, ["".join(windows)]), expected)


def test_a_full_window_fits_a_model_whose_positions_start_late(tiny):
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    config = transformers.RobertaConfig(vocab_size=200, max_position_embeddings=12, **sizes)
    roberta = Transformer(transformers.RobertaModel(config), tiny.pieces)
    assert roberta.window == 8
    assert encode(roberta, ["good " * length for length in range(7, 12)]).isfinite().all()


def test_gradients_reach_every_parameter_and_only_a_units_own_pieces(tiny):
    encode(tiny, SENTENCES)[:, 0].sum().backward()
    assert [name for name, weight in tiny.named_parameters() if weight.grad is None] == []
    embedded = torch.randn(99, WIDTH, requires_grad=True)
    tiny.requires_grad_(False)(embedded, Segments.of_lengths([24, 70, 5]))[1, 0].backward()
    assert embedded.grad.any(1).tolist() == [False] * 24 + [True] * 70 + [False] * 5


def test_files_and_weights_rebuild_it(tiny, folder):
    files = tiny.files()
    assert all(name.startswith("transformer") and str(folder).encode() not in files[name] for name in files)
    rebuilt = Transformer.from_files(files)
    rebuilt.load_state_dict(safetensors.torch.load(safetensors.torch.save(tiny.state_dict())))
    assert torch.equal(encode(rebuilt, SENTENCES), encode(tiny, SENTENCES))
    assert rebuilt.files() == files


def assert_refused(source, reason):
    with pytest.raises(UserError, match=reason) as refusal:
        Transformer.load(source)
    assert "\n" not in str(refusal.value)


@pytest.fixture
def copied(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "model")


@pytest.mark.parametrize("is_new", [True, False])
def test_running_text_and_the_prefix_are_read_unless_stored_without_them(copied, is_new):
    (copied / "config_sentence_transformers.json").write_text('{"prompts": {"classification": "plot: "}}')
    stored = safetensors.torch.load(Transformer.load(copied).to_bytes())
    if not is_new:
        del stored[READING_FILE]
    transformer = Transformer.from_bytes(safetensors.torch.save(stored))
    tokens = tokenize(["It isn't <b>good</b>. Very slow!", ""])
    corpus = encode_tokens(tokens, None, Vocabulary.build([], VocabSettings()), ModelSettings())
    corpus.extras |= word_pieces(tokens, corpus, transformer.pieces)
    texts = ["plot: It isn't good.", "plot: Very slow!"] if is_new else ["It is n't good .", "Very slow !"]
    model = transformers.AutoModel.from_pretrained(copied)
    tokenizer = transformers.AutoTokenizer.from_pretrained(copied)
    expected = [model(**tokenizer(text, return_tensors="pt")).last_hidden_state.mean(1) for text in texts]
    found = transform_units(corpus, transformer).rows[:2]
    np.testing.assert_allclose(found, torch.cat(expected).detach(), atol=1e-5)


@pytest.mark.parametrize(("pattern", "reason"), [("*", "no config.json"), ("tokenizer*", "no tokenizer")])
def test_a_folder_that_lacks_files_is_refused(copied, pattern, reason):
    for file in copied.glob(pattern):
        file.unlink()
    assert_refused(copied, reason)


def test_partial_damaged_and_pickled_weights_are_refused(copied):
    file = copied / "model.safetensors"
    weights = safetensors.torch.load(file.read_bytes())
    safetensors.torch.save_file({name: weights[name] for name in weights if "query" not in name}, file)
    assert_refused(copied, "weights lack .*query")
    file.write_bytes(b"damaged")
    assert_refused(copied, "cannot use")
    file.unlink()
    torch.save(weights, copied / "pytorch_model.bin")
    assert_refused(copied, "cannot use")


def test_a_folders_own_code_is_not_run(copied):
    (copied / "custom.py").write_text(f"open({str(copied / 'ran')!r}, 'w').close()")
    classes = {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}
    (copied / "config.json").write_text(json.dumps({"model_type": "custom", "auto_map": classes}))
    assert_refused(copied, "custom code")
    assert not (copied / "ran").exists()


class EmptyHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    do_HEAD = do_GET


def test_an_unknown_name_and_an_unreachable_hub_are_told_apart(monkeypatch, tmp_path):
    from huggingface_hub import constants

    with HTTPServer(("127.0.0.1", 0), EmptyHub) as server:
        monkeypatch.setattr(constants, "ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        template = constants.ENDPOINT + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert_refused("nobody/nothing", "neither a folder nor a model")
            assert_refused(tmp_path / "absent", "neither a folder nor a model")
        finally:
            server.shutdown()
    assert_refused("nobody/nothing", "cannot download")

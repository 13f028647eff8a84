"""The int8 graph against transformers itself, and the windows that it reads."""

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from docstrata.members.encoder.hub import PINNED
from docstrata.members.encoder.reading import Encoder, detokenize
from docstrata.members.encoder.sources import ENGLISH, cached_export
from docstrata.text.tokenize import tokenize
from tests.corpora import reviews

LONG = " ".join(reviews(12)[0])


def reference(source, text, **options):
    pieces = AutoTokenizer.from_pretrained(source, **options)(text, return_tensors="pt")
    with torch.no_grad():
        mean = AutoModel.from_pretrained(source, **options)(**pieces).last_hidden_state[0].mean(0)
    return (mean / mean.norm()).numpy()


def test_a_vector_is_the_models_mean_state(encoder, tiny):
    texts = ["The soup was superb.", "We came on Monday, by chance."]
    found, expected = encoder.vectors(tokenize(texts)), np.array([reference(tiny, text) for text in texts])
    assert np.abs(found - expected).max() < 0.1 * np.abs(expected[0] - expected[1]).max()


def test_the_default_encoder_reads_with_its_prefix():
    name, text = ENGLISH, "My parcel hasn't come, and nobody answers."
    real = Encoder.from_folder(cached_export(name))
    assert (real.card.revision, real.card.licence) == (PINNED[name], "MIT")
    tokenizer = AutoTokenizer.from_pretrained(name, revision=PINNED[name])
    assert real.windows(text)[0].pieces.tolist() == tokenizer(f"query: {text}").input_ids
    assert real.vectors(tokenize([text]))[0] @ reference(name, f"query: {text}", revision=PINNED[name]) > 0.97


def test_a_vector_does_not_depend_on_its_neighbours(encoder):
    texts = [LONG, "", "Superb.", "x " * 200]
    together = encoder.vectors(tokenize(texts))
    np.testing.assert_array_equal(together, [encoder.vectors(tokenize([text]))[0] for text in texts])
    assert np.linalg.norm(together, axis=1) == pytest.approx([1, 0, 1, 1])


def read(encoder, text):
    return [piece for window in encoder.windows(text) for piece in window.pieces[1:-1].tolist()]


def test_the_windows_hold_the_whole_text(encoder, tiny):
    pieces = AutoTokenizer.from_pretrained(tiny)(LONG, add_special_tokens=False).input_ids
    assert read(encoder, LONG) == pieces and len(pieces) > 8 * encoder.card.window


@pytest.mark.parametrize("most", [16, 17, 55, 56, 100])
def test_a_limit_keeps_both_ends(encoder, most):
    whole, kept = read(encoder, LONG), read(Encoder(encoder.files, most), LONG)
    assert most - encoder.card.window < len(kept) <= most
    assert kept[:8] == whole[:8] and kept[-8:] == whole[-8:]


def test_markup_goes_and_a_special_piece_stays_text(encoder):
    [spelling] = detokenize(tokenize(["  It's<br /><br />good,\tI think"]))
    assert spelling.text == "It's good, I think" and spelling.ends.tolist() == [2, 4, 9, 10, 12, 18]
    assert encoder.card.closing[0] not in read(encoder, "a [SEP] b")

import random

import pytest

from docstrata.text import language
from docstrata.text.language import Languages, detect
from docstrata.text.language_codes import is_known_language, language_name
from tests.text.samples import SENTENCES

TEXTS = {code: " ".join(sentences) for code, sentences in SENTENCES.items()}


def identify(text):
    return next(iter(detect([text]).counts), None)


def test_each_language_is_told():
    assert {code: identify(text) for code, text in TEXTS.items()} == {code: code for code in TEXTS}


@pytest.mark.parametrize(
    "text",
    ["", "ok", "w17 w3 w88 " * 9, "12.5 13.75 1,200 " * 9, "src/main/a.py os.path.join(x) \ud83d" * 9],
    ids=len,
)
def test_what_is_short_or_no_prose_is_not_told(text):
    assert identify(text) is None
    assert detect([text] * 5) == Languages("en", {})


def test_markup_headers_and_capitals_do_not_mislead():
    headers = "From: Some Body\nSubject: the thing that you asked about\nOrganization: The University\n\n"
    page = "<style>p {font-family: the one that they like}</style><p>"
    assert {identify(text) for text in (headers + TEXTS["de"], page + TEXTS["de"], TEXTS["de"].upper())} == {
        "de"
    }


def test_the_lines_of_a_dialogue_are_not_headers():
    assert identify("Gast: {}\nHotel: {}\nGast: Ja".format(*SENTENCES["de"])) == "de"


@pytest.mark.parametrize(
    ("texts", "code"),
    [
        (["ok", "great product", "too slow", "love it"], "en"),
        (["sehr gut", "schlecht", "tolles Produkt", "nie wieder", "zu teuer"], "de"),
        (["很好", "很差", "太贵了"], "zh"),
    ],
)
def test_short_texts_are_pooled(texts, code):
    assert detect(texts * 20) == Languages(code, {})


def test_made_up_words_are_no_language():
    chance = random.Random(0)
    words = ["".join(chance.choice("bdklmnprst") + chance.choice("aeiou") for _ in "123") for _ in range(900)]
    assert detect([" ".join(chance.sample(words, 40)) for _ in range(100)]).code == "en"


@pytest.mark.parametrize(("n_french", "code"), [(1, "de"), (2, "xx"), (9, "xx")])
def test_a_tenth_in_another_language_is_a_mixture(n_french, code):
    found = detect([TEXTS["fr"]] * n_french + [TEXTS["de"]] * (20 - n_french) + ["42"])
    assert (found.code, list(found.counts.items())) == (code, [("de", 20 - n_french), ("fr", n_french)])


def test_close_relatives_are_one_language():
    danish = "Værelset var meget rent, og personalet var søde. Vi glæder os til at komme igen næste år."
    assert identify(danish) == "da"
    assert detect([danish] * 6 + [TEXTS["nb"]] * 4) == Languages("da", {"da": 10})


def test_every_code_that_can_be_told_is_known_and_named():
    codes = {language._CODE_ALIASES.get(code, code) for code in language._identifier().labels} - {"zxx"}
    assert [
        code for code in codes | {"xx"} if not is_known_language(code) or language_name(code) == code
    ] == []
    assert (language_name("de"), language_name("qq"), is_known_language("qq")) == ("German", "qq", False)

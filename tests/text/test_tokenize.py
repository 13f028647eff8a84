from itertools import pairwise

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from docstrata.system.errors import UserError
from docstrata.text.tokenize import tokenize


def sentences(text, **options):
    [row] = tokenize([text], **options).to_pylist()
    return [" ".join(row["words"][a:b]) for a, b in pairwise([*row["sentence_starts"], len(row["words"])])]


def test_clean_text_is_read_as_spacy_reads_it():
    text = (
        'Dr. Lee didn\'t pay $4.50 (see example.com/a). "Why not?" she asked. It was well-known :) and cheap!'
    )
    pipeline = spacy.blank("en")
    pipeline.add_pipe("sentencizer")
    assert sentences(text) == [" ".join(token.text for token in each) for each in pipeline(text).sents]


@pytest.mark.parametrize("gap", ["<br /><br />", "\n\n", "\r\n\r\n", "\\n\\n", " <BR> <br/>", "</p><p>"])
def test_a_blank_line_in_any_form_ends_a_sentence_and_a_paragraph(gap):
    assert sentences(f"A title{gap}The text.") == ["A title", "The text ."]
    assert tokenize([f"A title{gap}The text."])["paragraph_starts"].to_pylist() == [[0, 2]]


def test_a_wrapped_line_ends_a_sentence_only_when_asked():
    assert sentences("one two\r\nthree. four") == ["one two three .", "four"]
    assert sentences("one two\r\nthree. four", sentence_per_line=True) == ["one two", "three . four"]


@given(
    st.lists(
        st.sampled_from(
            ["a", "It's", ".", " ", "\n", "\t", "<br />", "😀", "!" * 20, "é", "\x00", "\ud83d", "\xa0"]
        ),
        max_size=12,
    )
)
def test_offsets_are_true_and_no_visible_character_is_lost(pieces):
    text = "".join(pieces)
    [row] = tokenize([text]).to_pylist()
    assert [text[start:end] for start, end in zip(row["starts"], row["ends"], strict=True)] == row["words"]
    assert "".join(row["words"]) == "".join(
        piece.strip() for piece in pieces if piece not in ("<br />", "\x00", "\ud83d")
    )
    assert row["sentence_starts"][:1] == row["paragraph_starts"][:1] == [0] * bool(row["words"])


@pytest.mark.parametrize(
    "text", ["!" * 20_000, "a" * 100_000, "=-" * 5000, ("x" * 190 + " ") * 6000], ids=len
)
def test_long_runs_and_texts_are_kept_whole(text):
    assert "".join(tokenize([text])["words"][0].as_py()) == text.replace(" ", "")


def test_another_language():
    assert sentences("房间很干净。服务太慢了。", language="zh") == ["房 间 很 干 净 。", "服 务 太 慢 了 。"]
    with pytest.raises(UserError, match="'qq'"):
        tokenize(["text"], "qq")


def test_sentences_joined_without_a_space_come_apart():
    expected = ["So fun !", "Fresh ! ! !", "See http://example.com/a?b"]
    assert sentences("So fun!Fresh!!!See http://example.com/a?b") == expected

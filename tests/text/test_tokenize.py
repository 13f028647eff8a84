import html
import time
from itertools import pairwise

import pytest
import spacy
from hypothesis import given
from hypothesis import strategies as st

from docstrata.system.errors import UserError
from docstrata.text.cleaning import blank_markup
from docstrata.text.tokenize import tokenize
from tests.text.samples import SENTENCES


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


@pytest.mark.parametrize("language", ["en", "xx"])
def test_each_script_is_split_at_its_own_stops(language):
    for written in SENTENCES.values():
        text = " ".join(written)
        [row] = tokenize([text], language).to_pylist()
        assert [text[start:end] for start, end in zip(row["starts"], row["ends"], strict=True)] == row[
            "words"
        ]
        assert [row["starts"][first] for first in row["sentence_starts"]] == [0, len(written[0]) + 1], text
        assert len(row["words"]) >= 8, text


@pytest.mark.parametrize("language", ["ja", "ko", "th", "vi", "km", "hy", "gu"])
def test_no_language_needs_another_package(language):
    assert len(sentences(" ".join(SENTENCES[language]), language=language)) == 2


def test_offsets_hold_in_a_long_text_without_spaces():
    text = "".join([*SENTENCES["ja"], "  ", *SENTENCES["ko"], "&amp;"]) * 900
    [row] = tokenize([text], "ja").to_pylist()
    spans = zip(row["starts"], row["ends"], strict=True)
    assert [html.unescape(text[start:end]) for start, end in spans] == row["words"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("新しいiPhone15のカメラ。3.5倍!すごい", ["新 し い iPhone15 の カメラ 。", "3.5 倍 !", "す ご い"]),
        ("他来了。“好！”她说。", ["他 来 了 。", "“ 好 ！ ”", "她 说 。"]),
        ("iPad，iPod。Mac", ["iPad ， iPod 。", "Mac"]),
        ("ไม่ดีเลย", ["ไม่ ดี เล ย"]),
        ("Բարեւ ձեզ: Լավ եմ:", ["Բարեւ ձեզ :", "Լավ եմ :"]),
        ('<div class="a>b">A <b>bold</b> <A HREF=x>claim</A></div>Next', ["A bold claim", "Next"]),
        ("<style>p {color: red}</style><!-- hidden -->Seen<ul><li>one<li>two</ul>", ["Seen", "one", "two"]),
        ("I don&#39;t like the caf&eacute;&nbsp;&amp; bar", ["I do n't like the café & bar"]),
        ("&amp;quot;R&amp;D; &lt;b&gt;", ['" R&D ; < b >']),
        (r"Open C:\new folder\notes now", [r"Open C:\new folder\notes now"]),
        (r"See D:\Program Files\nodejs\n\nThen stop", [r"See D:\Program Files\nodejs", "Then stop"]),
        (r"Run src\main\new or \\nas\news", [r"Run src\main\new or \\nas\news"]),
        (r"Plan B:\n\nnone", ["Plan B :", "none"]),
        ("Pros\n- cheap\n- light and\n  small\nThanks", ["Pros", "- cheap", "- light and small", "Thanks"]),
        ("1. Open it\n2. Press go. Wait\n3. Done", ["1 . Open it", "2 . Press go .", "Wait", "3 . Done"]),
        ("Buy\r\n• milk\r\n• eggs\r\nBye", ["Buy", "• milk", "• eggs", "Bye"]),
    ],
)
def test_scripts_markup_paths_and_lists(text, expected):
    assert sentences(text) == expected
    [row] = tokenize([text]).to_pylist()
    spans = zip(row["starts"], row["ends"], strict=True)
    assert [html.unescape(html.unescape(text[start:end])) for start, end in spans] == row["words"]
    assert len(blank_markup(text)) == len(text)


@pytest.mark.parametrize(
    "text",
    [
        "If a < b and a<b and c>d, I <3 List<String>, List<Object> and Pair<A>.",
        "DU PONT <DD> ROSE. Ask <name@example.com>.",
        "AT&T and Q&A; see example.com/?a=1&copy=2 &nosuch; now.",
        "It was cheap\n- or so they said - until May\n12. Then it rose, said\nJ. Smith and\nJ. Doe.",
        "“It’s a naïve café,” he said — twice… “Really.” “Yes.”",
    ],
)
def test_prose_and_what_only_looks_like_markup_are_read_as_by_the_first_rules(text):
    assert tokenize([text]) == tokenize([text], rules=1)


def test_the_first_rules_stay_as_stored_models_know_them():
    text = "<b>Hi</b> &amp; 你好 C:\\new\n- a\n- b"
    assert sentences(text, rules=1) == ["< b > Hi</b > & amp ; 你好 C : ew - a - b"]
    with pytest.raises(UserError, match="upgrade"):
        tokenize([text], rules=3)


def test_markup_alone_leaves_no_letters():
    assert not blank_markup('<p class="x">&nbsp;</p><img src=a.png/>').strip()


@pytest.mark.parametrize("unit", ["<!-- ", "<a b='c' ", "<style> ", "C:\\n ", "\n- a", "\n", "。 "], ids=repr)
def test_hostile_text_takes_linear_time(unit):
    tokenize(["Loaded."])
    start = time.process_time()
    tokenize([unit * (60_000 // len(unit))])
    assert time.process_time() - start < 2

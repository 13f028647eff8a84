import json

import pytest

from docstrata.system.errors import UserError
from tests.corpus.tables.test_columns import kind, story, table


def price(index):
    return f"{index * 37 % 101}.5"


def tags(index):
    return ";".join(tag for place, tag in enumerate("abcdef") if index >> place & 1)


@pytest.mark.parametrize(
    ("yes", "no"),
    [
        ("1", "0"),
        ("1.0", "0.0"),
        ("1.00e+00", "0.00e+00"),
        ("WAHR", "FALSCH"),
        ("TRUE", "false"),
        ("Yes", "no"),
        ("x", ""),
    ],
)
@pytest.mark.parametrize(
    "options", [{}, {"tag_columns": ("Food", "noise")}, {"prefer_tags": ("food", "noise")}]
)
def test_a_column_for_each_tag(opened, caplog, yes, no, options):
    content = f"text,food,noise\nOne,{yes},{no}\nTwo,{yes},{yes}\nThree,{no},{no}\nFour,,\n"
    source = opened(content, **options)
    assert source.labels == ["food", '["food", "noise"]', "[]", None if no else "[]"]
    assert (source.label_column, source.problems) == (None, [])
    assert "'food', 'noise'" in caplog.text


def test_a_tag_cell_of_another_kind_is_an_error_that_names_its_row(read):
    with pytest.raises(UserError, match="line 3: '2' in the column 'b'"):
        read("text,a,b\nOne,1,0\nTwo,0,2\n", tag_columns=("a", "b"))


def test_a_models_tags_exclude_other_flags_and_yield_to_its_column(opened):
    content = "text,a,b,paid,verdict\nOne,1,0,1,v\nTwo,0,1,0,w\n"
    assert opened(content, prefer_tags=("a", "b"), labels="optional").labels == ["a", "b"]
    assert opened(content, prefer_tags=("a", "b"), prefer_label="verdict").labels == ["v", "w"]
    with pytest.raises(UserError, match=r"labels 'c'.*--label"):
        opened(content, prefer_tags=("a", "b", "c"))


def test_a_column_of_lists_is_found(opened):
    rows = [
        {"text": story(index), "themes": each}
        for index, each in enumerate([["a", "b", "a"], ["b"], [], None])
    ]
    assert opened(json.dumps(rows), "a.json").labels == ['["a", "b"]', "b", "[]", None]


@pytest.mark.parametrize(
    ("columns", "chosen", "doubt"),
    [
        ({"themes": tags}, "themes", None),
        ({"Tags": tags}, "Tags", None),
        ({"tags": tags, "category": kind}, "category", None),
        ({"tags": lambda _: "", "verdict": kind}, "verdict", None),
        ({"topics": tags, "source": kind}, "topics", "'source'"),
        ({"score": price}, "score", None),
        ({"id": int, "price": lambda index: '"' + price(index).replace(".", ",") + '"'}, "price", None),
        ({"ticket_id": lambda index: index * 37 % 101, "weight": price}, "weight", "no other column"),
        ({"verdict": kind, "weight": price}, "verdict", None),
        ({"verdict": kind, "annotator": kind, "createdAt": kind}, "verdict", None),
        ({"category_id": kind, "weight": price}, "category_id", None),
        ({"label": lambda index: f"case{index}"}, "label", "values differ"),
        ({"label": lambda _: "todo"}, "label", "only 'todo'"),
        ({"source": lambda _: "web"}, "source", "only 'web'"),
    ],
)
def test_a_doubtful_guess_is_a_problem(opened, columns, chosen, doubt):
    content = table(text=story, **columns)
    source = opened(content)
    assert source.label_column == chosen
    assert [doubt in each and "--label" in each for each in source.problems] == [True] * bool(doubt)
    assert opened(content, label=chosen).problems == []


@pytest.mark.parametrize(
    "columns",
    [
        {"annotator": kind},
        {"Annotator Name": kind},
        {"user_id": kind},
        {"sent": lambda index: f"2024-05-0{index % 3 + 1}"},
        {"verdict": kind, "paid": lambda index: index % 2, "mobile": lambda index: index % 3 // 2},
        {"verdict": kind, "price": price},
    ],
)
def test_bookkeeping_or_a_guess_with_a_rival_must_be_named(opened, columns):
    content = table(text=story, **columns)
    with pytest.raises(UserError, match="--label"):
        opened(content)
    assert opened(content, label=next(iter(columns))).problems == []


def test_labels_that_vary_only_far_down_are_no_problem(opened):
    assert opened(table(1100, text=story, label=lambda index: index // 1050)).problems == []


@pytest.mark.parametrize(
    "columns",
    [
        {"n": lambda index: index * 7 % 30},
        {"n": lambda index: 1_700_000_000 + index * 37 % 101},
        {"n": lambda index: 20240101 + index % 28 + index // 28 * 100},
        {"order_no": price},
        {"lead_time": price},
    ],
)
def test_numbers_that_keep_the_books_are_never_labels(read, columns):
    with pytest.raises(UserError, match="No label column"):
        read(table(text=story, **columns))

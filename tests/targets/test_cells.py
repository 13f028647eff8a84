"""Which target a label column is read as, and what each cell becomes."""

import json
import random
from collections import Counter

import pytest

from docstrata.corpus.tables.numbers import parse_numbers
from docstrata.targets import Number, OneLabel, SeveralLabels
from docstrata.targets.recognition import read_labels
from tests.corpora import scored


def read(cells, asked="auto", texts=(), **options):
    return read_labels(asked, Counter(cells), list(zip(texts, cells, strict=False)), **options)


@pytest.mark.parametrize(
    "both",
    [
        "a#b",
        "a;b",
        "b ; A;",
        "a|b",
        "a, b",
        "a、b",
        "#a #b",
        '["a", "b"]',
        "['a', 'b']",
        "['a' 'b']",
        "('a', 'b')",
        'c("a", "b")',
        "{a,b}",
        "[a, b]",
        "(a, b)",
    ],
)
def test_tags_are_split(both):
    column = read(["a", "a", "b", "c", both])
    assert (column.target, column.counts) == ("labels", {"a": 3, "b": 2, "c": 1})
    assert json.loads(column.cells[both]) == ["a", "b"]
    assert SeveralLabels(["a", "b", "c"]).cells([both, None, "[]"]) == ['["a", "b"]', None, "[]"]


@pytest.mark.parametrize(
    "labels",
    [
        ["C#", "C", "F#", "R&D"],
        ["Food, drink", "Travel", "Health, beauty"],
        ["Home, garden", "Home, kitchen", "Toys"],
        ["[bug]", "[idea]"],
        ["1,5", "2", "2,5", "1", "5"],
    ],
)
def test_a_label_that_merely_holds_a_separator_stays_whole(labels):
    column = read(labels * 20)
    assert (column.target, set(column.counts), column.problems) == ("label", set(labels), [])


def test_tags_may_hold_separators_too():
    assert set(read(["C#", "Go", "C#;Go", "C#;F#", "F#"]).counts) == {"C#", "F#", "Go"}
    assert set(read(["C#", "Go", "C##Go", "Go#C#"]).counts) == {"C#", "Go"}
    cells = ["Food, drink", "Food, drink, Travel", "Travel", "Pets, Travel", "Pets"]
    assert read(cells).counts == {"Food, drink": 2, "Pets": 2, "Travel": 3}
    assert SeveralLabels(["Food, drink", "Pets"]).cells(["Pets, Food, drink"]) == ['["Food, drink", "Pets"]']


@pytest.mark.parametrize(
    ("cells", "target", "flag"),
    [
        (["Yes", "No", "Yes, definitely"], "label", "labels"),
        (["a", "b", "a, b"], "labels", "label"),
        (["a", "b", "[]"], "label", "labels"),
        (list(map(str, range(15))), "label", "number"),
    ],
)
def test_a_doubtful_reading_names_the_flag(cells, target, flag):
    column = read(cells * 20)
    assert column.target == target and f"--target {flag}" in column.problems[0]
    assert read(cells * 20, flag).target == flag


@pytest.mark.parametrize("cells", [["a", "b", "c", "a b", "b c"], ["a_1 b_1", "b_1 c_1", "a_1 c_1"]])
def test_spaces_separate_tags_only_when_several_labels_are_asked_for(cells):
    assert "--target labels" in read(cells * 20).problems[0]
    column = read(cells * 20, "labels")
    assert len(column.counts) == 3
    assert SeveralLabels(list(column.counts)).cells(cells) == [column.cells[cell] for cell in cells]


@pytest.mark.parametrize(
    "labels",
    [
        ["credit card", "credit report", "debit card", "debit report"],
        ["very good", "good", "bad", "very bad"],
    ],
)
def test_labels_of_two_words_are_no_tags(labels):
    assert read(labels * 20).problems == []
    assert set(read(labels * 20, "labels").counts) == set(labels)


def test_a_row_of_zeros_has_no_label_but_an_empty_list_is_not_labelled_yet():
    assert "[]" not in read(["a", "b", "[]"]).cells and OneLabel(["a"]).cells(["[]", "['A']"]) == [None, "a"]
    assert read(["a", "b", "a;b", "[]"]).cells["[]"] == "[]"
    assert read(["a", "b", "[]"], has_tag_columns=True).cells["[]"] == "[]"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["3,5", "-0,25", "4", "1.234,5"], [3.5, -0.25, 4, 1234.5]),
        (["1,234.5", "2,000", "1e-3", "−２"], [1234.5, 2000, 0.001, -2]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["0,125", "1,250"], [0.125, 1.25]),
        (["$12", "85 %", "1 200,5"], [12, 85, 1200.5]),
        (["₹41,18,000", "78.5 EUR", "R$ 12"], [4118000, 78.5, 12]),
        (["nan", "inf", "1e999", "n/a", "1,2,3"], []),
    ],
)
def test_numbers(cells, values):
    parsed = parse_numbers(cells)
    assert list(parsed.values.values()) == values and parsed.doubt is None


def test_a_comma_before_three_digits_is_doubted():
    assert parse_numbers(["1,250", "950"]).values["1,250"] == 1250
    assert parse_numbers(["1,250", "2,125"]).values["1,250"] == 1.25
    assert "'1,250' could be 1.25 or 1250" in read(["1,250", "2,125"], "number").refusal
    assert "'1.247' is read as 1247" in parse_numbers(["1.247", "975"]).doubt
    assert parse_numbers(["$1,419"]).values == {"$1,419": 1419}
    assert parse_numbers(["1.125", "2"]) == ({"1.125": 1.125, "2": 2}, None, False)
    assert Number(centre=2000, margins=[-1, 1]).cells(["4,200"]) == ["4200.0"]


def test_numbered_tags_are_no_decimals():
    cells = [str(row % 8) if row % 3 else f"{row % 7},{row % 5}" for row in range(90)]
    assert read(cells).target == "labels" and "--target number" in read(cells).problems[0]
    assert read([f"{row / 10}".replace(".0", "").replace(".", ",") for row in range(90)]).target == "number"


def test_lists_may_be_pasted_beside_delimited_cells():
    assert read(["a", "b, c", '["a", "c"]', "a, b"]).counts == {"a": 3, "b": 2, "c": 2}
    assert set(read(["Food, drink", '["Food, drink", "Pets"]']).counts) == {"Food, drink", "Pets"}


@pytest.mark.parametrize("spelling", [list, json.dumps])
def test_vectors_of_zeros_and_ones_name_their_places(cli, tmp_path, spelling):
    rows = [
        {"text": f"Text {row}", "labels": spelling([1.0 * (row % 2), 0.0, 1.0 * (row < 3)])}
        for row in range(8)
    ]
    (file := tmp_path / "hot.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert json.loads(cli("inspect", file, "--json").out)["labels"] == {"0": 4, "2": 3}


def test_prices_are_found_and_annotators_scores_get_their_median(cli, tmp_path):
    (file := tmp_path / "prices.csv").write_text(
        "text,price\n" + "".join(f"Item {row},${row}.50\n" for row in range(30))
    )
    assert json.loads(cli("inspect", file, "--json").out)["values"]["max"] == 29.5
    tasks = [
        {
            "id": row,
            "data": {"text": f"Essay {row}"},
            "annotations": [
                {"result": [{"from_name": "score", "value": {"number": 3 * row + gap}}]} for gap in (0, 1, 9)
            ],
        }
        for row in range(30)
    ]
    (file := tmp_path / "export.json").write_text(json.dumps(tasks))
    found = json.loads(cli("inspect", file, "--json").out)
    assert (found["documents"], found["values"]["min"], found["values"]["max"]) == (30, 1, 88)


def test_scores_are_a_number_and_ratings_and_codes_are_classes():
    texts, scores = scored(300)
    assert read([f"{score}".replace(".", ",") for score in scores], texts=texts).target == "number"
    assert read([str(round(score - 990)) for score in scores], texts=texts).target == "number"
    assert read([str(row % 5 + 1) for row in range(300)], texts=texts).target == "label"
    assert read([str(row % 10 / 2) for row in range(300)], texts=texts).target == "label"
    generator = random.Random(0)
    topics = [["".join(generator.choices("abcdefgh", k=6)) for _ in range(8)] for _ in range(40)]
    texts = [
        " ".join(generator.sample(topics[row % 40], 3) + generator.choice(topics)[:2]) for row in range(300)
    ]
    assert read([str(row % 40) for row in range(300)], texts=texts).target == "label"
    assert "classes must repeat" in read(list(map(str, range(300))), texts=texts).refusal


def test_cells_that_are_no_number_are_counted_or_refused():
    numbers = [f"{row}.5" for row in range(50)]
    column = read([*numbers, "n/a", "n/a"])
    assert "n/a" not in column.cells and "are unlabelled: 2" in column.problems[0]
    assert Number().cells(["2,5", "n/a", None]) == ["2.5", None, None]
    assert "not numbers" in read(["a", "b", "1"], "number").refusal
    assert "9999 lies far" in read([*numbers, "9999"]).problems[0]
    assert "nothing to learn" in read(["2", "2.0"], "number").refusal

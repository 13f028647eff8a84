"""Labels that lie in several columns, in a vector, or in several rows. The tables are model-written."""

import json

import pytest

from docstrata.system.errors import UserError

TAGS = [["food", "noise"], ["noise"], ["price", "food", "noise"], ["food"], [], ["noise", "price"]] * 3
PATHS = [("food", "cold"), ("food", "salty"), ("room", "loud"), ("room", "")] * 3


def table(header, rows, separator=","):
    lines = [
        [f"What guest {n} told us", *row, *[""] * (len(header) - len(row))] for n, row in enumerate(rows)
    ]
    return "\n".join(separator.join(cells) for cells in [["text", *header], *lines])


def tag_lists(source):
    return [json.loads(label or "[]") for label in source.labels]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize(
    "header",
    [
        ["Labels", "Labels", "Labels"],
        ["Labels", "Labels.1", "Labels.2"],
        ["label", "label2", "label3"],
        ["Tag 1", "Tag 2", "Tag 3"],
        ["tags[0]", "tags[1]", "tags[2]"],
        ["primary_topic", "secondary_topic", "third_topic"],
        ["Grund 1", "Grund 2", "Grund 3"],
    ],
)
def test_repeated_or_numbered_columns_are_one_list_of_tags(opened, header, separator):
    content = table(header, TAGS, separator)
    guessed = opened(content)
    named = opened(content, tag_columns=tuple(header))
    assert tag_lists(guessed) == tag_lists(named) == TAGS
    assert guessed.labels[4] is None
    assert tag_lists(opened(content, prefer_label=named.label_column, labels="optional")) == TAGS


@pytest.mark.parametrize("placeholder", ["-", "NA", "None"])
def test_a_placeholder_for_a_further_tag_is_no_tag(opened, placeholder):
    rows = [[*tags, placeholder, placeholder][:3] for tags in TAGS if tags]
    assert tag_lists(opened(table(["label", "label2", "label3"], rows))) == list(filter(None, TAGS))


def test_one_name_stands_for_its_repeats_but_not_for_other_columns(opened):
    assert tag_lists(opened(table(["Component/s"] * 3, TAGS), label="Component/s")) == TAGS
    assert tag_lists(opened(table(["tag1", "tag2", "tag3"], TAGS), label="tag")) == TAGS
    assert opened(table(["label", "label2", "label3"], TAGS), label="label").labels[0] == "food"


@pytest.mark.parametrize(
    "rows", [[("a", "a"), ("b", "b"), ("a", "b")], [("a", "7"), ("b", "8")], [("a", "x1"), ("a", "y1")]]
)
def test_a_second_opinion_or_another_question_is_no_tag(opened, rows):
    source = opened(table(["label", "label_2"], rows * 5))
    assert (source.labels[0], source.unused_columns) == ("a", ["label_2"])


def test_a_column_of_classes_wins_over_numbered_tags(opened):
    source = opened(table(["category", "tag1", "tag2", "tag3"], [["meal", *tags] for tags in TAGS]))
    assert source.label_column == "category"


def test_several_annotators_columns_are_refused(opened):
    with pytest.raises(UserError, match="annotators"):
        opened(table(["ann", "bo"], [("a", "a"), ("b", "b"), ("a", "b")]), tag_columns=("ann", "bo"))


@pytest.mark.parametrize("header", [("category", "subcategory"), ("level1", "level2")])
def test_columns_with_values_of_their_own_are_the_levels_of_a_class(opened, header):
    source = opened(table(header, PATHS), tag_columns=header)
    assert source.labels[:4] == ["food > cold", "food > salty", "room > loud", "room"]
    assert opened(table(header, PATHS), prefer_label=source.label_column).labels == source.labels
    with pytest.raises(UserError, match="line 14"):
        opened(table(header, [*PATHS, ("", "cold")]), tag_columns=header)


@pytest.mark.parametrize(
    "vector",
    [
        "[ True False  True]",
        "(1, 0, 1)",
        "[TRUE, FALSE, TRUE]",
        "c(1, 0, 1)",
        "tensor([1., 0., 1.])",
        "array([1, 0, 1], dtype=int8)",
        "[np.True_, np.False_, np.int64(1)]",
        "1 0 1",
        "1,0,1",
    ],
)
def test_a_vector_names_its_labels_by_place(opened, vector):
    assert opened(f'text,label\nFine,"{vector}"\n').labels == ['["0", "2"]']


@pytest.mark.parametrize("with_ids", [False, True])
def test_the_rows_of_one_text_are_one_document_when_several_labels_are_asked_for(cli, tmp_path, with_ids):
    rows = sorted((tag, n) for n, tags in enumerate(TAGS) for tag in tags)
    # With ids, two documents may have the same text.
    lines = [f"{n if with_ids else ''},Guest {n % 17 if with_ids else n} wrote,{tag}" for tag, n in rows]
    file = tmp_path / "a.csv"
    file.write_text("\n".join(["ticket_id,text,label", *lines]))
    report = json.loads(cli("inspect", file, "--json", "--target", "labels").out)
    assert (report["documents"], report["labels"]) == (15, {"food": 9, "noise": 12, "price": 6})
    assert "--target labels" in cli("inspect", file).out


def test_a_file_in_several_folders_is_one_document(opened, tmp_path):
    for path, text in {"food/1.txt": "Cold", "noise/1.txt": "Cold\r\n", "noise/2.txt": "Loud"}.items():
        (tmp_path / path).parent.mkdir(exist_ok=True)
        (tmp_path / path).write_text(text)
    assert tag_lists(opened(tmp_path, target="labels")) == [["food", "noise"], ["noise"]]


def test_copies_beside_cells_of_several_labels_stay_copies(opened):
    assert opened("text,label\nCold,a;b\nCold,a\n", target="labels").labels == ["a;b", "a"]

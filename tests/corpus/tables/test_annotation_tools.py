"""Exports of labelling tools. The texts and their labels are model-written."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from docstrata.system.errors import UserError

BOTH = '["food", "décor"]'


def text(number):
    return f"Our table by the window was number {number}."


def lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


def as_csv(objects):
    out = io.StringIO()
    writer = csv.DictWriter(out, sorted(set().union(*objects)), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for each in objects:
        writer.writerow(
            {key: json.dumps(cell) if type(cell) in (list, dict) else cell for key, cell in each.items()}
        )
    return out.getvalue()


def as_parquet(objects, **features):
    table, out = pa.Table.from_pylist(objects), io.BytesIO()
    pq.write_table(
        table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}), out
    )
    return out.getvalue()


def label_studio(form, control, documents):
    """Each document is a list of annotators' values, where None is a cancelled annotation."""
    tasks, rows = [], []
    for number, values in enumerate(documents):
        result = lambda value: [{"from_name": "verdict", "type": control, "value": {control: value}}]  # noqa: E731
        annotations = [
            {"was_cancelled": value is None, "result": result(value) if value else []} for value in values
        ]
        data = {"story": text(number), "source": ["web", "app"][number % 2]}
        guess = [{"result": result(["guessed"])}]
        tasks.append(
            {"id": number, "project": 3, "data": data, "annotations": annotations, "predictions": guess}
        )
        rows += [] if values else [{"id": number, **data, "annotator": "", "annotation_id": ""}]
        for user, value in enumerate(values):
            row = {
                "id": number,
                **data,
                "annotator": user,
                "annotation_id": len(rows),
                "was_cancelled": value is None,
            }
            if value and control == "choices":
                row["verdict"] = value[0] if len(value) == 1 else {control: value}
            elif value:
                row["verdict"] = [{control: value}]
            rows.append(row)
    return {"json": json.dumps(tasks), "min.json": json.dumps(rows), "csv": as_csv(rows)}[form]


@pytest.mark.parametrize("form", ["json", "min.json", "csv"])
@pytest.mark.parametrize(
    ("control", "first", "second", "expected"),
    [
        ("choices", ["food"], ["décor"], ["food", "décor"]),
        ("choices", ["food", "décor"], ["noise"], [BOTH, "noise"]),
        ("rating", 4, 1, ["4", "1"]),
        ("number", 0.25, 12, ["0.25", "12"]),
        ("taxonomy", [["food", "soup"]], [["noise"]], ["food > soup", "noise"]),
    ],
)
def test_label_studio(opened, texts, form, control, first, second, expected):
    documents = [[first], [first, second], [None], [first, second, second], [], [None, first]]
    content = label_studio(form, control, documents)
    source = opened(content, f"export.{form}")
    assert [(row["row"], row["text"], row["label"]) for row in source.rows] == [
        (1, text(0), expected[0]),
        (4, text(3), expected[1]),
        (5, text(4), None),
        (6, text(5), expected[0]),
    ]
    assert (source.layout, source.label_column, source.problems) == ("Label Studio", "verdict", [])
    assert (source.skipped, source.last_row) == ({"tied annotations": 1, "cancelled annotations": 1}, 6)
    assert texts(content, f"export.{form}") == list(map(text, range(6)))
    assert opened(content, f"export.{form}", label="source", text=("story",)).labels == ["web", "app"] * 3


def test_each_tag_needs_its_own_majority(opened):
    documents = [
        [["food", "décor"], ["food"], ["décor", "noise"]],
        [[], [], ["food"]],
        [["a", "b"], ["c"], ["d"]],
    ]
    source = opened(label_studio("json", "choices", documents), "a.json")
    assert (source.labels, source.skipped) == ([BOTH, "[]"], {"tied annotations": 1})


def test_predictions_and_project_numbers_are_never_labels(read):
    with pytest.raises(UserError, match="No label column"):
        read(label_studio("json", "choices", [[], []]), "a.json")


def test_label_studio_with_two_questions_asks_which(opened):
    results = [{"from_name": name, "value": {"choices": [name.upper()]}} for name in ("mood", "dish")]
    content = json.dumps({"data": {"text": text(1)}, "annotations": [{"result": results}]})
    with pytest.raises(UserError, match=r"--label.*'mood', 'dish'"):
        opened(content, "a.json")
    assert opened(content, "a.json", label="dish").labels == ["DISH"]


def prodigy(*answers):
    return lines(
        {"text": text(number), "_input_hash": 7, "answer": answer, **more} for number, answer, more in answers
    )


def test_prodigy_with_one_label(opened, texts):
    answers = [
        (0, "accept"),
        (1, "reject"),
        (2, "ignore"),
        (3, "accept"),
        (3, "reject"),
        (1, "accept"),
        (1, "reject"),
    ]
    content = prodigy(*((*each, {"label": "FOOD"}) for each in answers))
    source = opened(content, "a.jsonl", prefer_label="label")
    assert (source.layout, source.labels) == ("Prodigy", ["accept", "reject"])
    assert source.skipped == {"ignored tasks": 1, "tied annotations": 1}
    assert texts(content, "a.jsonl") == list(map(text, range(4)))


def test_prodigy_with_several_labels(opened):
    first = [
        (number, answer, {"label": "a"}) for number, answer in enumerate(["accept"] * 2 + ["reject"] * 2)
    ]
    second = [
        (number, answer, {"label": "b"}) for number, answer in enumerate(["accept", "reject", "reject"])
    ]
    source = opened(prodigy(*first, *second), "a.jsonl")
    assert (source.labels, source.skipped) == (['["a", "b"]', "a", "[]"], {"rejected tasks": 1})
    assert "Not every label was asked about for 1 " in source.problems[0]


def test_prodigy_choices(opened):
    answers = [
        ("accept", ["food", "décor"]),
        ("accept", [2]),
        ("accept", []),
        ("reject", ["food"]),
        ("ignore", []),
    ]
    content = prodigy(
        *((number, answer, {"accept": chosen}) for number, (answer, chosen) in enumerate(answers))
    )
    source = opened(content, "a.jsonl")
    assert (source.labels, source.skipped) == ([BOTH, "2", "[]"], {"rejected tasks": 1, "ignored tasks": 1})


def test_a_column_of_accept_and_reject_is_not_prodigy(opened):
    source = opened("text,label,answer\nA paper,x,accept\nAnother,y,reject\n")
    assert (source.layout, source.labels) == (None, ["x", "y"])


def argilla(form, number, responses):
    answers = [{"value": value, "status": status, "user_id": "u"} for value, status in responses]
    if form == "nested":
        return {
            "fields": {"story": text(number)},
            "responses": {"mood": answers},
            "suggestions": {"label": "guess"},
        }
    if form == "feedback":
        return {"story": text(number), "mood": answers, "mood-suggestion": "guess"}
    keys = {"value": "mood.responses", "status": "mood.responses.status", "user_id": "mood.responses.users"}
    flat = {name: [each[key] for each in answers] or None for key, name in keys.items()}
    return {"story": text(number), "status": "completed", "mood.suggestion": "guess", **flat}


@pytest.mark.parametrize(
    ("form", "write"),
    [("nested", json.dumps), ("feedback", as_parquet), ("flat", as_parquet), ("flat", as_csv)],
)
def test_argilla(opened, form, write):
    glad, sad = ("glad", "submitted"), ("sad", "submitted")
    documents = [[glad, sad, glad], [sad, ("glad", "draft")], [glad, sad], [("sad", "discarded")], []]
    source = opened(write([argilla(form, *each) for each in enumerate(documents)]))
    assert (source.layout, source.labels) == ("Argilla", ["glad", "sad", None])
    assert source.skipped == {"tied annotations": 1, "discarded records": 1}


def test_argillas_first_format(opened):
    states = [("glad", "Validated"), (None, "Default"), ("sad", "Discarded")]
    shared = {"text": text(1), "prediction": [{"label": "sad"}], "annotation_agent": "ann"}
    source = opened(
        lines(shared | {"annotation": label, "status": status} for label, status in states), "a.jsonl"
    )
    assert (source.labels, source.skipped) == (["glad", None], {"discarded records": 1})


def test_doccano(opened):
    recent = [{"id": 1, "text": text(1), "label": label, "Comments": []} for label in (["food", "décor"], [])]
    assert opened(lines(recent), "a.jsonl").labels == [BOTH, None]
    given = [{"label": label, "user": user} for user, label in enumerate([5, 6, 5])]
    early = [
        {"id": 1, "text": text(1), "annotations": given[:n], "annotation_approver": None} for n in (3, 2, 0)
    ]
    source = opened(lines(early), "a.jsonl")
    assert (source.layout, source.labels, source.skipped) == ("doccano", ["5", None], {"tied annotations": 1})


@pytest.mark.parametrize("pair", [False, True])
def test_spacy_cats(opened, pair):
    cats = [{"food": 1.0, "décor": 0.0}, {"food": True, "décor": 1}, {"food": 0, "décor": 0}, {}]
    examples = [[text(1), {"cats": each}] if pair else {"text": text(1), "cats": each} for each in cats]
    source = opened(json.dumps(examples), "a.json")
    assert (source.layout, source.labels, source.problems) == ("spaCy", ["food", BOTH, "[]", None], [])


def test_scores_in_cats_must_be_named_and_yield_to_a_label(opened):
    example = {"text": text(1), "cats": {"a": 0.2, "b": 0.8}}
    with pytest.raises(UserError, match=r"model's scores.*--label"):
        opened(lines([example]), "a.jsonl")
    assert opened(lines([example]), "a.jsonl", label="cats").labels == ["b"]
    assert opened(lines([example | {"label": "a"}]), "a.jsonl").labels == ["a"]


CLASSES = {"_type": "ClassLabel", "names": ["food", "décor"]}


def test_hugging_face_classes(opened):
    source = opened(
        as_parquet([{"text": text(1), "label": label} for label in (1, 0, -1, None)], label=CLASSES)
    )
    assert (source.layout, source.labels) == ("Hugging Face", ["décor", "food", None, None])
    assert source.label_numbers == {"food": "0", "décor": "1"}
    with pytest.raises(UserError, match="row 1: 'label' holds 2"):
        opened(as_parquet([{"text": text(1), "label": 2}], label=CLASSES))


@pytest.mark.parametrize("feature", [[CLASSES], {"_type": "List", "feature": CLASSES}])
def test_hugging_face_sequences(opened, feature):
    rows = [{"text": text(1), "labels": labels} for labels in ([0, 1], [1], [], [-1])]
    assert opened(as_parquet(rows, labels=feature)).labels == [BOTH, "décor", "[]", None]

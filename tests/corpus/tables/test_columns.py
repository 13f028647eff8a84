import pytest

from docstrata.system.errors import UserError

STORY = "We stayed for two nights and would gladly come back in room"


def table(n_rows=30, **columns):
    """Each column is a function of the row's index."""
    rows = (",".join(str(value(index)) for value in columns.values()) for index in range(n_rows))
    return "\n".join([",".join(columns), *rows])


def story(index):
    return f"{STORY} {index}"


def kind(index):
    return "ab"[index % 2]


def test_names_win_over_content_and_the_choice_is_reported(pairs, caplog):
    content = table(notes=story, ReviewText=lambda _: "Nice stay", source=kind, Stars=lambda index: index % 5)
    assert pairs(content)[1] == ("Nice stay", "1")
    assert "Text: 'ReviewText'. Labels: 'Stars'." in caplog.text
    assert "Text that is not used: 'notes'" in caplog.text


def test_content_decides_when_one_choice_is_sensible(pairs):
    content = table(
        n=int,
        document=lambda index: f"scan{index}.pdf",
        guest=lambda index: f"Ann Lee{index}",
        answer=story,
        verdict=kind,
        lang=lambda _: "en",
        use=lambda index: "test" if index % 5 else "train",
    )
    assert pairs(content)[1] == (story(1), "b")


def test_text_without_spaces_is_found_by_content(pairs):
    content = table(编号=int, 评论=lambda index: f"房间很干净服务太慢了{index}", 类别=lambda _: "好评")
    assert pairs(content)[0] == ("房间很干净服务太慢了0", "好评")


@pytest.mark.parametrize(
    ("columns", "option"),
    [
        ({"question": story, "answer": story, "label": kind}, "--text"),
        ({"n": int, "label": kind}, "--text"),
        ({"text": story, "category": kind, "rating": kind}, "--label"),
        ({"text": story, "floor": kind, "verdict": kind}, "--label"),
        ({"text": story, "n": int}, "--label"),
        ({"text": story, "floor": kind, "sorted": lambda index: index // 1000}, "--label"),
    ],
)
def test_no_single_choice_is_an_error_that_lists_the_columns(read, columns, option):
    with pytest.raises(UserError, match=option) as error:
        read(table(1100, **columns))
    assert ", ".join(map(repr, columns)) in str(error.value)


@pytest.mark.parametrize("option", ["text", "label", "id", "split", "group", "keep"])
def test_a_missing_column_is_an_error_that_lists_the_columns(read, option):
    value = ("nope",) if option in ("text", "keep") else "nope"
    with pytest.raises(UserError, match=f"no column 'nope'; give --{option} one of 'text', 'label'"):
        read(table(text=story, label=kind), **{option: value})


def test_one_column_cannot_be_text_and_label(read):
    with pytest.raises(UserError, match="both"):
        read(table(text=story, label=kind), text=("label",), label="Label")


@pytest.mark.parametrize("named", [{}, {"label": "stars"}])
def test_the_labels_cannot_be_the_group(read, named):
    with pytest.raises(UserError, match="--label") as error:
        read(table(text=story, stars=kind, hotel=kind), group="stars", **named)
    assert "group" in str(error.value)


def test_named_columns(read):
    content = "Key,Title,Body,Verdict,Set,Hotel\nk1,Hi,There,a,Training,h1\n,,Only, ,dev,\nk3,X,,b,,h1\n"
    options = {"label": "verdict", "id": "key", "split": "set", "group": "hotel", "keep": ("KEY",)}
    assert [tuple(row.values()) for row in read(content, text=("title", "body"), **options)] == [
        (1, "k1", "Hi\n\nThere", "a", "h1", "train", {"KEY": "k1"}),
        (2, "2", "Only", None, None, "validation", {"KEY": ""}),
        (3, "k3", "X", "b", "h1", None, {"KEY": "k3"}),
    ]


def test_id_and_split_columns_are_used_only_when_named(read, caplog):
    content = "id,text,label,split\nk1,Fine,a,train\nk2,Bad,b,later\n"
    assert [(row["id"], row["part"]) for row in read(content)] == [("1", None), ("2", None)]
    assert "--split split" in caplog.text
    with pytest.raises(UserError, match="line 3: 'later'"):
        read(content, split="split")


def test_optional_labels_are_found_by_name_only(pairs):
    assert pairs(table(text=story, label=kind), labels="optional")[0][1] == "a"
    assert pairs(table(text=story, label=kind), labels="ignored")[0][1] is None
    assert pairs(table(text=story, floor=kind), labels="optional")[0][1] is None


def test_a_models_columns_are_preferred_but_never_required(pairs):
    trained = {"prefer_text": ("answer",), "prefer_label": "verdict", "labels": "optional"}
    content = table(text=int, Answer=story, label=int, verdict=kind)
    assert pairs(content, **trained)[0] == (story(0), "a")
    assert pairs(content, text=("text",), label="label", **trained)[0] == ("0", "0")
    assert pairs(table(text=story, label=kind), **trained)[0] == (story(0), "a")


def test_a_model_of_several_text_columns_needs_them_all(texts):
    trained = {"prefer_text": ("title", "body"), "needs_preferred_text": True}
    assert texts("Body,Title\nThere,Hi\n", **trained) == ["Hi\n\nThere"]
    for content in ("id,body\n1,There\n", "body\nThere\n"):
        with pytest.raises(UserError, match=r"lacks 'title'.*--text"):
            texts(content, **trained)
    assert texts("joined\nHi there\n", text=("joined",), **trained) == ["Hi there"]
    assert texts("Hi there", "a.txt", **trained) == ["Hi there"]


def test_columns_that_name_an_author_are_possible_groups_unless_declined(read):
    content = table(text=story, label=kind, customer_id=int, floor=int)
    assert read(content)[3]["possible_groups"] == {"customer_id": "3"}
    assert "possible_groups" not in read(content, group="none")[3]

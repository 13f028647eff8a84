"""Files from survey tools, R, Spark, fastText, reference managers and reports. They are model-written."""

import csv
import io

import pytest

from docstrata.system.errors import UserError

PAIRS = [
    ("The soup came cold", "food"),
    ("We could not hear each other", "noise"),
    ("Too salty for me", "food"),
]


def as_csv(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


NAMES = ["ResponseId", "Finished", "Q1", "Q2"]
QUESTIONS = ["Response ID", "Finished", "Tell us about your meal.", "Topic"]
ANSWERS = [[f"R_{number}", str(number % 2), *pair] for number, pair in enumerate(PAIRS)]
HEADERS = [
    ("Qualtrics", [NAMES, QUESTIONS, [f'{{"ImportId":"{name}"}}' for name in NAMES]]),
    ("Qualtrics", [NAMES, QUESTIONS]),
    ("Qualtrics", [["V1", "V10", "Q1", "Q2"], QUESTIONS]),
    (
        "SurveyMonkey",
        [["Respondent ID", "Collector ID", *QUESTIONS[2:]], ["", "", "Open-Ended Response", "Response"]],
    ),
    ("survey", [["id", "batch", "q1", "q2"], ["Id", "Batch", "How was it?", "About what?"]]),
]


@pytest.mark.parametrize(("layout", "header"), HEADERS)
@pytest.mark.parametrize("as_sheet", [False, True])
def test_a_surveys_extra_header_rows_are_never_documents(opened, texts, workbook, layout, header, as_sheet):
    content = workbook(Sheet=header + ANSWERS) if as_sheet else as_csv(header + ANSWERS)
    source = opened(content)
    assert [(row["text"], row["label"]) for row in source.rows] == PAIRS
    assert (source.layout, source.skipped) == (layout, {"being extra header rows": len(header) - 1})
    assert len(texts(content)) == 3


def test_a_survey_with_every_cell_quoted(pairs):
    assert pairs(as_csv(HEADERS[0][1] + ANSWERS, quoting=csv.QUOTE_ALL)) == PAIRS


def test_a_surveys_boxes_are_tags(opened):
    header = "Respondent ID,Why?,What was wrong?,\n,Open-Ended Response,Food,Noise\n"
    content = header + "1,Cold soup and drums,Food,Noise\n2,All was well,,\n3,Too much salt,Food,\n"
    assert opened(content).labels == ['["Food", "Noise"]', "[]", "Food"]


def test_questions_as_documents_are_no_header(texts):
    rows = [(f"Is {number} odd?", f"Is {number} even?") for number in range(8)]
    assert len(texts(as_csv([("text", "other"), *rows]))) == 8


@pytest.mark.parametrize(
    "content",
    [
        '"text" "label"\n"1" "A \\"B\\", NA,\nC:\\new" "NA"\n"7" "Plain" NA\n',
        '"text" "label"\n"A \\"B\\", NA,\nC:\\new" "NA"\n"Plain" NA\n',
        '"text"\t"label"\n"x"\t"A \\"B\\", NA,\nC:\\new"\t"NA"\n"y"\t"Plain"\tNA\n',
        '"","text","label"\n"1","A ""B"", NA,\nC:\\new","NA"\n"2","Plain",NA\n',
        '"text";"cost";"label"\n"A ""B"", NA,\nC:\\new";1,5;"NA"\n"Plain";NA;NA\n',
        'text,label\n"A ""B"", NA,\nC:\\new","NA"\n"Plain",NA\n',
    ],
)
def test_r(opened, content):
    source = opened(content, "a.txt")
    assert [(row["text"], row["label"]) for row in source.rows] == [
        ('A "B", NA,\nC:\\new', "NA"),
        ("Plain", None),
    ]
    assert (source.layout, source.problems) == ("R", [])


def test_a_bare_na_far_down_is_missing(opened):
    assert opened('"text","label"\n' + '"Fine","a"\n' * 1100 + '"Unread",NA\n').labels[-1] is None


@pytest.mark.parametrize(
    "content",
    [
        'text\tlabel\n1\t"Fine\ta\n2\tUnread\tNA\n',
        ",text,label\r\n1,Fine,a\r\n2,Unread,NA\r\n",
        '"label";"text";\n"a";"Fine";1\n"NA";"Unread";2\n',
    ],
)
def test_na_is_missing_beside_the_row_numbers_of_r(opened, content):
    source = opened(content)
    assert (source.layout, source.labels, source.problems) == ("R", ["a", None], [])


@pytest.mark.parametrize(
    "content", ["text,label\nFine,a\nUnread,NA\n", ",text,label\n0,Fine,a\n1,Unread,NA\n"]
)
def test_na_in_any_other_table_is_a_class_and_a_problem(opened, content):
    source = opened(content)
    assert source.labels == ["a", "NA"] and "missing" in source.problems[0]


@pytest.mark.parametrize("n_above", [0, 1100])
def test_spark(opened, n_above):
    content = "text,label\n" + "Fine,a\n" * n_above + '"One\n\\"two\\", C:\\\\",a\nC:\\new,b\n'
    source = opened(content)
    assert [row["text"] for row in source.rows[-2:]] == ['One\n"two", C:\\', "C:\\new"]
    assert n_above or source.layout == "Spark"


def test_a_backslash_that_ends_an_ordinary_cell_escapes_nothing(pairs):
    assert pairs('text,label\n"See, C:\\",a\n"Or, D:\\",b\n') == [("See, C:\\", "a"), ("Or, D:\\", "b")]


def test_fasttext(opened, texts):
    content = "__label__a One, two\n__label__a __label__b\tThree\n\n__label__2 , four\nFive __label__b\nSix\n"
    source = opened(content, "a.train")
    assert (source.layout, source.labels) == ("fastText", ["a", '["a", "b"]', "2", "b", None])
    assert texts(content, "a.txt") == ["One, two", "Three", "four", "Five", "Six"]
    assert texts(content, "a.txt", lines=True) == ["One, two", "Three", "", "four", "Five", "Six"]


@pytest.mark.parametrize(
    "content", ["label\ttext\n__label__a\tOne two\n", "__label__a,One two three four five\n"]
)
def test_a_table_whose_labels_have_the_prefix_is_a_table(opened, content):
    assert opened(content * 2).labels == ["__label__a"] * 2


def test_ris(opened, texts):
    content = (
        "Provider: A library\n\nTY  - JOUR\nTI  - On soup\nAB  - It cools\nas it waits.\n"
        "KW  - food\nKW  - heat\nER  - \n\nTY  - BOOK\nT1  - On noise\nKW  - sound\nER  -\n"
    )
    assert (
        texts(content, "a.ris") == texts(content, "a.txt") == ["On soup\n\nIt cools as it waits.", "On noise"]
    )
    assert opened(content, "a.ris", label="keywords").labels == ['["food", "heat"]', "sound"]
    with pytest.raises(UserError, match=r"--label.*'keywords'"):
        opened(content, "a.ris")


REPORT = "text,label,minutes\nCold soup,1,5\nLoud room,0,7\n"


@pytest.mark.parametrize(
    "end",
    ["Total,2,12", "TOTAL:,,12.0", ",2,Total", ",Grand total,12", "Total,,12\nAverage,,6\nSource: tills"],
)
def test_totals_are_never_documents(opened, texts, end):
    assert opened(REPORT + end).skipped == {"being totals": end.count("\n") + 1}
    assert texts(REPORT + end) == ["Cold soup", "Loud room"]


@pytest.mark.parametrize(
    "content", [REPORT + "Total,1,5", REPORT + "Total mess,3,9", "text,id\nOne two,1\nSo so,2\nTotal,3"]
)
def test_documents_that_resemble_totals_stay(texts, content):
    assert len(texts(content)) == 3


def test_a_class_may_be_called_total(opened):
    assert opened("text,label\nA dent,partial\nBurnt out,total\n911,total\n").labels == [
        "partial",
        "total",
        "total",
    ]


def test_a_total_among_the_rows_is_skipped(opened):
    source = opened(REPORT + "Subtotal,2,12\nSlow bill,0,3\n")
    assert (len(source.rows), source.skipped) == (3, {"being totals": 1})


@pytest.mark.parametrize("end", ["Source: tills", "Generated on 3 May,,", "(2 rows affected)"])
def test_a_footnote_is_skipped(opened, end):
    source = opened(REPORT + end)
    assert (len(source.rows), source.skipped) == (2, {"being footnotes": 1})


@pytest.mark.parametrize(
    "line",
    [
        "__label__a, __label__b One, two",
        "__label__a, __label__b, One, two",
        "__label__a,__label__b One, two",
        '"__label__a, __label__b One, two"',
        "One, two __label__a, __label__b",
    ],
)
def test_a_comma_is_no_part_of_a_fasttext_label(pairs, line):
    assert pairs(f"{line}\n__label__a, Three\n", "a.txt") == [("One, two", '["a", "b"]'), ("Three", "a")]


@pytest.mark.parametrize("options", [{}, {"label": "notes"}])
def test_asreviews_decisions_are_the_labels_and_unseen_records_have_none(opened, options):
    notes = ["ASReview_relevant", "Ask Ann\nN1  - <p>ASReview_irrelevant</p>", "ASReview_not_seen", "Later"]
    content = "".join(f"TY  - JOUR\nTI  - On soup\nN1  - {note}\nER  - \n" for note in notes)
    assert opened(content, "a.ris", **options).labels == [
        "ASReview_relevant",
        "ASReview_irrelevant",
        None,
        None,
    ]

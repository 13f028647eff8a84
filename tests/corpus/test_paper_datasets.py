"""The data sets that stream or are fetched by hand, on model-written files in their publishers' layouts."""

import gzip
import json
import tarfile
from collections import Counter

import pyarrow.parquet as pq
import pytest

from docstrata.config.data_sets import DATA_SETS, PAPER_PAIRS
from docstrata.config.resolve import resolve
from docstrata.config.workspace import Workspace
from docstrata.corpus.datasets import READERS, STREAMS, tang, zhang
from docstrata.corpus.datasets.copies import LAYOUTS, WHOLE, find_copy
from docstrata.steps import download, plan, split
from docstrata.system.errors import UserError
from tests.corpus.packing import packed
from tests.damage import surviving_results

YELP_OPEN = "yelp_academic_dataset_review.json"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, request):
    """An empty DOCSTRATA_DATA, and no download."""
    if "archives" in request.fixturenames:
        request.getfixturevalue("archives")
    monkeypatch.setattr(zhang, "fetch", lambda archive: pytest.fail(f"would download {archive.url}"))
    monkeypatch.setenv("DOCSTRATA_DATA", str(tmp_path / "copies"))
    (tmp_path / "copies").mkdir()
    return tmp_path / "copies"


def rows(name, *columns, path=None):
    tables = STREAMS[name](find_copy(name, path))
    return [tuple(row[column] for column in columns) for table in tables for row in table.to_pylist()]


def prepared(folder, name, chosen=None):
    work = Workspace(folder.parent, folder.parent)
    plan.run(work, resolve({"data.name": name} | (chosen or {})))
    download.run(work)
    split.run(work)
    return pq.read_table(work.table("split")).to_pydict()


def tang_lines(count, start=0):
    return "".join(
        f"u\t\tp\t\t{n % 5 + 1}\t\tvisit {n} . <sssss> fine .\n" for n in range(start, start + count)
    )


def yelp_lines(count):
    return "".join(json.dumps({"stars": n % 5 + 1.0, "text": f"Visit {n}."}) + "\n" for n in range(count))


def article(*votes, text="Text.", irrelevant=0):
    spans = {
        f"a{n}": [{"code": code, "start": 0, "end": 1} for code in codes] for n, codes in enumerate(votes)
    }
    return {
        "text": f"IMM-7\n\nPRIMARY\n\n{text}",
        "irrelevant": irrelevant,
        "annotations": {"framing": spans},
    }


def test_every_name_has_a_reader_and_valid_settings():
    assert set(DATA_SETS) == {*READERS, *STREAMS, "bills", "file"}
    assert set(LAYOUTS) == {*STREAMS, "bills"}
    for name in DATA_SETS:
        resolve({"data.name": name})
    for (data, model), overrides in PAPER_PAIRS.items():
        resolve({"data.name": data, "model.name": model} | overrides)


def test_yelp_full_is_unescaped_and_train_comes_first(folder, caplog):
    train = rb'"5","A \""caf\u00e9\"".\n\nGo \ud83d\ude00 \ud83d \\o/ \o/"' + b"\n"
    files = {"yelp_review_full_csv/test.csv": b'"1","No."\n', "yelp_review_full_csv/train.csv": train}
    (folder / "yelp_review_full_csv.tgz").write_bytes(packed(files))
    assert rows("yelp-full", "id", "text", "label", "part") == [
        ("train/1", 'A "café".\n\nGo 😀 \ufffd \\o/ \\o/', "5", "train"),
        ("test/1", "No.", "1", "test"),
    ]
    assert "1 documents, not the published 650,000" in caplog.text


def test_yahoo_joins_its_columns_and_names_its_classes(folder, caplog):
    unpacked = folder / "yahoo_answers_csv"
    unpacked.mkdir()
    (unpacked / "train.csv").write_bytes(rb'"10","Where?","","In C:\temp.\nOr not."' + b"\r\n")
    assert rows("yahoo", "label") == [("10",)] and "no classes.txt" in caplog.text
    (unpacked / "classes.txt").write_text("".join(f"Topic {letter}\n" for letter in "ABCDEFGHIJ"))
    expected = [("Where?\n\nIn C:\\temp.\nOr not.", "Topic J")]
    assert rows("yahoo", "text", "label") == rows("yahoo", "text", "label", path=unpacked) == expected


def test_amazon_keeps_its_test_part_and_validates_on_a_tenth_of_the_rest(folder):
    def lines(numbers):
        return "".join(f'"{n % 5 + 1}","Title","Item {n}."\n' for n in numbers).encode()

    files = {"train.csv": lines(range(100)), "test.csv": lines(range(100, 130))}
    (folder / "amazon_review_full_csv.tgz").write_bytes(
        packed({f"amazon_review_full_csv/{name}": content for name, content in files.items()})
    )
    assert Counter(prepared(folder, "amazon")["part"]) == {"train": 90, "validation": 10, "test": 30}


def test_a_cut_archive_leaves_no_documents(folder):
    whole = packed({"amazon_review_full_csv/train.csv": b'"1","A","B"\n"2","C","D"\n' * 1000})
    (folder / "amazon_review_full_csv.tgz").write_bytes(whole[:-4])
    with pytest.raises(UserError, match="damaged"):
        prepared(folder, "amazon")
    assert not list(folder.parent.rglob("*.parquet"))


def test_another_data_sets_archive_is_named(folder):
    (folder / "amazon_review_full_csv.tgz").write_bytes(packed({"yahoo_answers_csv/train.csv": b"1,a,b\n"}))
    with pytest.raises(UserError, match=r"no rows of amazon_review_full_csv/train\.csv"):
        rows("amazon")


@pytest.mark.parametrize("name", tang.RELEASES)
def test_tangs_files_keep_their_parts_and_sentences(folder, name):
    stem = name.removesuffix("-10")
    (folder / "release").mkdir()
    for index, (word, count) in enumerate({"train": 20, "dev": 5, "test": 6}.items()):
        (folder / "release" / f"{stem}-{word}.txt.ss").write_text(tang_lines(count, 100 * index))
    assert rows(name, "text", "label")[1] == ("visit 1 .\nfine .", "2")
    assert Counter(prepared(folder, name)["part"]) == {"train": 20, "validation": 5, "test": 6}
    assert resolve({"data.name": name}).tokenize.sentence_per_line


def test_tangs_text_has_no_quoting_and_a_partial_copy_is_reported(folder, caplog):
    line = b'u\t\tp\t\t10\t\t" odd\t\tone \r \xe9\n'
    (folder / "imdb-10-train.txt.ss.gz").write_bytes(gzip.compress(line))
    assert rows("imdb-10", "text", "label") == [('" odd\t\tone \r \ufffd', "10")]
    assert all(note in caplog.text for note in ("no test file", "not UTF-8", "published 348,415"))


def test_a_whole_copy_brings_no_warning(folder, caplog, monkeypatch):
    monkeypatch.setitem(tang.RELEASES, "yelp-2013", tang.Release(5, 15))
    for word in ("train", "dev", "test"):
        (folder / f"yelp-2013-{word}.txt.ss").write_text(tang_lines(5))
    assert len(rows("yelp-2013")) == 15 and not caplog.text


def test_yelp_2018_is_sampled_and_the_rest_is_left_out(folder):
    (folder / YELP_OPEN).write_text(yelp_lines(1200))
    documents = prepared(folder, "yelp-2018", {"data.sample": 100})
    assert Counter(documents["label"]) == dict.fromkeys("12345", 20)
    assert Counter(documents["part"]) == {"train": 80, "validation": 10, "test": 10}
    assert len(prepared(folder, "yelp-2018")["label"]) == 1200


@pytest.mark.parametrize(
    ("name", "file", "sound"),
    [
        ("yelp-2018", YELP_OPEN, yelp_lines(1500)),
        ("yelp-2015", "yelp-2015-train.txt.ss", tang_lines(1500)),
        ("yelp-full", "yelp_review_full_csv/train.csv", '"1","No."\n' * 1500),
    ],
    ids=["json", "ss", "csv"],
)
def test_rows_stream_and_a_bad_line_is_named(folder, name, file, sound):
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text(sound + '"6","cut')
    tables = STREAMS[name](find_copy(name))
    assert len(next(tables)) == 1000
    with pytest.raises(UserError, match="line 1501 is not"):
        next(tables)


def test_mfc_takes_the_primary_frame_that_most_annotators_chose(folder, caplog):
    articles = {
        "agreed": article([1.0, 10.1, 10.2], [10.2], text="HEADLINE\n\nPRIMARY\nBody."),
        "majority": article([3.2, 3.2, 3.2], [13.2], [13.2]),
        "tie": article([1.2], [2.2]),
        "flagged": article([1.2], irrelevant=1),
        "voted out": article([16.2]),
    }
    (folder / "immigration.json").write_text(json.dumps(articles))
    assert rows("mfc", "id", "text", "label") == [
        ("agreed", "HEADLINE\n\nPRIMARY\nBody.", "quality of life"),
        ("majority", "Text.", "political"),
        ("tie", "Text.", None),
    ]
    assert "irrelevant: 2" in caplog.text and "leads the vote: 1" in caplog.text


def test_mfc_is_tested_on_one_fold_of_ten(folder):
    articles = {f"id{n}": article([[1.2, 7.2][n % 2]], text=f"Story {n}.") for n in range(100)}
    (folder / "immigration.json").write_text(json.dumps(articles))
    assert Counter(prepared(folder, "mfc")["part"]) == {"train": 80, "validation": 10, "test": 10}


def test_bills_is_a_table_that_keeps_its_split(folder, caplog):
    lines = [f"To amend act {n}.,{['dies', 'survives'][n % 2]}" for n in range(70)]
    parts = ["train"] * 40 + ["test"] * 30
    table = ["text,label,split", *map(",".join, zip(lines, parts, strict=True))]
    (folder / "bills.csv").write_text("\n".join(table))
    assert Counter(prepared(folder, "bills")["part"]) == {"train": 36, "validation": 4, "test": 30}
    assert "published 51,762" in caplog.text and "no test rows" not in caplog.text
    (folder / "bills.csv").write_text("\n".join(table[:41]))
    prepared(folder, "bills")
    assert "no test rows" in caplog.text
    (folder / "bills.csv").write_text("\n".join(["text,label", *lines]))
    with pytest.raises(UserError, match="no column 'split'"):
        prepared(folder, "bills")


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("yelp-2014", "yelp-2014-dev.txt.ss"),
        ("imdb-10", "imdb-10-train.txt.ss"),
        ("yelp-2018", YELP_OPEN),
        ("mfc", "immigration.json"),
        ("bills", "bills.csv"),
    ],
)
def test_a_missing_copy_says_what_to_get_and_where_to_put_it(folder, monkeypatch, name, file):
    with pytest.raises(UserError) as error:
        prepared(folder, name)
    assert file in str(error.value) and str(folder) in str(error.value)
    monkeypatch.delenv("DOCSTRATA_DATA")
    with pytest.raises(UserError, match="set DOCSTRATA_DATA"):
        find_copy(name)


def test_a_named_path_wins_and_never_leads_to_a_download(folder, tmp_path):
    (folder / "immigration.json").touch()
    (tmp_path / "mine.json").touch()
    assert find_copy("mfc", tmp_path / "mine.json") == {WHOLE: tmp_path / "mine.json"}
    with pytest.raises(UserError, match="their folder"):
        find_copy("yelp-2013", tmp_path / "mine.json")
    with pytest.raises(UserError, match=r"correct data\.path"):
        find_copy("yahoo", folder)


@pytest.mark.parametrize(
    ("name", "file", "sound"),
    [
        ("yelp-2018", YELP_OPEN, yelp_lines(5)),
        ("yelp-2013", "yelp-2013-train.txt.ss", tang_lines(5)),
        ("yelp-full", "yelp_review_full_csv/train.csv", '"1","A \\""caf\\u00e9\\"".\\n"\n' * 5),
        ("mfc", "immigration.json", json.dumps({"a": article([1.2]), "b": article([2.2])}, indent=1)),
    ],
    ids=["yelp-2018", "tang", "zhang", "mfc"],
)
def test_a_damaged_copy_gives_documents_or_a_one_line_error(folder, name, file, sound):
    (folder / file).parent.mkdir(exist_ok=True)
    results = surviving_results(folder / file, sound.encode(), lambda: rows(name, "label"))
    assert {label for result in results for (label,) in result} <= {
        *"12345",
        *(None, "economic", "capacity and resources", "morality", "legality", "policy", "health and safety"),
    }


def test_the_publishers_own_rows(archives, folder):
    if not (archives / "format_samples.tar.gz").exists():
        pytest.skip("needs format_samples.tar.gz in DOCSTRATA_DATA")
    with tarfile.open(archives / "format_samples.tar.gz") as samples:
        samples.extractall(folder, filter="data")
    counts = {"yelp-full": (5000, 5), "yahoo": (5, 5), "amazon": (500, 100)}
    for name, (train, test) in counts.items():
        found = rows(name, "part", "text")
        assert Counter(part for part, _ in found) == {"train": train, "test": test}
        assert not any(escape in text for _, text in found for escape in ("\\n", '\\"', "\\u0"))
    assert rows("yahoo", "label")[0] == ("Computers & Internet",)
    assert len(reviews := rows("yelp-2018", "label")) == 1000 and set(reviews) == set(zip("12345"))

import csv
import io
import json
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from docstrata.system.errors import UserError
from docstrata.system.storage import read_json, write_json
from studies.suite import cell, environment, measure, run, sources, summary
from studies.suite.corpora import READERS, read_corpus
from studies.suite.declaration import PARAMS, Cell, read_cells
from studies.suite.draws import Document, draw
from studies.suite.systems import fasttext
from studies.suite.tables import fill
from tests.corpus.packing import packed

ROOT = Path(__file__).parents[2]
SVM = {"settings": {"costs": [1], "folds": 2}, "sizes": {20: {"draws": 2}}}
WORDS = {"fruit bowl": "apple pear plum", "tools": "saw drill hammer"}
DOCUMENTS = [
    Document(f"{words} number {number}", label, "train" if number < 30 else "test")
    for label, words in WORDS.items()
    for number in range(40)
]


def declare(corpora=("one",), **systems):
    """As JSON, which is YAML too, except that its keys must be strings."""
    PARAMS.write_text(json.dumps({"corpora": corpora, "test_sample": 10, "systems": systems}))


def drawn(rows, number=0, documents=DOCUMENTS, sample=10):
    return draw(documents, Cell("one", rows, "any", number, {}, sample, None))


def record(each, score, **fields):
    times = {"train_cpu_seconds": 2 + each.draw, "predict_cpu_seconds": 0.5, "test_rows": 10}
    result = {"declared": each.declared(), "metric": "accuracy", "score": score, "members": {}}
    write_json(each.result_file, result | times | {"fingerprint": "same"} | fields)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOCSTRATA_DATA", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    for folder in (PARAMS.parent, Path("suite"), Path("docs")):
        folder.mkdir(parents=True)
    pq.write_table(pa.Table.from_pylist([each._asdict() for each in DOCUMENTS]), "suite/one.parquet")
    return tmp_path


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Serve a repository's archive from loopback, laid out as GitHub does."""
    monkeypatch.delenv("DOCSTRATA_DATA", raising=False)
    monkeypatch.setenv("DOCSTRATA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(sources, "COUNTS", {name: {"train": 1, "test": 1} for name in sources.COUNTS})

    def put(source, files):
        path = tmp_path / source[0] / "archive" / f"{source[1]}.tar.gz"
        path.parent.mkdir(parents=True)
        path.write_bytes(packed({f"top-{source[1]}/{name}": content for name, content in files.items()}))

    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        monkeypatch.setattr(sources, "GITHUB", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield put
        server.shutdown()


def test_newsgroups_and_ohsumed_share_an_archive(publish):
    files = {
        "data/20ng/20news-bydate-train/sci.med/1": b"Subject: caf\xe9\n\nTea.\n",
        "data/20ng/20news-bydate-test/rec.autos/2": b"Subject: oil\n",
        "data/20ng.txt": b"a listing",
        "data/ohsumed_single_23/training/C01/0001": b"A title.\n An abstract.\n",
        "data/ohsumed_single_23/test/C23/0002": b"Another.\n",
    }
    publish(sources.TEXT_GCN, files)
    assert read_corpus("newsgroups") == [
        ("Subject: café\n\nTea.\n", "sci.med", "train"),
        ("Subject: oil\n", "rec.autos", "test"),
    ]
    assert read_corpus("ohsumed") == [
        ("A title.\n An abstract.", "C01", "train"),
        ("Another.", "C23", "test"),
    ]


def test_a_report_is_its_title_and_body(publish):
    header = b"repo,created_at,label,title,body\n"
    files = {
        "data/issues_train.csv": header + b'a/b,2020,bug,It stops,"One ""line""\r\nand two"\n',
        "data/issues_test.csv": header + b"a/b,2021,question,Why?,\n",
    }
    publish(sources.NLBSE, files)
    assert read_corpus("issues") == [
        ('It stops\n\nOne "line"\r\nand two', "bug", "train"),
        ("Why?\n\n", "question", "test"),
    ]


def test_reviews_are_read_without_their_marks(publish):
    files = {
        "movies/noRats_neg/neg_899.txt": b"dull .\n",
        "movies/withRats_neg/negR_899.txt": b"<NEG> dull </NEG> .\n",
        "movies/noRats_pos/pos_900.txt": b"fine .\n",
    }
    publish(sources.RATIONALE_CNN, files)
    assert read_corpus("movie_rationales") == [("dull .", "neg", "train"), ("fine .", "pos", "test")]


def test_stories_have_their_labels_from_one_list(publish):
    files = {
        "cats.txt": b"test/2 corn grain\ntraining/1 acq\n",
        "training/1": b"A &lt;B>\n",
        "test/2": b"C\n",
    }
    publish(sources.NLTK_COPY, {f"corpora/reuters/{name}": content for name, content in files.items()})
    assert read_corpus("reuters") == [("C", ["corn", "grain"], "test"), ("A <B>", ["acq"], "train")]


def test_corpora_with_no_split_get_one(publish):
    pl.DataFrame({"Excerpt": ["Easy.", "Hard."], "BT_easiness": [0.5, -2.0]}).write_excel(
        book := io.BytesIO()
    )
    publish(sources.CLEAR, {"CLEAR_corpus_final.xlsx": book.getvalue()})
    publish(sources.GNAD, {"test.csv": b"Web;'Eins; zwei'\nSport;Drei\n", "train.csv": b"Web;Vier\n"})
    assert sorted(each[:2] for each in read_corpus("readability")) == [("Easy.", 0.5), ("Hard.", -2.0)]
    assert sorted(each[:2] for each in read_corpus("gnad")) == [("Drei", "Sport"), ("Eins; zwei", "Web")]


def test_a_source_that_is_incomplete_or_gone_is_named(publish):
    publish(sources.RATIONALE_CNN, {"movies/noRats_neg/neg_000.txt": b"dull ."})
    with pytest.raises(UserError, match=r"holds \{'train': 1\} documents"):
        read_corpus("movie_rationales")
    with pytest.raises(UserError, match="HTTP 404"):
        read_corpus("issues")


def test_a_local_table_replaces_the_download(publish, project):
    Path("suite/one.parquet").rename("suite/issues.parquet")
    assert read_corpus("issues") == DOCUMENTS
    pq.write_table(pa.table({"text": ["a"], "label": ["b"]}), "suite/issues.parquet")
    with pytest.raises(UserError, match="no column split"):
        read_corpus("issues")


def test_draws_differ_in_their_training_rows_alone():
    (first, test), (second, same_test) = drawn(20), drawn(20, 1)
    assert len(first) == 20 and len(test) == 10 and first != second and test == same_test
    assert {each.split for each in first} == {"train"} and {each.split for each in test} == {"test"}
    assert drawn(40)[0][:20] == first and drawn(20, documents=DOCUMENTS[::-1]) == (first, test)
    with pytest.raises(UserError, match="only 60 training rows"):
        drawn(61)


def test_no_training_text_is_repeated_or_in_the_test_set():
    copies = [each._replace(text=each.text.replace(" ", "\n"), split="train") for each in DOCUMENTS]
    train, test = drawn("all", documents=DOCUMENTS + copies, sample=None)
    assert (len(train), len(test)) == (60, 20)
    assert len({" ".join(each.text.split()) for each in train + test}) == 80


def test_a_stopped_study_goes_on_and_a_failure_spares_the_rest(project):
    declare(["absent", "one"], **{"tfidf-svm": SVM})
    cell.main("one", "20", "tfidf-svm", "0")
    done, pending = read_cells()[2:]
    result = read_json(done.result_file)
    assert (result["score"], result["train_rows"], result["test_rows"]) == (1, 20, 10)
    assert result["train_cpu_seconds"] > 0 and str(project) not in json.dumps(result)
    record(done, 0.25)
    with pytest.raises(UserError, match="2 of 3 cells failed"):
        run.main()
    assert (done.result()["score"], pending.result()["score"]) == (0.25, 1)
    with pytest.raises(UserError, match="did you mean one 20 tfidf-svm 1"):
        cell.main("one", "20", "svm", "1")
    with pytest.raises(UserError, match="--system svm"):
        run.main(system=["svm"])


def test_fasttext_is_tuned_and_answers_with_the_labels_given():
    train, test = drawn("all")
    settings = {"seconds": 1, "held_out": 0.2, "start": {"lr": 1.0, "epoch": 50}, "fixed": {"bucket": 100}}
    predict = fasttext.fit([each.text for each in train], [each.label for each in train], 0, **settings)
    assert predict([each.text + "\n" for each in test]) == {"stack": [each.label for each in test]}
    assert fasttext.prepared("It's  GOOD.\n__label__1") == "it ' s good . 1"


def test_docstratas_members_are_scored_beside_the_whole(project, monkeypatch):
    def in_this_process(command, env):
        write_json(command[-1], measure.measure(read_json(command[-2])))
        return SimpleNamespace(returncode=0)

    monkeypatch.setattr(cell, "subprocess", SimpleNamespace(run=in_this_process))
    settings = {"model.encoder": "none", "tokenize.language": "en"}
    declare(docstrata={"sizes": {"all": {"draws": 1, "settings": settings}}})
    run.main()
    result = read_cells()[0].result()
    assert (result["score"], result["members"], result["test_rows"]) == (1, {"ngrams": 1}, 20)
    assert result["without_cascade"] == 1


def test_cpu_seconds_count_children_that_live_and_that_ended():
    work = "import time\nwhile time.process_time() < 0.3: pass\nprint(flush=True)\ninput()"
    start = measure.cpu_seconds()
    with subprocess.Popen(
        [sys.executable, "-c", work], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        living = measure.cpu_seconds() - start
        child.communicate(b"\n")
    assert 0.25 < living < measure.cpu_seconds() - start + 0.05


def test_an_environment_is_made_again_only_when_its_pins_change(project, monkeypatch):
    commands, pins = [], Path("peer.txt")

    def pretend(command):
        commands.append(command[2])
        if command[2] == "venv":
            Path(command[-1], "bin").mkdir(parents=True, exist_ok=True)
            Path(command[-1], "bin", "python").touch()
        return SimpleNamespace(returncode=command[2] == "pip" and "broken" in pins.read_text())

    monkeypatch.setattr(environment, "subprocess", SimpleNamespace(run=pretend))
    for text in ("peer==1", "peer==1", "peer==2"):
        pins.write_text(text)
        assert environment.python_with(pins).exists()
    assert commands == ["venv", "pip"] * 2
    pins.write_text("broken")
    with pytest.raises(UserError, match="not installed"):
        environment.python_with(pins)


def test_a_mean_needs_every_draw_and_every_corpus(project, caplog):
    declare(["one", "two"], ours={"sizes": {20: {"draws": 2}}}, peer={"sizes": {20: {"draws": 1}}})
    cells = read_cells()
    for each, score in zip(cells[:3], (0.5, 0.7, 0.9), strict=True):
        record(each, score, members={"ngrams": score - 0.1})
    record(cells[4], 0.2)
    record(cells[5], 0.4, fingerprint="other")
    results, readme, _ = summary.PAGES
    results.write_text(
        "".join(f"<!-- suite: {kind} --><!-- end -->" for kind in ("full", "first-draw", "members"))
    )
    readme.write_text("Before.\n<!-- suite: compact -->stale<!-- end -->\nAfter.\n")
    summary.main()
    for line in (
        "| one | 60.0 (2.5 s) | 20.0 (2.0 s) |",
        "| two | not run | 40.0 (2.0 s) |",
        "| **Mean** | not run | 30.0 (2.0 s) |",
        "| **Mean** | 70.0 (2.0 s) | 30.0 (2.0 s) |",
        "| 20 | one | 60.0 | 50.0 |",
    ):
        assert line in results.read_text()
    page = readme.read_text()
    assert "| 20 rows | not run | 30.0 (2.0 s) |" in page and "| one | 60.0 | 20.0 |" in page
    assert page.startswith("Before.") and page.endswith("After.\n") and fill(page, cells) == page
    assert list(csv.reader(summary.TABLE.read_text().splitlines()))[1:3] == [
        ["one", "20", "ours", "accuracy", "60.00", "2.50", "20.0", "2"],
        ["one", "20", "ours/ngrams", "accuracy", "50.00", "", "", "2"],
    ]
    assert "different copies of two" in caplog.text and "copies of one" not in caplog.text

    declare(peer={"settings": {"new": 1}, "sizes": {20: {"draws": 1}}})
    summary.main()
    assert "| one | not run |" in results.read_text() and "has changed since it ran" in caplog.text


@pytest.mark.parametrize(
    ("system", "page", "message"),
    [
        (SVM, "<!-- suite: full -->Prose.<!-- table: han --><!-- end -->", "never closed"),
        (SVM, "<!-- suite: ful --><!-- end -->", "names no table"),
        ({"sizes": {20: {"draws": 0}}}, "", "draws"),
    ],
)
def test_a_mistake_is_named_and_spares_the_page(project, system, page, message):
    declare(peer=system)
    summary.PAGES[0].write_text(page)
    with pytest.raises(UserError, match=message):
        summary.main()
    assert summary.PAGES[0].read_text() == page


def test_the_committed_results_are_of_the_same_rows(monkeypatch):
    monkeypatch.chdir(ROOT)
    seen = {}
    for each in read_cells():
        assert each.corpus in READERS
        if result := each.result():
            key = each.corpus, each.rows, each.draw
            assert seen.setdefault(key, result["fingerprint"]) == result["fingerprint"]

"""A reader for each corpus's own layout at its source."""

import csv
import html
import io
from collections import Counter
from pathlib import Path

import polars as pl

from docstrata.corpus.archives import member_texts, members
from docstrata.corpus.datasets import read_imdb
from docstrata.corpus.downloads import Archive, fetch
from docstrata.system.errors import UserError
from docstrata.system.schemas import TEST, TRAIN
from studies.suite.draws import Document, with_split

GITHUB = "https://github.com"
TEXT_GCN = ("yao8839836/text_gcn", "962223652e9b")
NLBSE = ("nlbse2024/issue-report-classification", "2927bc67eb42")
RATIONALE_CNN = ("yezhang-xiaofan/Rationale-CNN", "724f528851df")
NLTK_COPY = ("teropa/nlp", "f89bc5a15b51")
CLEAR = ("scrosseye/CLEAR-Corpus", "dbf1cf0df30b")
GNAD = ("tblock/10kGNAD", "da845fe4a16f")

# GitHub's archives of one commit can differ in their bytes, so they are checked by these counts.
COUNTS = {
    "newsgroups": {TRAIN: 11_314, TEST: 7_532},
    "ohsumed": {TRAIN: 3_357, TEST: 4_043},
    "issues": {TRAIN: 1_500, TEST: 1_500},
    "movie_rationales": {TRAIN: 1_800, TEST: 200},
    "reuters": {TRAIN: 7_769, TEST: 3_019},
    "readability": {TRAIN: 3_724, TEST: 1_000},
    "gnad": {TRAIN: 428, TEST: 600},
}
UNSPLIT = ("readability", "gnad")  # by their publishers


def read_newsgroups() -> list[Document]:
    """Read the posts with their headers. They are older than UTF-8."""
    path = _fetch(*TEXT_GCN)
    files = members(path, r"data/20ng/20news-bydate-(train|test)/([^/]+)/\d+")
    posts = [Document(file.read().decode("latin-1"), match[2], match[1]) for match, file in files]
    return _checked("newsgroups", path, posts)


def read_ohsumed() -> list[Document]:
    """Read the abstracts that belong to one of the 23 classes of disease alone."""
    path = _fetch(*TEXT_GCN)
    files = member_texts(path, r"data/ohsumed_single_23/(train|test)(?:ing)?/(C\d\d)/\d+")
    return _checked("ohsumed", path, [Document(text.strip(), match[2], match[1]) for match, text in files])


def read_issues() -> list[Document]:
    """Read each report as its title and then its body."""
    path = _fetch(*NLBSE)
    reports = []
    for match, text in member_texts(path, r"data/issues_(train|test)\.csv"):
        table = pl.read_csv(io.StringIO(text), infer_schema=False).fill_null("")
        for title, body, label in table.select("title", "body", "label").iter_rows():
            reports.append(Document(f"{title}\n\n{body}", label, match[1]))
    return _checked("issues", path, reports)


def read_movie_rationales() -> list[Document]:
    """Read the copies without marks. The last tenth of each class was never annotated, and is for test."""
    path = _fetch(*RATIONALE_CNN)
    reviews = [
        Document(text.strip(), match[1], TEST if int(match[2]) >= 900 else TRAIN)
        for match, text in member_texts(path, r"movies/noRats_(neg|pos)/\1_(\d+)\.txt")
    ]
    return _checked("movie_rationales", path, reviews)


def read_reuters() -> list[Document]:
    """Read the stories that cats.txt lists. Each of its lines has a path, and then the labels."""
    path = _fetch(*NLTK_COPY)
    found = members(path, r"reuters/(cats\.txt|(?:training|test)/\d+)")
    files = {match[1]: file.read().decode("latin-1") for match, file in found}
    lines = filter(None, map(str.split, files.get("cats.txt", "").splitlines()))
    stories = [
        Document(html.unescape(files[name]).strip(), labels, TEST if name.startswith(TEST) else TRAIN)
        for name, *labels in lines
        if name in files
    ]
    return _checked("reuters", path, stories)


def read_readability() -> list[Document]:
    """Read the excerpts, each with a score that is higher for an easier one."""
    path = _fetch(*CLEAR)
    excerpts = []
    for _, file in members(path, r"CLEAR[^/]*\.xlsx"):
        excerpts += pl.read_excel(file.read()).select("Excerpt", "BT_easiness").drop_nulls().rows()
    return _checked("readability", path, with_split(excerpts, COUNTS["readability"][TEST]))


def read_gnad() -> list[Document]:
    """Read the publisher's test part alone, and split that."""
    path = _fetch(*GNAD)
    articles = []
    for _, content in member_texts(path, r"/test\.csv"):
        articles += [
            (text, label) for label, text in csv.reader(io.StringIO(content), delimiter=";", quotechar="'")
        ]
    return _checked("gnad", path, with_split(articles, COUNTS["gnad"][TEST]))


def read_labelled_imdb() -> list[Document]:
    """Read IMDb's reviews without the unlabelled ones."""
    rows = read_imdb().select(["text", "label", "part"]).to_pylist()
    return [Document(row["text"], row["label"], row["part"]) for row in rows if row["label"]]


def _fetch(repository: str, commit: str) -> Path:
    filename = f"{repository.split('/')[1]}-{commit}.tar.gz"
    return fetch(Archive(filename, f"{GITHUB}/{repository}/archive/{commit}.tar.gz", None))


def _checked(name: str, path: Path, documents: list[Document]) -> list[Document]:
    found = dict(Counter(document.split for document in documents))
    if found != COUNTS[name]:
        raise UserError(
            f"{path} holds {found} documents of {name}, not {COUNTS[name]}; delete it and fetch it again, "
            f"or put the corpus in DOCSTRATA_DATA, as suite/{name}.parquet"
        )
    return documents

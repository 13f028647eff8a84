"""Read GUM 11.1 straight from its archive."""

import hashlib
import re
from collections.abc import Iterator

import numpy as np

from docstrata.corpus.archives import member_texts
from docstrata.corpus.downloads import Archive, fetch
from docstrata.system.errors import UserError
from studies.parser.brackets import read_tree
from studies.parser.documents import Document

# GitHub builds this archive on demand and its bytes can change, so the content is checked instead.
ARCHIVE = Archive(
    "gum-11.1.0.tar.gz", "https://github.com/amir-zeldes/gum/archive/refs/tags/V11.1.0.tar.gz", None
)
CONTENT_SHA256 = "d1869727a1933a1fa85fa292a104ef2b20dbe655d20f174aef1be7671675da4f"
_WANTED = r"splits\.md|dep/\w+\.conllu|rst/lisp_(binary|nary)/\w+\.dis|rst/dependencies/\w+\.rsd"


def read_files() -> dict[str, str]:
    """Return the text of each file that the study or its tests use, by its path inside the corpus."""
    path = fetch(ARCHIVE)
    files = {match[0]: text for match, text in member_texts(path, _WANTED)}
    digest = hashlib.sha256()
    for name in sorted(files):
        digest.update(f"{name}\0{files[name]}\0".encode())
    if digest.hexdigest() != CONTENT_SHA256:
        raise UserError(f"{path} does not hold GUM 11.1.0; replace it with {ARCHIVE.url}")
    return files


def genre(name: str) -> str:
    """Return the genre in a document's name, such as `news` in GUM_news_nasa."""
    return name.split("_")[1]


def read_split(files: dict[str, str], split: str) -> list[Document]:
    """Read the documents of train, dev, test or test2 (GENTLE), without Reddit, whose text is blanked."""
    listing = files["splits.md"].partition(f"## {split}\n")[2].partition("##")[0]
    names = [name for name in re.findall(r"\* (\w+)", listing) if genre(name) != "reddit"]
    return [_read_document(name, files) for name in names]


def _read_document(name: str, files: dict[str, str]) -> Document:
    text = ""
    starts: list[int] = []
    words = []
    tags = []
    sentence_starts = []
    paragraph_starts = []
    for block in files[f"dep/{name}.conllu"].strip().split("\n\n"):
        sentence_starts.append(len(starts))
        if not starts or "# newpar\n" in block:
            paragraph_starts.append(len(starts))
            if starts:
                text += "\n\n"
        for word, space, word_tags in _read_words(block):
            words.append(word)
            starts.append(len(text))
            tags.append(word_tags)
            text += word + space
    return Document(
        name=name,
        text=text,
        words=words,
        starts=np.array(starts),
        sentence_starts=np.array(sentence_starts),
        paragraph_starts=np.array(paragraph_starts),
        tags=np.array(tags),
        tree=read_tree(files[f"rst/lisp_binary/{name}.dis"]),
    )


def _read_words(sentence: str) -> Iterator[tuple[str, str, tuple[str, str, str]]]:
    """Yield each word, the space after it, and its part of speech, grammatical function and head distance."""
    contraction_end = 0
    contraction_notes = ""
    for line in sentence.split("\n"):
        if line.startswith("#"):
            continue
        number, word, _, _, part_of_speech, _, head, function, _, notes = line.split("\t")
        if "-" in number:
            contraction_end = int(number.partition("-")[2])
            contraction_notes = notes
        elif number.isdigit():
            if int(number) == contraction_end:
                notes += contraction_notes
            is_joined = int(number) < contraction_end or "SpaceAfter=No" in notes
            space = "" if is_joined else " "
            yield word, space, (part_of_speech, function, _reach(int(number), int(head)))


def _reach(word: int, head: int) -> str:
    """Name the side on which a word's head lies, and its distance on a logarithmic scale."""
    if head == 0:
        return "root"
    distance = head - word
    return f"{distance > 0}{min(abs(distance).bit_length(), 4)}"

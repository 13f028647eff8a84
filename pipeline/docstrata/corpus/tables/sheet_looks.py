"""What an .xlsx sheet shows besides its stored values: merged cells, and ids with leading zeros.

fastexcel gives neither, so they are read from the workbook's XML.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.etree import ElementTree
from zipfile import ZipFile

Cell = tuple[int, int]  # the row and the column, from 0

_BLOCK_BYTES = 2**20
_ADDRESS = re.compile(r"([A-Z]{1,3})(\d{1,7})")
_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]{1,3}\d{1,7}):([A-Z]{1,3}\d{1,7})["']""")
_LONGEST_MERGED_TAG = 100
# A format of zeros and fixed text, such as 000000, 00000\-0000 or "INV-"0000.
_FORMAT_PIECE = re.compile(r'0|"([^"]*)"|\\(.)|([- ()])')


@dataclass(frozen=True)
class Looks:
    """A sheet's merged ranges, and the cells that pad their numbers."""

    merged: list[tuple[Cell, Cell]] = field(default_factory=list)  # the first and the last cell of each
    padded: dict[Cell, str] = field(default_factory=dict)  # with the code of the format


def read_looks(archive: ZipFile, title: str) -> Looks:
    """Read the looks of the sheet with this title. Other kinds of workbook than .xlsx give none."""
    path = _sheet_path(archive, title)
    if path is None:
        return Looks()
    return Looks(_merged_ranges(archive, path), dict(_padded_cells(archive, path)))


def parse_address(address: str) -> Cell:
    """Return the row and the column of an address such as B7."""
    found = _ADDRESS.fullmatch(address)
    if found is None:
        raise ValueError(f"{address!r} is no cell's address")
    column = 0
    for letter in found[1]:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(found[2]) - 1, column - 1


def pad(digits: str, code: str) -> str:
    """Show a whole number as a format of zeros and fixed text does."""
    pieces = list(_FORMAT_PIECE.finditer(code))
    n_zeros = sum(piece[0] == "0" for piece in pieces)
    digits = digits.zfill(n_zeros)
    # The first zero takes any digits that the format has no room for.
    n_first = len(digits) - n_zeros + 1
    fillings = iter([digits[:n_first], *digits[n_first:]])
    return "".join(next(fillings) if piece[0] == "0" else "".join(piece.groups("")) for piece in pieces)


def _parse(archive: ZipFile, path: str) -> ElementTree.Element:
    if path not in archive.namelist():
        return ElementTree.Element("missing")
    return ElementTree.fromstring(archive.read(path))


def _sheet_path(archive: ZipFile, title: str) -> str | None:
    relations = _parse(archive, "xl/_rels/workbook.xml.rels")
    targets = {relation.get("Id"): relation.get("Target", "") for relation in relations}
    for sheet in _parse(archive, "xl/workbook.xml").iterfind(".//{*}sheet"):
        if sheet.get("name") == title:
            relation = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            path = posixpath.normpath(posixpath.join("/xl", targets.get(relation, ""))).lstrip("/")
            return path if path in archive.namelist() else None
    return None


def _merged_ranges(archive: ZipFile, path: str) -> list[tuple[Cell, Cell]]:
    """A search is many times faster than parsing every cell, and a text cannot hold a bare <."""
    found: set[tuple[bytes, bytes]] = set()
    tail = b""
    with archive.open(path) as sheet:
        while block := sheet.read(_BLOCK_BYTES):
            block = tail + block
            if b"mergeCell" in block:
                found.update(_MERGED.findall(block))
            tail = block[-_LONGEST_MERGED_TAG:]
    return sorted((parse_address(first.decode()), parse_address(last.decode())) for first, last in found)


def _padding_styles(archive: ZipFile) -> dict[str, str]:
    styles = _parse(archive, "xl/styles.xml")
    codes = {
        number_format.get("numFmtId"): number_format.get("formatCode", "").partition(";")[0]
        for number_format in styles.iterfind("{*}numFmts/{*}numFmt")
    }
    padding = {}
    for index, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
        code = codes.get(style.get("numFmtId"), "")
        if "00" in code and not _FORMAT_PIECE.sub("", code) and "0" in _FORMAT_PIECE.sub(_zeros_only, code):
            padding[str(index)] = code
    return padding


def _zeros_only(piece: re.Match[str]) -> str:
    return "0" if piece[0] == "0" else ""


def _padded_cells(archive: ZipFile, path: str) -> Iterator[tuple[Cell, str]]:
    styles = _padding_styles(archive)
    if not styles:
        return
    with archive.open(path) as sheet:
        for _, element in ElementTree.iterparse(sheet):
            tag = element.tag.rpartition("}")[2]
            is_number = tag == "c" and element.get("t", "n") == "n"
            if is_number and element.get("s") in styles and "r" in element.attrib:
                yield parse_address(element.attrib["r"]), styles[element.attrib["s"]]
            elif tag == "row":
                element.clear()

"""What an .xlsx file says beyond its values: merged cells, and formulas without a result."""

import io
import posixpath
import re
import zipfile
from typing import NamedTuple
from xml.etree import ElementTree

_FORMULA = re.compile(
    rb'<c r="([A-Z]+)(\d+)"[^>]*><f[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v>([^<]*)</v>)?'
)


class SheetFacts(NamedTuple):
    may_have_merges: bool = True  # Asking the parser takes as long as reading the values.
    uncalculated: dict[int, list[int]] | None = None  # the rows in each column, from 0


def sheet_facts(data: bytes, sheet: str) -> SheetFacts:
    """Those of one sheet. Nothing is known of the other kinds of workbook."""
    if not data.startswith(b"PK"):
        return SheetFacts()
    archive = zipfile.ZipFile(io.BytesIO(data))
    try:
        book = archive.read("xl/workbook.xml")
        xml = archive.read(_part_of(sheet, book, archive.read("xl/_rels/workbook.xml.rels")))
    except (KeyError, StopIteration, ElementTree.ParseError):
        return SheetFacts(may_have_merges="mimetype" not in archive.namelist())
    # A library that can't calculate leaves each result out, or stores 0 and asks for a new one.
    placeholders = (b"", b"0") if b'fullCalcOnLoad="1"' in book else (b"",)
    rows: dict[bytes, list[int]] = {}
    calculated = set()
    for cell in _FORMULA.finditer(xml) if b"</f>" in xml else ():
        is_empty_text = cell[3] == b"" and b't="str"' in cell[0]
        if (cell[3] or b"") in placeholders and not is_empty_text:
            rows.setdefault(cell[1], []).append(int(cell[2]) - 1)
        else:
            calculated.add(cell[1])
    uncalculated = {_column_number(c): found for c, found in rows.items() if c not in calculated}
    return SheetFacts(b"mergeCell" in xml, uncalculated)


def _part_of(sheet: str, book: bytes, links: bytes) -> str:
    """The member of the archive that holds a sheet."""
    entries = ElementTree.fromstring(book).iterfind(".//{*}sheet")
    entry = next(entry for entry in entries if entry.get("name") == sheet)
    link = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(r.attrib["Target"] for r in ElementTree.fromstring(links) if r.get("Id") == link)
    return posixpath.join("/xl", target).lstrip("/")


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1])) - 1

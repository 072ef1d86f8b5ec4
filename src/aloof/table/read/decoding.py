"""From bytes to UTF-8, which is all that the readers of text take."""

import codecs
import io
import re
from contextlib import suppress

from aloof.errors import AloofError
from aloof.messages import Message, some_of
from aloof.table.cells import Cells
from aloof.table.options import FORMATS, TableOptions
from aloof.table.spellings import quote

_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "gb18030")


def _not_text() -> AloofError:
    return AloofError(
        "binary-file",
        "It is binary, and in none of the formats {formats}. "
        "Export the table as CSV, or name its encoding with `encoding`.",
        formats=", ".join(FORMATS),
    )


def to_utf8(data: bytes, encoding: str) -> bytes:
    """The text as UTF-8 without a byte-order mark."""
    if not (encoding == "utf-8" and data.isascii()):
        try:
            text = data.decode(encoding)
            data = data if encoding == "utf-8" else text.encode()
        except UnicodeError as error:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise AloofError(
                "wrong-encoding",
                "Line {line} is not text in {encoding}. Name the encoding with `encoding`.",
                line=line,
                encoding=encoding,
            ) from error
    controls = len(re.findall(rb"[\x00-\x08\x0e-\x19]", data[:4096]))
    if 20 * controls > len(data[:4096]) + 40 or data.startswith(b"%PDF-"):
        raise _not_text()
    return data.removeprefix(codecs.BOM_UTF8)


def encoding_of(data: bytes) -> str:
    """UTF-8 if it fits, since chardet takes longer to load than a small file takes to score."""
    if not is_wide(data):
        with suppress(UnicodeError):
            if data.isascii() or data.decode():
                return "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"
        # Only the lines with other letters tell, and the first may come late in the file.
        data = b"".join(line for line in io.BytesIO(data) if not line.isascii())
    import chardet

    found = chardet.detect(data, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if found is None:
        raise _not_text()
    return found


def is_wide(data: bytes) -> bool:
    """UTF-16 and UTF-32 begin with a mark, or are full of zeros."""
    return data[:2] in (b"\xff\xfe", b"\xfe\xff") or 10 * data[:1000].count(0) > len(data[:1000])


def has_bare_returns(data: bytes) -> bool:
    """Whether lines end as on an old Mac."""
    return b"\n" not in data[: 2**16] and b"\r" in data[: 2**16]


def with_newlines(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def label_text(cells: Cells, format: str | None, encoding: str, options: TableOptions) -> Cells:
    """Note how the text was read."""
    cells.reading["encoding"] = encoding
    if format == "tsv" and cells.reading.get("separator") == "\t":
        cells.reading["format"] = "tsv"
    if not (options.encoding or encoding.startswith("utf")):
        names = sorted(cells.frame.columns, key=str.isascii)[:3]
        note = Message(
            "encoding-guessed",
            "The text was taken to be in {encoding}, in which its columns are called {names}. "
            "If any letters look wrong, set `encoding`.",
            encoding=encoding,
            names=some_of(list(map(quote, names)), 3, cells.frame.width),
        )
        cells.notes.append(note)
    return cells

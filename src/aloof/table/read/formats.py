"""What a file's name and first bytes say about its format."""

import codecs
import os
import re
import sys
from pathlib import Path

from aloof.errors import AloofError
from aloof.runtime.atomic import as_path
from aloof.table.options import TableOptions

# The module whose `open` reads and writes each kind of compressed file.
COMPRESSIONS = {
    ".gz": "gzip",
    ".bz2": "bz2",
    ".xz": "lzma",
    ".zst": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}
_WRITTEN = {
    "csv": (".csv", ".txt"),
    "tsv": (".tsv", ".tab"),
    "excel": (".xlsx",),
    "parquet": (".parquet", ".pq"),
    "arrow": (".arrow", ".feather", ".ipc"),
    "jsonl": (".jsonl", ".ndjson"),
}
_ONLY_READ = {
    "excel": (".xls", ".xlsm", ".xlsb", ".ods"),
    "json": (".json",),
    "arff": (".arff",),
    "npy": (".npy",),
}
_PARQUET = rb"PAR1[\x00-\x1f]"
# A tag at the start, and another that only markup has: <DATE>,<OPEN> is a header.
_MARKUP = (
    rb"(?is)MIME-Version:|(?=<).*?<(!doctype|!--|\?xml|/\w+>|(html|head|meta|body|div|table)[\s>])"
)
_SIGNATURES = {
    _PARQUET: "parquet",
    rb"ARROW1|\xff\xff\xff\xff": "arrow",
    rb"\x93NUMPY": "npy",
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": "excel",
}


def _suffix(path: str | os.PathLike[str]) -> str:
    """The extension before any that means compression."""
    name = Path(os.fspath(path).lower())
    return name.with_suffix("").suffix if name.suffix in COMPRESSIONS else name.suffix


def format_of(path: str | os.PathLike[str]) -> str | None:
    """The format that a name stands for, if any."""
    known = [*_WRITTEN.items(), *_ONLY_READ.items()]
    return next((format for format, suffixes in known if _suffix(path) in suffixes), None)


def output_format(path: str | os.PathLike[str]) -> str:
    """The format to write. Standard output, a pipe and a device take CSV."""
    if is_pipe(path):
        return format_of(path) or "csv"
    compressed = Path(path).suffix.lower() in COMPRESSIONS
    for format, suffixes in _WRITTEN.items():
        if _suffix(path) in suffixes and (not compressed or format in ("csv", "tsv", "jsonl")):
            return format
    raise AloofError(
        "unknown-output-format",
        "Cannot tell what to write to {path}. End its name with .csv, .tsv, .jsonl (each may "
        "have .gz after it), .xlsx, .parquet or .arrow.",
        path=os.fspath(path),
    )


def is_pipe(path: str | os.PathLike[str]) -> bool:
    """Whether a path is a standard stream, a pipe or a device, which can be passed over once."""
    return os.fspath(path) == "-" or Path(path).is_fifo() or Path(path).is_char_device()


def is_parquet_file(path: str | os.PathLike[str]) -> bool:
    """Whether a regular file begins as Parquet does."""
    if is_pipe(path) or not as_path(path).is_file():
        return False
    with as_path(path).open("rb") as file:
        return bool(re.match(_PARQUET, file.read(5)))


def identify(data: bytes, name: str, options: TableOptions) -> str | None:
    """The format that the first bytes or the name show, if any."""
    if not data or data.isspace():
        raise AloofError("empty-file", "It is empty. Check the export that made it.")
    signed = next((kind for start, kind in _SIGNATURES.items() if re.match(start, data)), None)
    format = options.format or signed or format_of(name)
    if format == "excel" and not (signed or options.format):
        format = None  # Many programs export text under the name .xls.
    if options.sheet is not None and format != "excel":
        raise AloofError(
            "no-workbook", "It is no workbook, so it has no sheets. Leave out `sheet`."
        )
    return format


def text_format(data: bytes, format: str | None, options: TableOptions) -> str | None:
    """The same, once the text can be read."""
    data = data[: 2**16].removeprefix(codecs.BOM_UTF8)
    start = data[:4096].lstrip()
    if options.format:
        return format
    if re.match(rb'(\[\s*)?\{\s*"[^"\n]*"\s*:', start):
        return "jsonl"
    if start[:1] in b"%@" and re.search(rb"(?im)^@relation\s", data):
        return "arff"
    if re.match(_MARKUP, start):
        raise AloofError(
            "web-page",
            "It is a web page or XML, not a table. Open it in a spreadsheet program, and save it "
            "as CSV or as .xlsx.",
        )
    return format


def format_of_head(head: bytes, name: str, options: TableOptions) -> str:
    """Both at once, from the start of a file that is not read whole."""
    format = identify(head, name, options)
    if format in (None, "csv", "tsv"):
        return text_format(head, format, options) or "csv"
    return format

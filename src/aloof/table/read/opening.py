"""From a path to its bytes: files, pipes, and what is within a compressed file."""

import io
import re
import sys
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from pathlib import Path
from typing import IO, NamedTuple

from aloof.errors import AloofError
from aloof.messages import Listing
from aloof.runtime.atomic import as_path
from aloof.table.cells import parsing
from aloof.table.limits import LARGEST_UNPACKED_TEXT
from aloof.table.read.formats import COMPRESSIONS, format_of, is_parquet_file
from aloof.table.spellings import quote

_PACKED = {rb"\x1f\x8b": ".gz", rb"BZh\d1AY": ".bz2", rb"\xfd7zXZ": ".xz", rb"\(\xb5/\xfd": ".zst"}


@contextmanager
def opening() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise AloofError(
            "cannot-open",
            "{cause}. Give the path of a readable file.",
            cause=error.strerror or str(error),
        ) from error


class Stamped(NamedTuple):
    """A file that is read more than once, and must be the same each time."""

    path: Path
    stamp: tuple[int, int]

    @classmethod
    def of(cls, path: str | Path) -> "Stamped":
        path = as_path(path).absolute()
        with opening():
            status = path.stat()
        return cls(path, (status.st_size, status.st_mtime_ns))

    def unchanged(self) -> Path:
        if Stamped.of(self.path) != self:
            raise AloofError(
                "file-changed", "It changed while it was being read. Run again once it is complete."
            )
        return self.path


def is_folder(path: str) -> bool:
    if not path:  # As from a shell variable that is not set. It would mean the current folder.
        raise AloofError("empty-name", "The input's name is empty. Name a file.")
    with opening():
        return path != "-" and as_path(path).is_dir()


def _listed(folder: Path) -> list[Path]:
    """Its files in natural order: part.2 comes before part.10."""
    # Writers keep their own notes under names that begin with a dot or an underscore.
    found = [
        file
        for file in folder.rglob("*")
        if not any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts)
        and file.is_file()
    ]
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda n: n[0].zfill(20), str(file)))


def parquet_paths(folder: Path) -> list[Path]:
    """The Parquet files at any depth."""
    return [
        file
        for file in _listed(folder)
        if file.suffix.lower() in (".parquet", ".pq", ".parq")
        or (format_of(file) is None and is_parquet_file(file))
    ]


def table_paths(folder: Path) -> list[Path]:
    """The tables at any depth; or none if all are Parquet, since those are parts of one.

    Beside other tables, a .txt or .json file is taken for notes about them.
    """
    found = [file for file in _listed(folder) if format_of(file) not in (None, "parquet")]
    others = [file for file in found if file.suffix.lower() not in (".txt", ".json")]
    parts = parquet_paths(folder)
    if not (found or parts):
        raise AloofError(
            "empty-folder", "It is a folder without tables. Give the path of a readable file."
        )
    return [*others, *parts] if others else [] if parts else found


@contextmanager
def open_bytes(path: str | Path) -> Iterator[IO[bytes]]:
    """A file, or standard input for `-`."""
    if path == "-" and sys.stdin.isatty():
        raise AloofError("nothing-piped", "Nothing is piped in. Pipe a table in, or name a file.")
    with opening():
        file = nullcontext(sys.stdin.buffer) if path == "-" else as_path(path).open("rb")
    with file as raw, parsing("a file or archive that can be read"):
        yield raw


def read_bytes(path: str) -> tuple[bytes, str]:
    """All that a file holds, unpacked, and the name that says its format."""
    with open_bytes(path) as file:
        raw = io.BytesIO(file.read())
        stream, name = unpacked(raw, path)
        if stream is raw:
            return raw.getvalue(), name
        whole = io.BytesIO()
        while whole.write(stream.read(2**24)):
            if whole.tell() > LARGEST_UNPACKED_TEXT:
                raise AloofError(
                    "unpacks-too-large",
                    "It unpacks to more than the limit of {limit:,} MiB. Unpack it first.",
                    limit=LARGEST_UNPACKED_TEXT // 2**20,
                )
    return whole.getvalue(), name


def unpacked(raw: IO[bytes], name: str) -> tuple[IO[bytes], str]:
    """The bytes within a compressed file, or `raw` itself, and the name that says their format."""
    start = raw.getvalue() if isinstance(raw, io.BytesIO) else raw.peek(16)  # type: ignore[attr-defined]
    if suffix := next((suffix for mark, suffix in _PACKED.items() if re.match(mark, start)), None):
        return import_module(COMPRESSIONS[suffix]).open(raw), name
    if not start.startswith(b"PK\x03\x04"):
        return raw, name
    archive = zipfile.ZipFile(raw)
    members = [m for m in archive.namelist() if not re.search(r"/$|^__MACOSX|\.DS_Store", m)]
    if {"[Content_Types].xml", "mimetype"}.intersection(members):  # A workbook.
        raw.seek(0)
        return raw, name
    if len(members) != 1:
        raise AloofError(
            "archive-of-many",
            "It is an archive of {members}. Unpack it, and name the files or their folder.",
            members=Listing(list(map(quote, members))),
        )
    return archive.open(members[0]), members[0]

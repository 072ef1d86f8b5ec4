"""Whether aloof may write to a path. No output ever replaces an input."""

import os
import sys
from pathlib import Path
from typing import Any

from aloof.errors import AloofError
from aloof.messages import Message
from aloof.runtime.atomic import as_path
from aloof.table.read.formats import format_of, is_pipe, output_format
from aloof.table.read.paths import paths_of


def check_destination(
    path: str | os.PathLike[str],
    *inputs: Any,
    is_table: bool = True,
    on_cluster: bool = False,
) -> None:
    """Refuse an output path before any work is done. Without `is_table`, any extension will do."""
    if os.fspath(path) == "-":
        return
    if not os.fspath(path):
        raise AloofError("empty-name", "The output's name is empty. Name a file.")
    is_folder = on_cluster and names_a_folder(path)
    try:
        obstacle = _obstacle(os.fspath(path), inputs, is_table=is_table, is_folder=is_folder)
    except OSError as error:
        template = "Cannot write {path}: {cause}. Choose another name."
        obstacle = Message("cannot-write", template, path=os.fspath(path), cause=error.strerror)
    if obstacle:
        raise AloofError.of(obstacle)
    if is_table and not is_folder:
        output_format(path)


def _obstacle(path: str, inputs: Any, is_table: bool, is_folder: bool) -> Message | None:
    target = as_path(path)
    sources = [name for source in inputs for name in paths_of(source) or ()]
    if target.is_dir() and not is_folder:
        return Message("output-is-folder", "{path} is a folder. Name a file in it.", path=path)
    if target.is_dir() and any(target.iterdir()):
        template = "{path} is a folder with files in it. Remove it, or use another name."
        return Message("output-is-folder", template, path=path)
    above = [folder for folder in target.resolve().parents if folder.is_dir()]
    if (is_table or target.exists()) and any(_is_input(f, s) for f in above for s in sources):
        template = "{path} is within the input, which is never changed. Write elsewhere."
        return Message("output-is-input", template, path=path)
    if target.is_file() and any(_is_input(target, source) for source in sources):
        template = "{path} is the input, which is never overwritten. Use another name."
        return Message("output-is-input", template, path=path)
    if not target.resolve().parent.is_dir():
        template = "Cannot write {path}: there is no folder {folder}. Create it."
        return Message("cannot-write", template, path=path, folder=str(target.parent))
    if not os.access(target if target.exists() else target.resolve().parent, os.W_OK):
        template = "Cannot write {path}: permission denied. Choose another place."
        return Message("cannot-write", template, path=path)
    return None


def names_a_folder(path: str | os.PathLike[str]) -> bool:
    """Whether a cluster's workers would write Parquet files into a folder of this name."""
    return not is_pipe(path) and (not Path(path).suffix or format_of(path) == "parquet")


def _is_input(target: Path, source: str) -> bool:
    """Whether `target` is the source, by any link or name, or is redirected to standard input."""
    try:
        status = os.fstat(sys.stdin.fileno()) if source == "-" else as_path(source).stat()
    except (OSError, ValueError):
        return False
    return os.path.samestat(status, target.stat())

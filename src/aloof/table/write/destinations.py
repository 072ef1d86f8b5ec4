"""Whether aloof may write to a path. No output ever replaces an input."""

import os
import sys
from pathlib import Path
from typing import Any

from aloof.errors import AloofError
from aloof.runtime.atomic import as_path
from aloof.table.read.formats import format_of, is_pipe, output_format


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
        raise AloofError("The output's name is empty. Name a file.")
    target, is_folder = as_path(path), on_cluster and names_a_folder(path)
    try:
        if target.is_dir() and not is_folder:
            raise AloofError(f"{path} is a folder. Name a file in it.")
        if target.is_dir() and any(target.iterdir()):
            raise AloofError(
                f"{path} is a folder with files in it. Remove it, or use another name."
            )
        above = [folder for folder in target.resolve().parents if folder.is_dir()]
        if (is_table or target.exists()) and any(
            _is_input(folder, source) for folder in above for source in inputs
        ):
            raise AloofError(
                f"{path} is within the input, which is never changed. Write elsewhere."
            )
        if target.is_file() and any(_is_input(target, source) for source in inputs):
            raise AloofError(f"{path} is the input, which is never overwritten. Use another name.")
        if not target.resolve().parent.is_dir():
            raise AloofError(f"Cannot write {path}: there is no folder {target.parent}. Create it.")
        if not os.access(target if target.exists() else target.resolve().parent, os.W_OK):
            raise AloofError(f"Cannot write {path}: permission denied. Choose another place.")
    except OSError as error:
        raise AloofError(f"Cannot write {path}: {error.strerror}. Choose another name.") from error
    if is_table and not is_folder:
        output_format(path)


def names_a_folder(path: str | os.PathLike[str]) -> bool:
    """Whether a cluster's workers would write Parquet files into a folder of this name."""
    return not is_pipe(path) and (not Path(path).suffix or format_of(path) == "parquet")


def _is_input(target: Path, source: Any) -> bool:
    """Whether `target` is the source, by any link or name, or is redirected to standard input."""
    if not isinstance(source, str | os.PathLike):
        return False
    try:
        status = os.fstat(sys.stdin.fileno()) if source == "-" else as_path(source).stat()
    except (OSError, ValueError):
        return False
    return os.path.samestat(status, target.stat())

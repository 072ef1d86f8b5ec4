"""Write a file so that it appears whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aloof.errors import AloofError, ScratchError


def as_path(name: str | os.PathLike[str]) -> Path:
    """With ~ as the home folder. `Path.expanduser` would raise on a name such as ~$book.xlsx."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block ends without an exception.

    The temporary path has the same extension. A failed write, as on a full disk, raises AloofError
    and leaves what was at `path` as it was.
    """
    try:
        path = as_path(path)
        if path.exists() and not (path.is_file() or path.is_dir()):
            yield path  # Renaming onto a pipe or /dev/null would destroy it.
            return
        target = Path(os.path.realpath(path))  # Write through a link, as open() does.
        temporary = target.with_name(f".aloof-{os.urandom(6).hex()}{path.suffix}")
        try:
            temporary.touch(exist_ok=False)
            if target.is_file():
                shutil.copymode(target, temporary)  # Before any data: a private file stays private.
            yield temporary
            temporary.replace(target)
        finally:
            with suppress(OSError):
                temporary.unlink()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise AloofError(
            "cannot-write",
            "Cannot write {path}: {cause}. Nothing there was changed. "
            "Check that the folder exists, is writable and has room.",
            path=str(path),
            cause=error.strerror or str(error),
        ) from error


@contextmanager
def atomic_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """The same for a folder of files. It may replace a file or an empty folder."""
    with atomic_path(path) as temporary:
        temporary.unlink()
        temporary.mkdir()
        try:
            yield temporary
            if (target := as_path(path).resolve()).is_file():
                target.unlink()
        except BaseException:
            shutil.rmtree(temporary, ignore_errors=True)
            raise


@contextmanager
def scratch_errors(folder: str) -> Iterator[None]:
    """Turn a failure of a scratch file into advice."""
    try:
        yield
    except OSError as error:
        raise ScratchError(
            "scratch-failed",
            "Cannot keep scratch data in {folder}: {cause}. Nothing was left "
            "there. Make room, or name another folder with `scratch`.",
            folder=folder,
            cause=error.strerror or str(error),
        ) from error

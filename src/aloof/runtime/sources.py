"""Digests of the source that compiled code can reach, which tell when it must be compiled again.

Machine code holds its helpers and the values of its constants, from whichever module. Numba's own
cache watches only the kernel's file.
"""

import functools
import hashlib
import re
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
# Only a module's own imports, as compiled code cannot see those in a function. Parsing the files
# would add a tenth of a second to each start, so a test holds this pattern to Python's parser.
_IMPORT = re.compile(rb"^(?:from|import) aloof([\w.]*)(?: import (\([^)]*\)|.*))?", re.MULTILINE)


@functools.cache
def source_digest(file: Path) -> str:
    """A digest of the contents of a module, and of aloof's modules that it imports at any remove.

    Ask while the module is being imported: later, the files may no longer be what is running.
    """
    reached, waiting = {file}, [file]
    while waiting:
        found = read_module(waiting.pop())[1] - reached
        reached |= found
        waiting += found
    return hashlib.sha256(b"".join(sorted(read_module(path)[0] for path in reached))).hexdigest()


@functools.cache
def read_module(file: Path) -> tuple[bytes, frozenset[Path]]:
    """A digest of the file, and the files of aloof's modules that it imports."""
    source = file.read_bytes()
    imported = set()
    for module, names in _IMPORT.findall(source):
        imported.add(found := _module_file(module.decode()))
        if found and found.name == "__init__.py":  # What is taken from a package may be a module.
            for name in re.findall(rb"\w+", names):
                imported.add(_module_file(f"{module.decode()}.{name.decode()}"))
    return hashlib.sha256(source).digest(), frozenset(filter(None, imported))


@functools.cache
def _module_file(name_in_package: str) -> Path | None:
    path = PACKAGE.joinpath(*name_in_package.split("."))
    return next(filter(Path.is_file, (path / "__init__.py", path.with_suffix(".py"))), None)

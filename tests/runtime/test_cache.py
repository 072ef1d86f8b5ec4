"""The compile cache saves time, and never changes an answer."""

import ast
import importlib
import os
import shutil
import sys
from pathlib import Path

import pytest

from aloof.runtime import cache, sources

MODULES = {
    "sample/__init__.py": "",
    "sample/deep/__init__.py": "",
    "sample/deep/constants.py": "STEP = 1\n",
    "sample/deep/helper.py": """
from aloof.runtime.jit import inline
from aloof.sample.deep import (
    constants,
)

@inline
def step(value):
    return value + constants.STEP
""",
    "sample/shapes.py": """
from typing import NamedTuple
from aloof.runtime.jit import compiled_methods

@compiled_methods
class Shape(NamedTuple):
    side: int

    def sample_area(self):
        return self.side * 10
""",
    "sample/unrelated.py": "STEP = 1\n",
    "sample/kernels.py": """
from aloof.runtime.jit import kernel
from aloof.sample.deep.helper import step

@kernel
def total(shapes):
    return step(shapes[0].sample_area())

@kernel
def negative(value):
    return -value
""",
}


class Install:
    """A small package inside aloof. `start` imports it afresh, as a new process would."""

    def __init__(self, root, monkeypatch):
        self.root, self.monkeypatch = root, monkeypatch
        self.built_in = root / "aloof" / "__pycache__" / "kernels"
        self.home = root / "home"
        for name, text in MODULES.items():
            (root / "aloof" / name).parent.mkdir(parents=True, exist_ok=True)
            (root / "aloof" / name).write_text(text)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        monkeypatch.setattr(cache.config, "CACHE_DIR", "")
        monkeypatch.setattr(cache, "user_cache_dir", lambda *_, **__: self.home)
        self.use(root / "aloof")

    def use(self, package):
        self.monkeypatch.setattr(
            "aloof.__path__", [*sys.modules["aloof"].__path__[:1], str(package)]
        )
        self.monkeypatch.setattr(sources, "PACKAGE", package)
        self.monkeypatch.setattr(cache, "PACKAGE", package)

    def edit(self, name, old, new):
        path = self.root / "aloof" / "sample" / name
        path.write_text(path.read_text().replace(old, new))

    def forget(self):
        for name in [name for name in sys.modules if name.startswith("aloof.sample")]:
            del sys.modules[name]
        for memo in (sources.source_digest, sources.read_module, sources._module_file):
            memo.cache_clear()
        cache.cache_folders.cache_clear()
        cache._evict.cache_clear()

    def start(self):
        self.forget()
        self.shapes = importlib.import_module("aloof.sample.shapes")
        self.kernels = importlib.import_module("aloof.sample.kernels")
        return self

    def total(self):
        """The answer, and whether it had to be compiled."""
        return self.kernels.total((self.shapes.Shape(2),)), bool(self.kernels.total._cache_misses)

    def negative(self):
        return self.kernels.negative(3), bool(self.kernels.negative._cache_misses)


@pytest.fixture
def install(tmp_path, monkeypatch):
    install = Install(tmp_path, monkeypatch)
    yield install
    install.forget()


def test_an_edit_recompiles_what_can_reach_it_and_nothing_else(install):
    assert install.start().total() == (21, True)
    install.edit("unrelated.py", "1", "2")
    assert install.start().total() == (21, False)
    install.edit("deep/constants.py", "1", "2")
    assert install.start().total() == (22, True)
    install.edit("shapes.py", "10", "20")
    assert install.start().total() == (42, True)


def test_an_edit_under_a_running_process_does_not_file_old_code_as_new(install):
    install.start().edit("deep/constants.py", "1", "2")
    assert install.total() == (21, True)
    assert install.start().total() == (22, True)


def test_a_moved_install_keeps_its_cache(install, tmp_path):
    install.start().negative()
    install.use(shutil.copytree(tmp_path / "aloof", tmp_path / "moved", copy_function=shutil.copy))
    assert install.start().negative() == (-3, False)


def test_a_damaged_entry_is_compiled_again_and_mended(install):
    install.start().kernels.negative(3.0)
    (other,) = install.built_in.iterdir()
    install.negative()
    (entry,) = set(install.built_in.iterdir()) - {other}
    whole = entry.read_bytes()
    flipped = whole[:900] + bytes([whole[900] ^ 1]) + whole[901:]
    for damaged in (b"", whole[: len(whole) // 2], flipped, other.read_bytes()):
        entry.write_bytes(damaged)
        assert install.start().negative() == (-3, True)
        assert install.start().negative() == (-3, False)


def test_a_full_disk_costs_only_time(install, monkeypatch):
    def fill(path, contents):
        with path.open("wb") as file:
            file.write(contents[:100])
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill)
    assert install.start().negative() == (-3, True)
    assert not [*install.built_in.iterdir(), *install.home.iterdir()]


@pytest.mark.parametrize("chosen", [False, True])
def test_a_read_only_install_uses_its_own_entries_and_adds_to_the_users(
    install, monkeypatch, chosen
):
    install.start().negative()
    write = cache._write_entry

    def write_elsewhere(path, payload):  # Permissions would not stop a test that runs as root.
        if path.parent == install.built_in:
            raise PermissionError
        write(path, payload)

    monkeypatch.setattr(cache, "_write_entry", write_elsewhere)
    monkeypatch.setattr(os, "access", lambda *_: False)
    monkeypatch.setattr(cache.config, "CACHE_DIR", str(install.home) if chosen else "")
    assert install.start().negative() == (-3, False)
    assert install.kernels.negative(0.5) == -0.5
    assert len(list(install.home.rglob("*.kernel"))) == 1
    assert install.start().kernels.negative(0.5) == -0.5
    assert install.negative() == (-3, False)


def test_the_entries_unused_for_longest_make_room(install, monkeypatch):
    install.start().negative()
    (used,) = install.built_in.iterdir()
    stale = Path(shutil.copy(used, used.with_name("old.kernel")))
    os.utime(used, (1, 1))
    os.utime(stale, (2, 2))
    monkeypatch.setattr(cache, "MOST_BYTES", used.stat().st_size)
    install.start().negative()
    install.kernels.negative(0.5)
    assert used.exists()
    assert not stale.exists()


def module_level_imports(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "The cache does not follow relative imports."
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
            yield from module_level_imports(node.orelse)
        elif not isinstance(node, ast.FunctionDef):
            yield from module_level_imports(ast.iter_child_nodes(node))


def test_the_digest_follows_every_import_that_compiled_code_could_use():
    files = {
        ".".join(path.relative_to(sources.PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in sources.PACKAGE.rglob("*.py")
    }
    for path in files.values():
        imported = module_level_imports(ast.parse(path.read_bytes()).body)
        assert {files[name] for name in imported if name in files} <= sources.read_module(path)[1]

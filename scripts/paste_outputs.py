"""Run the console blocks of some pages, and paste what they print. `make docs` runs it.

A command that shows no output gets none. An output that ends in `...` keeps its number of
paragraphs. A command may fail only if `echo $?` follows it.
"""

import io
import os
import re
import shlex
import tempfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from aloof import cli

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "docs" / "tutorial.md", ROOT / "docs" / "troubleshooting.md"]
# A command, and the lines up to the next one or the end of the block.
STEP = re.compile(r"^\$ (.*)\n((?:(?!\$ |```).*\n)*)", re.MULTILINE)
WIDTH = 100


class Shell:
    """The few commands that those pages use. aloof runs in this process, which is far quicker."""

    def __init__(self) -> None:
        self.status, self._last = 0, ""

    def run(self, command: str) -> str:
        if command == "echo $?":
            status, self.status = self.status, 0
            return f"{status}\n"
        self.require_success()
        match shlex.split(command, comments=True):
            case ["aloof", *arguments]:
                return self._aloof(arguments)
            case ["head", "-n", count, path]:
                lines = Path(path).read_text(encoding="utf-8").splitlines(keepends=True)
                return "".join(lines[: int(count)])
            case ["pip" | "make", *_]:
                return ""
        raise ValueError(f"This command cannot be run here: {command}")

    def require_success(self) -> None:
        if self.status:
            raise RuntimeError(f"aloof {self._last} ended with status {self.status}")

    def _aloof(self, arguments: list[str]) -> str:
        self._last = shlex.join(arguments)
        with (
            redirect_stdout(io.StringIO()) as output,
            redirect_stderr(io.StringIO()) as errors,
            patch("aloof.cli.display._WIDTH_WITHOUT_TERMINAL", WIDTH),
            patch.dict(os.environ, COLUMNS=str(WIDTH)),
        ):
            self.status = cli.run(arguments)
        # Otherwise standard error has only progress, which depends on the machine.
        verdicts = re.findall(r"^(?:Failed|Error): .*\n", errors.getvalue(), re.MULTILINE)
        return output.getvalue() + "".join(verdicts)


def with_outputs(text: str) -> str:
    shell = Shell()

    def paste(step: re.Match[str]) -> str:
        command, shown = step.groups()
        printed = re.sub(r" +\n", "\n", shell.run(command))
        if shown.endswith("...\n"):
            paragraphs = printed.split("\n\n")[: shown.count("\n\n") + 1]
            printed = "\n\n".join(paragraphs).rstrip() + "\n...\n"
        return f"$ {command}\n{printed if shown else ''}"

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        text = STEP.sub(paste, text)
    shell.require_success()
    return text


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(with_outputs(page.read_text(encoding="utf-8")), encoding="utf-8")

"""What the report is made from."""

import os
from typing import Any

from aloof.model.prepare import name_group
from aloof.model.run import Run
from aloof.report import rendering


class _Group:
    def __init__(self, key: Any, members: Any, detector: Any) -> None:
        self.name, self.members, self.detector = name_group(key), members, detector


class _Shown:
    """A run in memory, as the report reads it."""

    def __init__(self, run: Run) -> None:
        self._run, self.explainer = run, run.scored.explainer(run.view)
        assert self.explainer
        self.fitted, self.notes, self.summary = run.is_fitted, list(map(str, run.notes)), run.facts
        self._groups = {
            key: _Group(key, members, run.model.detectors[key])
            for key, members in self.explainer.prepared.groups.items()
        }
        self.groups = list(self._groups.values())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)

    def group_of(self, row: int) -> Any:
        assert self.explainer
        return self._groups.get(self.explainer.group_keys([row])[0])  # type: ignore[arg-type]


def write_report(run: Run, path: str | os.PathLike[str]) -> None:
    rendering.write_report(_Shown(run.whole()), path)


def figures(run: Run, x: str | None, y: str | None) -> dict[str, Any]:
    return rendering.plotly_figures(_Shown(run.whole()), x, y)


def for_notebook(run: Run) -> str | None:
    return rendering.render_for_notebook(_Shown(run)) if run.scored.explainer(run.view) else None

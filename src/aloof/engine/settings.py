"""The options that steer a search without changing its answers."""

from dataclasses import dataclass

from aloof.engine.devices import find_device
from aloof.runtime.options import option, require_choice, require_count

TRAVERSALS = ("auto", "tree", "dense")  # These can answer every question.
COUNT_ALGORITHMS = ("cell", "nested-loop")
NEAREST_ALGORITHMS = ("hypersphere",)
ALGORITHMS = (*TRAVERSALS, *COUNT_ALGORITHMS, *NEAREST_ALGORITHMS)
DEVICES = ("cpu", "cuda")


@dataclass(frozen=True)
class SearchSettings:
    algorithm: str = option("auto", f"How to search: {', '.join(ALGORITHMS)}.")
    threads: int | None = option(None, "Threads to use. By default, one for each core.")
    device: str = option("cpu", "Where to compare rows: cpu, or cuda for an NVIDIA GPU.")

    def __post_init__(self) -> None:
        require_choice("algorithm", self.algorithm, ALGORITHMS)
        if self.threads is not None:
            require_count("threads", self.threads)
        require_choice("device", self.device, DEVICES)
        if self.device == "cuda":
            find_device()  # so that a missing GPU is reported before a large file is read

    @property
    def traversal(self) -> str:
        """The algorithm for a question that the special ones do not answer."""
        return self.algorithm if self.algorithm in TRAVERSALS else "auto"

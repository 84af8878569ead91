"""Progress over a chain of stages, as one share that never goes back."""

from collections.abc import Mapping

from unbabble.jobs.report import Progress


class Chain:
    """A `Progress` for the stages to report to. `weights` gives each step's share of the time, by its name."""

    def __init__(self, progress: Progress | None, weights: Mapping[str, float]) -> None:
        self._progress, self._weights = progress, weights
        self._name, self._passes, self._shares = "", 1, dict[str, float]()
        self._begun, self._span, self._done = 0.0, 0.0, 0.0

    def step(self, name: str, parts: int = 1, passes: int = 1) -> None:
        """Begin a step, or one of its `parts`, which reads its sound about `passes` times under different names."""
        self._begun, self._span = self._begun + self._span, self._weights[name] / parts / sum(self._weights.values())
        self._name, self._passes, self._shares = name, passes, {}
        self("", 0.0)

    def __call__(self, stage: str, share: float) -> None:
        self._shares[stage] = max(share, self._shares.get(stage, 0.0))
        self._done = max(self._done, self._begun + self._span * min(sum(self._shares.values()) / self._passes, 1))
        if self._progress:
            self._progress(self._name, min(self._done, 1.0))

"""What every method for several microphones returns."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from unbabble.dsp.arrays import Floats

Blocks = Callable[[], Iterator[Floats]]  # each call is one pass, which yields (voices, any length)


@dataclass(frozen=True, eq=False)
class Split:
    count: int
    blocks: Blocks
    panned_away: dict[int, int] = field(default_factory=dict)  # as in `Findings`
    other_sources: int = 0

    def without(self, speechless: NDArray[np.bool_]) -> Self:
        """Leave out these sources. They were separated all the same, which keeps them off the voices' tracks."""
        if not speechless.any():
            return self
        kept = np.flatnonzero(~speechless).tolist()
        panned_away = {new: self.panned_away[old] for new, old in enumerate(kept) if old in self.panned_away}
        return type(self)(len(kept), lambda: (b[kept] for b in self.blocks()), panned_away, self.count - len(kept))

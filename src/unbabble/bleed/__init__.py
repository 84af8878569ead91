"""One microphone per person: cancel what leaks between the tracks."""

from unbabble.bleed.api import debleed, debleed_sources
from unbabble.bleed.plan import Findings

__all__ = ["Findings", "debleed", "debleed_sources"]

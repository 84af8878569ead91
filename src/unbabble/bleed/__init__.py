"""One microphone per person: cancel what leaks between the tracks."""

from unbabble.bleed.api import Findings, debleed, debleed_sources

__all__ = ["Findings", "debleed", "debleed_sources"]

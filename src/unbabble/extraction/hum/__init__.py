"""Mains hum and whine, which a mask removes in pauses but not under speech, so that they pump."""

from unbabble.extraction.hum.live import LiveHum
from unbabble.extraction.hum.subtraction import hop_at, subtract_hum

__all__ = ["LiveHum", "hop_at", "subtract_hum"]

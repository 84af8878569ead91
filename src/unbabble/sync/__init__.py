"""Recorders' clocks: when each started, how fast it ran, and where it dropped out."""

from unbabble.sync.alignment import find_clocks
from unbabble.sync.clock import Clock, on_first_clock

__all__ = ["Clock", "find_clocks", "on_first_clock"]

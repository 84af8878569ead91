"""A room's echo: measure it, and remove it."""

from unbabble.reverb.api import Findings, dereverb, dereverb_source

__all__ = ["Findings", "dereverb", "dereverb_source"]

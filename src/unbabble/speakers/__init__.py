"""Who speaks when, and whether one of them is the person in a sample. `docs/speakers.md` describes the method."""

from unbabble.speakers.diarization import Diarization, Turn, diarize_source
from unbabble.speakers.verification import Match

__all__ = ["Diarization", "Match", "Turn", "diarize_source"]

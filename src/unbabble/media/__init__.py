"""Reading and writing sound and video, in blocks."""

from unbabble.media.formats import FORMATS, READABLE, format_of
from unbabble.media.reader import decoding, is_recording, open_recording, open_tracks, read
from unbabble.media.recording import Recording
from unbabble.media.remux import suffix_for
from unbabble.media.writer import Writer, write

__all__ = [
    "FORMATS",
    "READABLE",
    "Recording",
    "Writer",
    "decoding",
    "format_of",
    "is_recording",
    "open_recording",
    "open_tracks",
    "read",
    "suffix_for",
    "write",
]

"""One microphone: take a voice out of noise and other talkers."""

from unbabble.extraction.api import METHODS, extract, extract_source
from unbabble.extraction.enrolment import enroll, enroll_sources
from unbabble.extraction.findings import Findings
from unbabble.extraction.stream import ExtractStream
from unbabble.extraction.voice import Voice

__all__ = [
    "METHODS",
    "ExtractStream",
    "Findings",
    "Voice",
    "enroll",
    "enroll_sources",
    "extract",
    "extract_source",
]

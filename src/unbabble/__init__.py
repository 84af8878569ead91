"""Take voices out of recordings. Names load on first use, so that importing costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from unbabble.errors import UnbabbleError

if TYPE_CHECKING:
    from unbabble import evaluation
    from unbabble.bleed import debleed
    from unbabble.extraction import ExtractStream, Voice, enroll, extract
    from unbabble.media import read, write
    from unbabble.reverb import dereverb
    from unbabble.separation import SeparateStream, separate
    from unbabble.separation.diarizing import diarize
    from unbabble.speakers import Turn

__all__ = [
    "ExtractStream",
    "SeparateStream",
    "Turn",
    "UnbabbleError",
    "Voice",
    "debleed",
    "dereverb",
    "diarize",
    "enroll",
    "evaluation",
    "extract",
    "read",
    "separate",
    "write",
]

_HOMES = {
    "ExtractStream": "extraction",
    "SeparateStream": "separation",
    "Turn": "speakers",
    "Voice": "extraction",
    "debleed": "bleed",
    "dereverb": "reverb",
    "diarize": "separation.diarizing",
    "enroll": "extraction",
    "extract": "extraction",
    "read": "media",
    "separate": "separation",
    "write": "media",
}


def __getattr__(name: str) -> Any:
    if name == "evaluation":
        return import_module("unbabble.evaluation")
    if name not in _HOMES:
        raise AttributeError(f"module 'unbabble' has no attribute {name!r}")
    return getattr(import_module(f"unbabble.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

"""A voice as the network needs it."""

from weakref import WeakKeyDictionary

from unbabble.extraction.voice import Voice
from unbabble.models.guided.features import Guidance, guide_of

_known: WeakKeyDictionary[Voice, dict[bool, Guidance]] = WeakKeyDictionary()


def enrolled(voice: Voice, lookahead: bool) -> Guidance:
    """Made once for each voice, since a batch or a server uses one many times."""
    forms = _known.setdefault(voice, {})
    if lookahead not in forms:
        forms[lookahead] = guide_of(voice.audio, voice.rate, lookahead)
    return forms[lookahead]

"""Chooses a method for microphones that are all live. Each is imported when it is needed, as most load numba."""

import functools

from unbabble.errors import UnbabbleError
from unbabble.separation.findings import Kind
from unbabble.separation.instantaneous.directions import ALL_FRAMES, Patches, is_instantaneous
from unbabble.separation.instantaneous.recording import separate_instantaneous
from unbabble.separation.microphones import Microphones
from unbabble.separation.split import Split


def split(mics: Microphones, patches: Patches, speakers: int | None, method: str) -> tuple[Kind, Split]:
    """Find and count the voices of two or more microphones. They are separated as the blocks are read."""
    kind: Kind = "instantaneous" if is_instantaneous(mics, patches) else "room"
    if method == "kurtosis":
        from unbabble.separation.kurtosis import separate_by_kurtosis

        count = speakers or (mics.channels if kind == "room" else Patches(mics, ALL_FRAMES).peaks(None).shape[1])
        return kind, Split(count, functools.partial(separate_by_kurtosis, mics, count))
    if method == "auto" and kind == "instantaneous":
        return kind, separate_instantaneous(mics, patches, speakers)

    from unbabble.separation.room.recording import by_full_rank, by_iva, separate_room

    if method == "auto":
        return kind, separate_room(mics, speakers, by_full_rank)
    check_enough_microphones(method, speakers or 1, mics.channels)
    voices = separate_room(mics, speakers, by_iva, quick=mics.sampled_whole)
    check_enough_microphones(method, voices.count + voices.other_sources, mics.channels)
    return kind, voices


def check_enough_microphones(method: str, speakers: int, mics: int) -> None:
    """Refuse a job that a demixing matrix cannot do."""
    if speakers > mics:
        raise UnbabbleError(
            f"{method} needs a microphone for each voice, and has {mics} for {speakers}; "
            "check the number of speakers, or separate a recording with the method auto, which needs only two"
        )

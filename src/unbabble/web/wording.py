"""Findings and errors in the page's words, which name its controls and never a command or an option."""

import re
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from unbabble.jobs import Finding
from unbabble.web.files import File

NOTHING = -80  # dB by which the highest peak of what was removed lies under the recording's; a last bit of rounding
LITTLE = -35  # dB by which all that was removed lies under the recording

REMEDIES = {
    "speechless_source": "You can hear it under “Removed”. If it should have a track, set “How many talk?”.",
    "speechless_track": "If it is music, take it out of the recordings and choose it as the intro, outro or music.",
    "counted": "If that is wrong, set “How many talk?” and split again.",
}
OF_RESULTS = {"far_quieter", "silent_result"}  # on the server, a result is named as its input is
FOR_THE_COMMAND = re.compile(
    r"--\w|`|\bunbabble\.|\b(?:with|use|run) (?:enroll|extract|separate|debleed|dereverb|diarize)\b"
)


def worded(findings: Iterable[Finding]) -> list[Finding]:
    """Each finding once, with the control that mends it."""
    once = {finding.text: finding for finding in findings}.values()
    return [replace(each, text=_sentence(each)) for each in once]


def _sentence(finding: Finding) -> str:
    text = finding.text
    if finding.kind in OF_RESULTS:
        name = finding.values["name"]
        text = text.replace(name, f"{'The' if text.startswith(name) else 'the'} result for {name}", 1)
    return f"{text} {REMEDIES.get(finding.kind, '')}".strip()


def worded_error(message: str) -> str:
    """An error is "cause; remedy". A remedy that only the command or the library offers is left out."""
    cause, _, remedy = message.rpartition("; ")
    return cause if cause and FOR_THE_COMMAND.search(remedy) else message


def how_little(original: File, residual: File) -> Finding | None:
    """Says so if a job left a recording as it was, or nearly."""
    whole, removed = (file.sound.peaks.astype(float) for file in (original, residual))
    if removed.max() <= whole.max() * 10 ** (NOTHING / 20):
        text = f"Nothing was removed from {original.name}: the result is the same as the recording."
        return Finding("unchanged", text, warning=True)
    if np.linalg.norm(removed) <= np.linalg.norm(whole) * 10 ** (LITTLE / 20):
        return Finding("barely_changed", f"Very little was removed from {original.name}, so it sounds much the same.")
    return None

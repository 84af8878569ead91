"""What `debleed` found, in words."""

from collections.abc import Iterator, Sequence
from typing import Any

from unbabble.bleed import Findings
from unbabble.bleed.plan import ROUND_TRIP
from unbabble.jobs.report import Finding


def bleed_findings(findings: Findings, labels: Sequence[str]) -> list[Finding]:
    """`labels` are the names by which the user knows the tracks. Values count tracks from 0."""
    return [
        Finding(kind, text, {"track": k, **values}, warning=kind == "ownerless")
        for k in range(len(labels))
        for about in (_role, _timing)
        for kind, text, values in about(k, findings, labels)
    ]


def _role(k: int, findings: Findings, labels: Sequence[str]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    name, alignment = labels[k], findings.alignments[k]
    if alignment.silent:
        yield "silent_track", f"Nothing is heard in {name}, so it is left as it is.", {}
    elif not alignment.clock.related:
        yield "unrelated", f"No sound of the others is in {name}, so it has no bleed and is left as it is.", {}
    elif k in findings.mixes:
        yield "mix_down", f"Left {name} as it is, since it is a mix of other tracks.", {}
    elif k in findings.ownerless:
        text = f"Left {name} as it is, since nobody speaks into it more closely than into another microphone."
        yield "ownerless", text, {}
    elif (first := alignment.copy_of) is not None:
        yield "copy", f"Took {name} for a copy of {labels[first]}, so neither is removed from the other.", {"of": first}
    elif (first := findings.second_microphones.get(k)) is not None:
        text = f"The same person is on {name} and {labels[first]}, and is kept on both."
        yield "second_microphone", text, {"of": first}
    if k in findings.hardly_speaking:
        yield "hardly_speaks", f"The owner of {name} hardly speaks.", {}
    if k in findings.without_bleed:
        yield "no_bleed", f"No bleed was found in {name}, so it is left as it is.", {}


def _timing(k: int, findings: Findings, labels: Sequence[str]) -> Iterator[tuple[str, str, dict[str, Any]]]:
    name, clock, reference = labels[k], findings.clocks[k], findings.alignments[k].reference
    if clock.offset or clock.drift:
        start = f"{abs(clock.offset):.4f} s {'after' if clock.offset > 0 else 'before'} {labels[reference]}"
        pace = f"{abs(clock.drift):.1f} ppm {'fast' if clock.drift >= 0 else 'slow'}"
        values = {"reference": reference, "offset": clock.offset, "drift": clock.drift}
        yield "clock", f"The sound of {name} starts {start}, and its clock runs {pace}.", values
    for when, lost in clock.dropouts:
        verb = "skips ahead" if lost > 0 else "falls behind"
        text = f"At {when // 60:.0f}:{when % 60:04.1f}, {name} {verb} by {abs(lost) * 1000:.0f} ms."
        yield "dropout", text, {"when": when, "lost": lost}
    for other in range(k):
        there, back = findings.delays.get((k, other)), findings.delays.get((other, k))
        if there is not None and back is not None and (seconds := there + back) >= ROUND_TRIP:
            text = f"A call's echo runs both ways between {labels[other]} and {name}, in {seconds * 1000:.0f} ms."
            yield "call_echo", text, {"with": other, "round_trip": seconds}

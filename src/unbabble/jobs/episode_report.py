"""What `mix` found in each track and did to it, as a row for scripts and as a line for people."""

from collections.abc import Iterator
from typing import Any

from unbabble.jobs.episode import Microphone
from unbabble.jobs.extracting import removed_findings
from unbabble.jobs.report import Finding
from unbabble.mixing.activity import Decibels


def track_row(track: Microphone, start: float, gains: Decibels | None, ownerless: bool) -> dict[str, Any]:
    """`start` is the length of the intro. A track that was left out has no `gains`."""
    return {
        "name": track.label,
        "offset": start + track.clock.offset,
        "drift": track.clock.drift,
        "related": track.clock.related,
        "left_out": track.left_out,
        "ownerless": ownerless,
        "bleed_removed": track.bleed,
        "noise_removed": track.noise is not None,
        "echo_removed": track.echo is not None and not track.echo.dry,
        "decay_time": track.echo and track.echo.decay_time,
        "removed": (start + track.clock.to_timeline(track.noise.removed if track.noise else [])).round(2).tolist(),
        "speech": gains is not None and bool(track.speech().any()) and bool(track.powers.any()),
        "gain": None if gains is None else [round(float(gain), 1) for gain in (gains.min(), gains.max())],
    }


def track_findings(k: int, track: Microphone, row: dict[str, Any], others_related: bool) -> Iterator[Finding]:
    name, values = track.label, {"track": k, **row}
    if track.left_out:
        yield Finding(
            "left_out", f"{name} is a {track.left_out} of what other tracks hold, so it was left out.", values
        )
        return
    yield Finding("track", f"{name}: {'; '.join(_done(track, row))}.", values)
    yield from removed_findings(row["removed"], name)
    if not row["speech"]:
        yield Finding("speechless_track", f"No speech was found in {name}.", values, warning=True)
    elif row["ownerless"]:
        yield Finding("ownerless", f"{name} holds only voices that other tracks hold, so it was kept low.", values)
    elif others_related and not track.clock.related:
        text = f"{name} shares no sound with the other tracks, so it was taken to start with them."
        yield Finding("unaligned", text, values, warning=True)


def _done(track: Microphone, row: dict[str, Any]) -> Iterator[str]:
    if round(track.clock.offset, 3):
        yield f"starts {track.clock.offset:.3f} s in"
    if round(track.clock.drift):
        yield f"its clock ran {abs(track.clock.drift):.0f} ppm {'fast' if track.clock.drift > 0 else 'slow'}"
    if track.clock.dropouts:
        yield f"{len(track.clock.dropouts)} dropout(s) bridged"
    if removed := [kind for kind in ("bleed", "noise", "echo") if row[f"{kind}_removed"]]:
        yield " and ".join(filter(None, (", ".join(removed[:-1]), removed[-1]))) + " removed"
    low, high = (f"{gain:+.0f}" for gain in row["gain"])
    yield f"gain {low} dB" if low == high else f"gain {low} to {high} dB"

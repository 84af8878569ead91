"""`score`, from files."""

from collections.abc import Sequence
from pathlib import Path

from unbabble.dsp.source import Source
from unbabble.errors import UnbabbleError
from unbabble.evaluation import score_sources
from unbabble.jobs.report import PathLike, Progress, Report, damage
from unbabble.jobs.sources import Excerpt, Stacked, Watched, open_input
from unbabble.media import Recording

MEASURES = ("si_sdr", "sdr", "sir", "sar")
MOST_DIFFERENCE = 0.1  # seconds; lossy files are padded by less


def score_files(
    estimates: Sequence[PathLike], references: Sequence[PathLike], *, progress: Progress | None = None
) -> Report:
    """Score results against the true sounds, in dB. Each channel counts as one sound, and the best pairing is found."""
    if not estimates or not references:
        raise UnbabbleError("scoring needs a result and the true sound; give at least one of each")
    guesses, truths = ([open_input(path, progress) for path in paths] for paths in (estimates, references))
    recordings = guesses + truths
    first, samples = truths[0], min(each.samples for each in recordings)
    for each in recordings:
        if each.rate != first.rate or abs(each.seconds - first.seconds) > MOST_DIFFERENCE:
            raise UnbabbleError(
                f"{each.path} has {each.seconds:.2f} s at {each.rate} Hz, and {first.path} has {first.seconds:.2f} s "
                f"at {first.rate} Hz; give files of one rate and length"
            )
    scores = score_sources(_stacked(truths, samples), Watched(_stacked(guesses, samples), progress))
    guess_names = _labels(guesses)
    rows = [
        {"reference": label, "estimate": guess_names[scores.order[k]]}
        | {measure: float(getattr(scores, measure)[k]) for measure in MEASURES}
        for k, label in enumerate(_labels(truths))
    ]
    paths = [Path(path) for path in (*estimates, *references)]
    return Report("score", paths, [], damage(recordings), {"scores": rows})


def _stacked(recordings: Sequence[Recording], samples: int) -> Source:
    return Stacked(Excerpt(recordings[0], 0, samples), recordings[1:])


def _labels(recordings: Sequence[Recording]) -> list[str]:
    return [
        f"{each.path}, channel {k + 1}" if each.channels > 1 else str(each.path)
        for each in recordings
        for k in range(each.channels)
    ]

"""A finished result at another strength or in another format, without doing the job again."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from unbabble.dsp.source import Follower
from unbabble.jobs.outputs import outputs
from unbabble.jobs.report import DEFAULTS, Progress, Report
from unbabble.jobs.sources import Watched, open_input


def export_file(parts: Sequence[tuple[Path, float]], output: Path, *, progress: Progress | None = None) -> Report:
    """Write the sum of files of one shape, each times its gain, with the coding, tags and picture of the first."""
    paths, gains = [path for path, _ in parts], [gain for _, gain in parts]
    with outputs(paths, DEFAULTS, progress) as files:
        first, *others = recordings = [open_input(path, progress) for path in paths]
        peak = sum(gain * each.peak for gain, each in zip(gains, recordings, strict=True))
        track = files.track(output, "result", first, replace(first, peak=peak))
        followers = [Follower(each) for each in others]
        for block in Watched(first, progress).blocks("Writing"):
            mixed = gains[0] * block
            for gain, follower in zip(gains[1:], followers, strict=True):
                mixed += gain * follower.take(block.shape[1])
            track.write(mixed)
    return Report("export", paths, files.written, files.findings)

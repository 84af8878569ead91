"""The commands that work on files. Their docstrings are their help."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from unbabble import jobs as work
from unbabble.cli.display import progress_display, say, show, show_json
from unbabble.cli.parameters import (
    Common,
    Files,
    Force,
    Jobs,
    Json,
    Known,
    Output,
    SaveVoices,
    Scheduler,
    Spans,
    Speakers,
    Strength,
    Time,
    Voices,
    options_but,
)
from unbabble.cli.running import run, run_each
from unbabble.errors import UnbabbleError
from unbabble.jobs.report import ALL_STAGES, DEFAULTS, Options, Stages


def demo(
    job: Literal["extract", "separate", "debleed", "dereverb", "mix"] | None = None,
    /,
    *,
    output: Output = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Mix two synthetic voices with noise and echo, clean them up, and print the gain.

    Args:
        job: The one example to run. By default, extract and separate.
        output: The folder for the sound before and after. By default a new one, unbabble-demo.
    """
    from unbabble.jobs.demo import fresh_folder

    folder = fresh_folder() if output is None else Path(output)
    reports = {}
    for name in [job] if job else ("extract", "separate"):
        with progress_display() as progress:
            reports[name] = work.run_demo(name, folder, force=force, progress=progress)
        if not json:
            say(f"{name.capitalize()}, on synthetic voices:", sys.stdout)
            show(reports[name], as_json=False)
    if json:
        show_json({name: report.to_json() for name, report in reports.items()})


def enroll(
    recordings: Files,
    /,
    *,
    output: Output = None,
    start: Time = None,
    end: Time = None,
    span: Spans = None,
    track: int | None = None,
    channel: int | None = None,
    force: Force = False,
    json: Json = False,
) -> None:
    """Save a person's voice from 5 s or more of their speech.

    Args:
        recordings: Recordings of that person alone. Silence is skipped.
        output: The .voice file, which holds their speech. By default, named after the first recording.
        start: Use the recording from this time on, in seconds or as 1:05.
        end: Use the recording up to this time.
        span: Use this part of the recording, such as 12-30 or 1:05-1:20. Repeat it for more.
        track: Use this sound track, counted from 1.
        channel: Use this channel, counted from 1.
    """
    parts = {"start": start, "end": end, "spans": span or (), "track": track, "channel": channel}
    run(work.enroll_files, recordings, output, json=json, force=force, **parts)


def extract(
    recordings: Files,
    /,
    *,
    output: Output = None,
    voice: Voices = None,
    main_voice: bool = False,
    strength: Strength = 1.0,
    method: str = "auto",
    options: Common = DEFAULTS,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> int:
    """Keep a voice, and remove noise and other talkers.

    Args:
        recordings: Sound or video files, each cleaned on its own, or a folder of them.
        output: A file, whose extension sets the format, or a folder. By default, NAME.clean.EXT beside the input.
        main_voice: Keep only the person in front, who needs no sample.
        method: auto (the best), guided, or two-step.
    """
    settings: dict[str, Any] = {
        "voices": voice or [],
        "main_voice": main_voice,
        "method": method,
        "strength": strength,
        "options": options,
    }
    return run_each("extract", recordings, output, jobs, scheduler, json, settings, alone=work.extract_file)


def separate(
    recordings: Files,
    /,
    *,
    output: Output = None,
    speakers: Speakers = None,
    voice: Known = None,
    save_voices: SaveVoices = False,
    method: str = "auto",
    options: Common = DEFAULTS,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> int:
    """Give each person in a recording a file of their own.

    Args:
        recordings: One file, from one microphone or several, or one file per microphone, or a folder of recordings.
        output: The folder for NAME.voice-1.EXT and so on. By default, the input's.
        method: auto (the best), iva (quick, for rooms), or kurtosis.
    """
    settings: dict[str, Any] = {"speakers": speakers, "method": method, "options": options}
    settings |= {"voices": voice or [], "save_voices": save_voices}
    return run_each("separate", recordings, output, jobs, scheduler, json, settings, together=work.separate_files)


def diarize(
    recordings: Files,
    /,
    *,
    output: Output = None,
    speakers: Speakers = None,
    voice: Known = None,
    save_voices: SaveVoices = False,
    format: str | None = None,
    options: Annotated[Options, options_but("dereverb", "residual", "loudness", "format")] = DEFAULTS,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> int:
    """Say who speaks when.

    Args:
        recordings: One file, or one file per microphone, or a folder of recordings.
        output: A .rttm, .json, .csv or .vtt file, a .txt for Audacity's labels, or a folder. By default, NAME.rttm.
        format: The extension for files that are named for you: rttm, json, csv, vtt or txt.
    """
    settings: dict[str, Any] = {"speakers": speakers, "voices": voice or [], "save_voices": save_voices}
    settings["options"] = replace(options, format=format)
    return run_each("diarize", recordings, output, jobs, scheduler, json, settings, together=work.diarize_files)


def debleed(
    tracks: Files,
    /,
    *,
    output: Output = None,
    strength: Strength = 1.0,
    align: bool = False,
    options: Common = DEFAULTS,
    json: Json = False,
) -> None:
    """Leave only its owner on each person's track.

    Args:
        tracks: One file per person, from any recorders, or one file with a channel per person.
        output: The folder for the cleaned tracks, which keep their names. By default, NAME.clean.EXT beside each.
        align: Also write every track on the first one's clock, in the subfolder aligned.
    """
    run(work.debleed_files, tracks, output, json=json, strength=strength, align=align, options=options)


def dereverb(
    recordings: Files,
    /,
    *,
    output: Output = None,
    strength: Strength = 1.0,
    options: Annotated[Options, options_but("dereverb")] = DEFAULTS,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    json: Json = False,
) -> int:
    """Remove a room's echo.

    Args:
        recordings: Sound or video files, each dried on its own, or a folder of them.
        output: A file, whose extension sets the format, or a folder. By default, NAME.clean.EXT beside the input.
    """
    settings = {"strength": strength, "options": options}
    return run_each("dereverb", recordings, output, jobs, scheduler, json, settings, alone=work.dereverb_file)


def mix(
    tracks: Files,
    /,
    *,
    output: Output = None,
    intro: Path | None = None,
    outro: Path | None = None,
    music: Path | None = None,
    title: str | None = None,
    artist: str | None = None,
    cover: Path | None = None,
    stems: bool = False,
    loudness: float | None = None,
    strength: Strength = 1.0,
    stages: Annotated[Stages, Parameter(name="*", negative=None, group="Stages")] = ALL_STAGES,
    options: Annotated[Options, options_but("dereverb", "residual", "loudness")] = DEFAULTS,
    json: Json = False,
) -> None:
    """Make a finished episode from raw tracks: aligned, cleaned and level.

    Args:
        tracks: One file per person, from any recorders, or one mixed file. If the first is a video, its picture stays.
        output: A file, whose extension sets the format, or a folder. By default, NAME.mix.EXT beside the first track.
        intro: Music to put before the talk.
        outro: Music to put after it.
        music: Music to play from the start of the talk, lowered under speech.
        title: The episode's title, for its tags.
        artist: The show or its makers, likewise.
        cover: A JPEG or PNG file, as its cover art.
        stems: Also write each track as it sounds in the mix, and the turns as labels, in the folder NAME.stems.
        loudness: The episode's loudness in LUFS, -16 by default.
    """
    settings = {"intro": intro, "outro": outro, "music": music, "title": title, "artist": artist, "cover": cover}
    options = replace(options, loudness=loudness)
    run(
        work.mix_files,
        tracks,
        output,
        json=json,
        stems=stems,
        strength=strength,
        stages=stages,
        options=options,
        **settings,
    )


def score(
    results: Files,
    /,
    *,
    reference: Annotated[Files, Parameter(consume_multiple=True)],
    json: Json = False,
) -> None:
    """Measure results against the true sound: SI-SDR, SDR, SIR and SAR, in dB.

    Args:
        results: The files to score. Each channel counts as one sound.
        reference: The true sounds, in any order.
    """
    report = run(work.score_files, results, reference, json=json)
    if not json:
        say(" SI-SDR     SDR     SIR     SAR", sys.stdout)
        for row in report.found["scores"]:
            figures = " ".join(f"{row[measure]:7.2f}" for measure in ("si_sdr", "sdr", "sir", "sar"))
            say(f"{figures}  {row['estimate']} against {row['reference']}", sys.stdout)


def serve(*, port: int = 8765, browser: Annotated[bool, Parameter(negative="--no-browser")] = True) -> None:
    """Do the same jobs on a page in your browser. Nothing leaves this computer.

    Args:
        port: Where to listen, 8765 by default. With 0, any free port.
        browser: Whether to open the page.
    """
    if not 0 <= port < 1 << 16:
        raise UnbabbleError(f"there is no port {port}; give a number from 0 to 65535")
    from unbabble import web

    web.serve(port=port, open_browser=browser)

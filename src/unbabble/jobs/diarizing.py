"""`diarize`, from file to file."""

from collections.abc import Sequence
from pathlib import Path

from unbabble.dsp.atomic import writing
from unbabble.errors import UnbabbleError
from unbabble.extraction.people import voices_of
from unbabble.jobs import names
from unbabble.jobs.inputs import open_channels
from unbabble.jobs.microphones import on_one_clock
from unbabble.jobs.outputs import outputs
from unbabble.jobs.people import match_findings, match_row, write_voices
from unbabble.jobs.pictures import Picture
from unbabble.jobs.report import DEFAULTS, Finding, Options, PathLike, Progress, Report, clock_time
from unbabble.jobs.sources import Watched, describe
from unbabble.jobs.turns import as_rows, asked_extension, lanes, turns_extension, turns_text
from unbabble.jobs.voices import Voices, by_person, load_voices, voice_files
from unbabble.separation.diarizing import diarize_source


def diarize_files(
    inputs: Sequence[PathLike],
    output: PathLike | None = None,
    *,
    speakers: int | None = None,
    voices: Voices = (),
    save_voices: bool = False,
    options: Options = DEFAULTS,
    progress: Progress | None = None,
) -> Report:
    """Write who speaks when, in one file or in one file per microphone, by default as NAME.rttm beside the first.

    The turns of a person among `voices` carry that voice's name. `save_voices` adds NAME.PERSON.voice for everyone.
    """
    paths, known = [Path(path) for path in inputs], by_person(voices)
    if not paths:
        raise UnbabbleError("there is nothing to listen to; give a recording, or one for each microphone")
    target = paths[0].parent if output is None else Path(output)
    if output is None or names.is_folder(output):
        target /= names.stem(paths[0]) + asked_extension(options)
    extension = turns_extension(target)
    with outputs([*paths, *voice_files(voices)], options, progress) as files:
        file = files.file(target, "turns")
        picture = options.plot and Picture(files, options, progress)
        microphones = on_one_clock([open_channels(path, options, progress) for path in paths], progress)
        source = Watched(microphones.source, progress)
        found = diarize_source(source, speakers, load_voices(known, progress))
        turns, people, told = found.turns, found.names, list(microphones.findings)
        with writing(target):
            file.write_text(turns_text(turns, extension, names.stem(paths[0])), encoding="utf-8", newline="\n")
        if save_voices:
            made = voices_of(source, found, range(len(people)))
            places = [target.with_suffix(f".{name}.voice") for name in people]
            told += write_voices(files, places, [made.get(k) for k in range(len(people))])
        if picture:
            picture.draw(paths[0].name, [("The recording", microphones.source, 0.0)], lanes(turns))
    seconds = {name: sum(end - start for start, end in spans) for name, spans in lanes(turns).items()}
    if not turns:
        told.append(Finding("no_speech", f"No speech was found in {paths[0].name}.", warning=True))
    elif speakers is None:
        text = f"Counted {len(people)} {'people' if len(people) > 1 else 'person'}, by the {found.model} model."
        told.append(Finding("counted", text, {"speakers": len(people)}))
    told += match_findings(found.matches, found.model)
    told += [
        Finding("person", f"{name} speaks for {clock_time(time)}.", {"name": name, "seconds": time})
        for name, time in seconds.items()
    ]
    measured = {
        **describe(source),
        "start": microphones.start,
        "model": found.model,
        "speakers": len(people),
        "names": people,
        "voices": [match_row(name, match) for name, match in found.matches.items()],
        "turns": as_rows(turns),
    }
    return Report("diarize", paths, files.written, told + files.findings, measured)

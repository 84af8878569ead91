"""The names of outputs that the user leaves to us."""

import os
from pathlib import Path

from unbabble.errors import UnbabbleError
from unbabble.jobs.report import Options, PathLike
from unbabble.media import FORMATS, READABLE, suffix_for


def is_folder(output: PathLike) -> bool:
    """Whether `-o` means a folder: one that exists, ends in a slash, or has no extension."""
    return Path(output).is_dir() or os.fspath(output).endswith(("/", os.sep)) or not Path(output).suffix


def folder(output: PathLike, reason: str) -> Path:
    """`-o` where only a folder will do."""
    path = Path(output)
    if path.is_file() or (path.suffix.lower() in FORMATS and not is_folder(output)):
        raise UnbabbleError(f"{reason}, and {path} is the name of a file; give a folder as the output")
    return path


def stem(source: Path) -> str:
    """A name without its extension. In `take 2.5`, the dot begins none."""
    return source.stem if source.suffix.lower() in READABLE else source.name


def same_kind(source: Path, options: Options) -> str:
    """The extension for a result that takes its input's place, and so keeps its picture and its tracks."""
    return _asked(options) or suffix_for(source)


def lossless_kind(source: Path, options: Options) -> str:
    """The extension for new tracks, which will be edited further and should add up."""
    form = FORMATS.get(source.suffix.lower())
    return _asked(options) or (source.suffix if form and form.lossless else ".wav")


def cleaned(source: Path, output: PathLike | None, options: Options) -> Path:
    """The result of one input: `output` itself, the input's name in that folder, or NAME.clean.EXT beside it."""
    if output is None:
        return source.parent / f"{stem(source)}.clean{same_kind(source, options)}"
    return Path(output, stem(source) + same_kind(source, options)) if is_folder(output) else Path(output)


def residual_name(result: Path) -> Path:
    """Where what was removed goes: beside the result, and never as video."""
    suffix = ".wav" if FORMATS[result.suffix.lower()].video else result.suffix
    return result.with_name(f"{result.stem}.residual{suffix}")


def voice_name(folder: Path, name: str, number: int, suffix: str) -> Path:
    return folder / f"{name}.voice-{number}{suffix}"


def _asked(options: Options) -> str | None:
    return options.format and "." + options.format.lstrip(".")

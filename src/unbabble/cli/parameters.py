"""Options that several commands take, with their help."""

import glob
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, Token

from unbabble.jobs.report import Options


def expanded(kind: type, tokens: Sequence[Token]) -> list[Path]:
    """The files that these words name. Windows's shells leave wildcards to the program."""
    paths = []
    for word in (token.value for token in tokens):
        wild = set(word) & set("*?") and not os.path.lexists(word)
        paths += (wild and sorted(glob.glob(word.replace("[", "[[]")))) or [word]  # noqa: PTH207
    return list(map(Path, paths))


def seconds(text: str) -> float:
    """A time as a player shows it, or in plain seconds: 1:02:03, 2:03.5 or 123.5."""
    return sum(float(part) * 60**place for place, part in enumerate(reversed(text.split(":"))))


def _time(kind: type, tokens: Sequence[Token]) -> float:
    return seconds(tokens[0].value)


def _spans(kind: type, tokens: Sequence[Token]) -> list[tuple[float, float]]:
    try:
        return [(seconds(start), seconds(end)) for start, end in (token.value.split("-") for token in tokens)]
    except ValueError:
        raise ValueError("Give a span as START-END, such as 12-30 or 1:05-1:20.") from None


def options_but(*left_out: str) -> Parameter:
    """The fields of `Options` as options of a command, without those that it has no use for."""
    return Parameter(name="*", parse=f"^(?!({'|'.join(('resume', 'originals', *left_out))})$)")


Files = Annotated[list[Path], Parameter(converter=expanded)]
Time = Annotated[float | None, Parameter(converter=_time, metavar="TIME")]
Spans = Annotated[list[tuple[float, float]] | None, Parameter(converter=_spans, n_tokens=1, metavar="START-END")]
# Text, since a Path would lose the slash that marks a folder.
Output = Annotated[str | None, Parameter(name=["--output", "-o"])]
Json = Annotated[bool, Parameter(help="Print what was found and written as JSON.")]
Force = Annotated[bool, Parameter(help="Replace outputs that exist.")]
Common = Annotated[Options, options_but()]
Voices = Annotated[
    list[Path] | None,
    Parameter(
        converter=expanded,
        help="A .voice file or a recording of a person to keep. Repeat it for several. Without it, all are kept.",
    ),
]
Known = Annotated[
    list[Path] | None,
    Parameter(
        converter=expanded, help="A .voice file or a recording, whose name that person gets. Repeat it for more."
    ),
]
Speakers = Annotated[int | None, Parameter(help="How many people speak. By default they are counted.")]
SaveVoices = Annotated[bool, Parameter(help="Also save each person's voice, as NAME.PERSON.voice.")]
Strength = Annotated[float, Parameter(help="How much to remove, from 0 (nothing) to 1 (the default).")]
Jobs = Annotated[int | None, Parameter(help="For many files: how many at a time. By default, one for each core.")]
Scheduler = Annotated[str | None, Parameter(help="For a folder: the address of a Dask cluster to run on.")]

"""Options that several commands take, with their help."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from unbabble.jobs.report import Options


def options_but(*left_out: str) -> Parameter:
    """The fields of `Options` as options of a command, without those that it has no use for."""
    return Parameter(name="*", parse=f"^(?!({'|'.join(('resume', 'originals', *left_out))})$)")


# Text, since a Path would lose the slash that marks a folder.
Output = Annotated[str | None, Parameter(name=["--output", "-o"])]
Json = Annotated[bool, Parameter(help="Print what was found and written as JSON.")]
Force = Annotated[bool, Parameter(help="Replace outputs that exist.")]
Common = Annotated[Options, options_but()]
Voices = Annotated[
    list[Path] | None,
    Parameter(
        help="A .voice file or a recording of a person to keep. Repeat it for several. Without it, all are kept."
    ),
]
Strength = Annotated[float, Parameter(help="How much to remove, from 0 (nothing) to 1 (the default).")]
Jobs = Annotated[int | None, Parameter(help="For many files: how many at a time. By default, one for each core.")]
Scheduler = Annotated[str | None, Parameter(help="For a folder: the address of a Dask cluster to run on.")]

"""What the orders have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from unbabble.errors import UnbabbleError
from unbabble.jobs import Options
from unbabble.web.files import File, shown_name

MAX_FILES = 32
# Results are kept whole and lossless, so that any strength and format can be made from them.
OPTIONS = Options(residual=True, format="wav")

Name = Annotated[str, AfterValidator(shown_name)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class OnFiles(Strict):
    files: Annotated[list[str], Field(min_length=1, max_length=MAX_FILES)]

    def ids(self) -> list[str]:
        return self.files


class WithVoices(OnFiles):
    voices: Annotated[tuple[str, ...], Field(max_length=MAX_FILES)] = ()

    def ids(self) -> list[str]:
        return [*self.files, *self.voices]

    def split(self, files: Sequence[File]) -> tuple[Sequence[File], Sequence[File]]:
        """The recordings, and the voices."""
        return files[: len(self.files)], files[len(self.files) :]


class MayDry(OnFiles):
    dereverb: bool = False

    @property
    def options(self) -> Options:
        return replace(OPTIONS, dereverb=self.dereverb)


def paths_of(files: Sequence[File]) -> list[Path]:
    """Where recordings are. Asking for `sound` refuses any other file."""
    return [file.path for file in files if file.sound]


def suffix_of(format: str, known: Mapping[str, object]) -> str:
    if f".{format}" not in known:
        raise UnbabbleError(f"there is no format {format!r}; choose from {' '.join(each[1:] for each in known)}")
    return f".{format}"

"""What the orders have in common."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from unbabble.errors import UnbabbleError
from unbabble.web.files import File, shown_name

MAX_FILES = 32

Name = Annotated[str, AfterValidator(shown_name)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class OnFiles(Strict):
    files: Annotated[list[str], Field(min_length=1, max_length=MAX_FILES)]

    def ids(self) -> list[str]:
        return self.files


def paths_of(files: Sequence[File]) -> list[Path]:
    """Where recordings are. Asking for `sound` refuses any other file."""
    return [file.path for file in files if file.sound]


def suffix_of(format: str, known: Mapping[str, object]) -> str:
    if f".{format}" not in known:
        raise UnbabbleError(f"there is no format {format!r}; choose from {' '.join(each[1:] for each in known)}")
    return f".{format}"

"""The files that the server holds. On disk they have random names; what the client calls them is only ever text."""

import re
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from unbabble.errors import UnbabbleError
from unbabble.jobs.turns import Label
from unbabble.web.previews import Preview

Role = Literal["recording", "voice", "cover", "result", "residual", "stem", "turns", "export"]

LONGEST_NAME = 200


def new_id() -> str:
    return secrets.token_hex(16)


@dataclass(frozen=True, eq=False)
class File:
    id: str
    name: str
    role: Role
    path: Path
    seconds: float
    preview: Preview | None = None
    original: "File | None" = None  # what a result or a residual was cleaned from
    unchanged: bool = False  # a result that is the same as its original
    format: str = "wav"  # what an export is, unless another is asked for
    container: Path | None = None  # the upload, where `path` holds its several sound tracks as channels
    person: str | None = None  # what the turns call the one who speaks in it
    turns: Sequence[Label] = ()

    @property
    def stem(self) -> str:
        return re.sub(r"(?<=.)\.[A-Za-z][A-Za-z0-9]*$|(?<=.)\.3gp$", "", self.name)

    @property
    def sound(self) -> Preview:
        if self.preview is None:
            raise UnbabbleError(f"{self.name} cannot be used as a recording; give sound or video that was uploaded")
        return self.preview

    def to_json(self) -> dict[str, Any]:
        facts = {"id": self.id, "name": self.name, "role": self.role, "seconds": self.seconds}
        if self.preview:
            facts |= {"rate": self.preview.rate, "channels": self.preview.channels, "video": self.preview.video}
        if self.preview or self.role == "turns":
            facts["format"] = self.format
        return facts | {key: value for key in ("unchanged", "person") if (value := getattr(self, key))}


def shown_name(name: str) -> str:
    """A client's name for a file, without folders or control characters, and short enough to save."""
    last = re.split(r"[/\\]", name)[-1]
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "", last).strip()[-LONGEST_NAME:] or "recording"


def renamed(value: Any, root: Path, known: Mapping[str, str]) -> Any:
    """Text, or JSON holding text, with each path under `root` replaced by the name that the client knows."""
    if isinstance(value, dict):
        return {renamed(key, root, known): renamed(each, root, known) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [renamed(each, root, known) for each in value]
    if not isinstance(value, str):
        return value
    path = rf"({re.escape(str(root))}[/\\][0-9a-f]{{32}}[/\\])?([0-9a-f]{{32}})(?:\.\w[\w-]*)*"
    return re.sub(path, lambda found: known.get(found[2], "a temporary file" if found[1] else found[0]), value)

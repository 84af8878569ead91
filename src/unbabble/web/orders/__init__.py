"""What a client may ask for. Each order names the files that it needs, and runs by calling into `jobs`."""

from typing import Annotated

from pydantic import Field

from unbabble.web.orders.base import MAX_FILES
from unbabble.web.orders.downloads import Archive, Export
from unbabble.web.orders.episode import Mix
from unbabble.web.orders.people import Diarize, Separate
from unbabble.web.orders.sound import Debleed, Dereverb, Enroll, Example, Extract

__all__ = ["MAX_FILES", "Order"]

Order = Annotated[
    Example | Enroll | Extract | Separate | Diarize | Debleed | Dereverb | Mix | Export | Archive,
    Field(discriminator="job"),
]

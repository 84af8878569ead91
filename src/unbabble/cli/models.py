"""The `models` command."""

import sys
from typing import Annotated, Any

from cyclopts import Parameter

from unbabble.cli.display import progress_display, say, show_json
from unbabble.cli.parameters import Json
from unbabble.errors import UnbabbleError


def models(
    *,
    fetch: Annotated[bool, Parameter(negative="--no-fetch")] = True,
    compile: Annotated[bool, Parameter(negative="--no-compile")] = True,
    json: Json = False,
) -> int:
    """Say which pretrained models are here, fetch the rest, and compile every job, so that none waits later.

    Args:
        fetch: Whether to download the models that are missing. HF_HUB_OFFLINE=1 also prevents it.
        compile: Whether to compile for this processor now.
    """
    from huggingface_hub import constants as hub

    from unbabble.models import fetch as store

    rows: list[dict[str, Any]] = []
    for model in store.MODELS:
        path, failure = store.locate(model), None
        if path is None and fetch and not hub.HF_HUB_OFFLINE:
            try:
                path = store.fetch(model)
            except UnbabbleError as error:
                say(f"unbabble: {(failure := str(error))}")
        rows.append({"name": model.name, "file": model.file, "path": path and str(path), "error": failure})
        if not json:
            place = f"is here: {path}" if path else "is not here" + ", and HF_HUB_OFFLINE is set" * hub.HF_HUB_OFFLINE
            say(f"{model.name} ({model.size / 1e6:.0f} MB; {model.purpose}) {place}", sys.stdout)
    if not json and not all(row["path"] for row in rows):
        say("Every job works without them, but the built-in models tell people apart less well.", sys.stdout)
    if compile:
        from unbabble.cli.warming import compile_everything

        offline, hub.HF_HUB_OFFLINE = hub.HF_HUB_OFFLINE, True  # or the jobs would fetch what was left out above
        try:
            with progress_display() as progress:
                compile_everything(progress)
        finally:
            hub.HF_HUB_OFFLINE = offline
    if json:
        show_json({"models": rows, "cache": str(store.cache_folder()), "compiled": compile})
    elif compile:
        say("Every job is compiled for this processor.", sys.stdout)
    return int(any(row["error"] for row in rows))

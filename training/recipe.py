"""The runs of training. `docs/model.md` says which of them made the shipped weights."""

from pathlib import Path

from training import dry
from training.guided import objective as guided
from training.guided import scenes
from training.guided.network import Design
from training.speakers import objective as speaker
from training.speakers import presence
from training.speakers import scenes as conversations
from training.train import Run
from unbabble.models.guided.weights import weights_path
from unbabble.models.speaker.network import weights_path as speaker_path

LOOKAHEAD, CAUSAL, DRY = map(weights_path, ("lookahead", "causal", "dry"))
SPEAKER, PRESENCE = map(speaker_path, ("speaker", "presence"))


def _guided(design: Design, steps: int, path: Path) -> Run:
    """Sized for a CPU. With a GPU, let it `recognise`, and take thousands of steps of 96 clips at a rate of 0.002."""
    return Run(
        path.stem, lambda _: guided.Objective(design, recognise=False), scenes.Scenes, 24, steps, 2.5e-4, path, path, 6
    )


RUNS = (
    Run("speaker", lambda c: speaker.Objective(c.people), conversations.Scenes, 64, 1100, 0.003, SPEAKER, SPEAKER, 16),
    _guided(Design(), 660, LOOKAHEAD),
    _guided(Design(lookahead=False, late_blocks=3), 360, CAUSAL),
    Run("dry", lambda _: dry.Objective(), dry.Scenes, 12, 300, 0.0006, DRY, DRY, 6),
    Run("presence", lambda _: presence.Objective(), presence.Scenes, 64, 1600, 0.002, PRESENCE, PRESENCE),
)

"""The runs of training. `docs/model.md` says which of them made the shipped weights."""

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
CAUSAL_DESIGN = Design(lookahead=False, late_blocks=3)

RUNS = (
    Run("speaker", lambda c: speaker.Objective(c.people), conversations.Scenes, 48, 1400, 0.004, SPEAKER),
    Run("lookahead", lambda _: guided.Objective(Design()), scenes.Scenes, 96, 10000, 0.002, LOOKAHEAD, LOOKAHEAD),
    Run("causal", lambda _: guided.Objective(CAUSAL_DESIGN), scenes.Scenes, 96, 5000, 0.0016, CAUSAL, CAUSAL),
    Run("dry", lambda _: dry.Objective(), dry.Scenes, 8, 400, 0.0012, DRY, LOOKAHEAD),
    Run("presence", lambda _: presence.Objective(), presence.Scenes, 48, 1700, 0.004, PRESENCE),
)

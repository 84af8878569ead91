"""Records what the training code makes of a short clip with the shipped weights, so that tests need no torch."""

from importlib.resources import files
from pathlib import Path

import numpy as np
import torch

import unbabble
from training.export import shipped_state
from training.guided import network as guided
from training.sounds.corpus import RATE
from training.speakers import network as speaker
from training.spectra import Transform
from unbabble.models.guided.layout import BINS, framing

FOLDER = Path(__file__).parents[1] / "tests/models"
SAMPLES = 64 * 256


def _clip(name: str) -> np.ndarray:
    audio, _ = unbabble.read(str(files("unbabble.jobs") / f"demo_clips/{name}.opus"), rate=RATE)
    return audio[:1, RATE : RATE + SAMPLES]


@torch.no_grad()
@torch.compiler.set_stance("force_eager")
def write_reference(network: guided.Network | speaker.Network, path: Path) -> None:
    network.cpu().load_state_dict(shipped_state(path))
    noise = 0.02 * np.random.default_rng(0).standard_normal(SAMPLES)
    sounds = {"mix": _clip("first") + _clip("second") + noise}
    if isinstance(network, guided.Network) and network.design.guided:
        sounds["enrolment"] = _clip("first_enrol")
    sounds = {name: audio.astype(np.float16) for name, audio in sounds.items()}
    clips = [torch.from_numpy(audio).float() for audio in sounds.values()]
    if isinstance(network, speaker.Network):
        embeddings, detectors = network(speaker.maps_of(speaker.MelPowers()(clips[0])))
        made = {"detectors": detectors[0]} | ({} if embeddings is None else {"embeddings": embeddings[0]})
    else:
        transform = Transform(framing(RATE, network.design.lookahead))
        output = network(*(torch.view_as_real(transform(clip)[..., :BINS]) for clip in clips))
        made = {"kept": transform.inverse(torch.view_as_complex(output.spectra)), "detectors": output.detectors[0]}
    np.savez_compressed(FOLDER / path.name, **sounds, **{name: array.numpy() for name, array in made.items()})

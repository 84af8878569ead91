"""What training lowers: naming each talker from a clip and from a moment of it, and the detectors' error."""

import numpy as np
import soxr
import torch
from torch import Tensor, nn
from torch.nn import functional

from training.layers import half_precision, norm
from training.sounds.corpus import RATE, STORED_RATE, Pool
from training.speakers.bank import SIZES
from training.speakers.network import Network, maps_of
from training.speakers.scenes import Batch
from unbabble.models.speaker.layout import EMBEDDING
from unbabble.models.speaker.network import listen

SHARPNESS, MARGIN = 22, 0.12  # of the additive margin softmax (Wang and others, 2018)
MOMENT_FRAMES = 16
LEAST_FRAMES = 15


def first_centres(people: Pool) -> Tensor:
    """A point for each person at each size, from the shipped network. Random points take thousands of steps to sort."""
    means = []
    for start, length in zip(people.starts.tolist(), people.lengths.tolist(), strict=True):
        audio = people.samples[start : start + min(length, 5 * STORED_RATE)].float().cpu().numpy()
        means += [listen(soxr.resample(audio, STORED_RATE * np.exp(size), RATE))[0].sum(axis=0) for size in SIZES]
    return 0.1 * norm(torch.from_numpy(np.stack(means)))


class Objective(nn.Module):
    def __init__(self, people: Pool) -> None:
        super().__init__()
        self.network = Network()
        self.centres = nn.Parameter(first_centres(people))

    def _listen(self, batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
        """Frames' embeddings and detectors, and the frames in which each talker speaks alone."""
        maps = maps_of(batch.mix)
        with half_precision(maps):
            embeddings, detectors = self.network(maps)
        return embeddings, detectors, batch.speaking & ~batch.speaking.flip(1) & ~batch.wordless[:, None]

    def _likeness(self, embeddings: Tensor) -> Tensor:
        return SHARPNESS / EMBEDDING * norm(embeddings) @ norm(self.centres * 10).T

    def forward(self, batch: Batch) -> Tensor:
        embeddings, detectors, alone = self._listen(batch)
        likeness, people = self._likeness(alone.float() @ embeddings), batch.people[..., None]
        margin = torch.full_like(people, -SHARPNESS * MARGIN, dtype=torch.float32)
        wrong = -likeness.scatter_add(-1, people, margin).log_softmax(-1).gather(-1, people)[..., 0]
        weight = (alone.sum(-1) > LEAST_FRAMES) * alone.float().mean(-1).sqrt()
        whole = (weight * wrong).sum() / (weight.sum() + 1)

        # A moment in which both speak should resemble both.
        moments = functional.avg_pool1d(embeddings.mT, MOMENT_FRAMES).mT
        loudness = functional.avg_pool1d(batch.powers * batch.speaking, MOMENT_FRAMES).sqrt().mT
        shares = loudness / (loudness.sum(-1, keepdim=True) + 0.05)
        named = self._likeness(moments).log_softmax(-1).gather(-1, batch.people[:, None].expand_as(shares))
        brief = -(shares * named).sum() / (shares.sum() + 1)

        labels = torch.stack([batch.speaking.any(1), batch.speaking.all(1), batch.wordless], -1).float()
        return whole + 0.5 * brief + 10 * functional.binary_cross_entropy_with_logits(detectors, labels)

    def scores(self, batch: Batch) -> dict[str, Tensor]:
        """In percent: the equal error rate between clips of people not trained on, and the detectors' errors."""
        embeddings, detectors, alone = self._listen(batch)
        enough = alone.sum(-1) > 2 * LEAST_FRAMES
        voices, people = functional.normalize((alone.float() @ embeddings)[enough]), batch.people[enough]
        first, second = torch.triu_indices(len(voices), len(voices), 1, device=voices.device)
        same = (people[first] == people[second])[(voices @ voices.T)[first, second].argsort()]
        rejected, accepted = same.cumsum(0) / same.sum(), 1 - (~same).cumsum(0) / (~same).sum()
        overlap = batch.speaking.all(1)
        return {
            "equal error rate": 100 * rejected[rejected >= accepted][:1],
            "speech": 100.0 * ((detectors[..., 0] > 0) != batch.speaking.any(1)).flatten(),
            "overlap missed": 100.0 * (detectors[..., 1] < 0)[overlap],
            "overlap false": 100.0 * (detectors[..., 1] > 0)[~overlap],
        }

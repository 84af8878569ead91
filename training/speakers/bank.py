"""Sounds kept as mel powers. Mixing those is so much cheaper than mixing samples that a CPU can do the training."""

from collections import deque
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from training.sounds import noises, speech
from training.sounds.corpus import Corpus
from training.sounds.effects import chance, coded, colour, gain, microphone, room, stretch, uniform, unit
from training.sounds.mixer import SAMPLES, Mixer
from training.sounds.wordless import wordless
from training.speakers.network import MelPowers
from unbabble.models.speaker.layout import STFT

Batch = TypeVar("Batch")

SPOKEN, VOCAL, NOISE = KINDS = range(3)
RENDERED, KEPT = 28, 6000  # clips of one kind
SIZES = (0.0, -0.13, 0.13)  # nepers of pitch and formants, by which each person becomes three
CROP = 128  # hops: 2 s, so that many frames lie near an edge, as all do in a stream
ROOM_SHARE = 0.65, 0.45, 0.2


class Sound(NamedTuple):
    powers: Tensor  # (hops, mels), with a first axis of clips where several are drawn
    dry: Tensor  # (hops,): its power before the room
    person: Tensor


class BankMixer(Mixer[Batch]):
    graphable = False

    def __init__(self, corpus: Corpus, clips: int, *, varied: bool) -> None:
        super().__init__(corpus, clips, varied=varied)
        self._powers, self.calls = MelPowers().to(self.device), 0
        self._banks: list[deque[Sound]] = [deque(maxlen=KEPT) for _ in KINDS]

    def render(self, kind: int, *, new_people: bool) -> None:
        """Add fresh sounds of this kind, each through a microphone and perhaps a room and a codec."""
        count, varied, pool = RENDERED, self.varied, self.corpus.answers if new_people else self.corpus.people
        people, shift = pool.draw(count), speech.new_people(count, 0.7 * new_people)
        size = torch.randint(len(SIZES) if varied and not new_people else 1, (count,))
        shift += torch.tensor(SIZES)[size, None]
        # People raise and lower their pitch from one remark to the next far more than readers do.
        shift[:, :1] += torch.randn(count, 1) * uniform(-0.04, 0.12, count, 1).relu() * varied
        sound = speech.levelled(speech.anyone(pool, people, shift, SAMPLES, self.transform))
        if kind == VOCAL:
            sound = wordless(self.corpus.wordless, sound, self.transform, varied=varied)
        elif kind == NOISE:
            alone = noises.recorded(self.corpus.noise, count, SAMPLES, varied=varied)
            sound = torch.where(chance(0.5, count), alone, noises.background(self.corpus.noise, sound, varied=varied))
        echo = room(count, ROOM_SHARE[kind], (-9, 14), self.corpus.tails)
        (heard,) = coded(0.1, self.transform, unit(colour(sound, microphone(count, 3, 0.25), echo)))
        people = people * len(SIZES) + size
        self._banks[kind].extend(map(Sound, self._powers(heard), speech.frame_power(sound, STFT.hop), people))

    def draw(self, kinds: Tensor, *, warp: float) -> Sound:
        """A crop for each kind: a little faster or slower, through an equaliser, and its bands stretched by `warp`."""
        for kind in kinds.unique().tolist():
            if not self._banks[kind]:
                self.render(kind, new_people=bool(warp))
        clips, picks = len(kinds), zip(kinds.tolist(), torch.rand(len(kinds)).tolist(), strict=True)
        sounds = (self._banks[kind][int(at * len(self._banks[kind]))] for kind, at in picks)
        whole, dry, people = map(torch.stack, zip(*sounds, strict=True))
        speed, mels = uniform(0.8, 1.3, clips, 1), whole.shape[2]
        hops = (torch.rand(clips, 1) * (whole.shape[1] - 1 - CROP * speed) + torch.arange(CROP) * speed).long()
        bands = (torch.arange(mels) * uniform(1 - warp, 1 + warp, clips, 1)).round().long().clamp(max=mels - 1)
        crop = whole[torch.arange(clips)[:, None, None], hops[..., None], bands[:, None]]
        equaliser = gain(2 * stretch(torch.randn(clips, 7), mels) * uniform(0, 5, clips, 1))
        return Sound(crop * (equaliser / equaliser.mean(1, keepdim=True))[:, None], dry.gather(1, hops), people)


def added(first: Tensor, second: Tensor) -> Tensor:
    """The powers of two sounds together, which beat against each other."""
    return first + second + 1.2 * (first * second).sqrt() * uniform(-1, 1, *first.shape)


def lasting(active: Tensor, frames: int) -> Tensor:
    """With pauses of up to twice so many frames filled in."""
    return ~speech.near(~speech.near(active, frames), frames)

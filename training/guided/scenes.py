"""Mixes a fresh batch of scenes, each with its right answer."""

from dataclasses import dataclass

import torch
from torch import Tensor

from training.sounds import noises, speech
from training.sounds.corpus import RATE, Corpus
from training.sounds.effects import (
    band_limits,
    below,
    chance,
    coded,
    colour,
    during,
    gain,
    log_uniform,
    low_pass,
    microphone,
    response,
    rms,
    room,
    seconds,
    tails,
    uniform,
    unit,
)
from training.sounds.mixer import SAMPLES, Mixer
from training.sounds.wordless import wordless

ENROLMENT_SAMPLES = 6 * RATE


@dataclass
class Batch:
    """Sound is (clips, samples) and the rest (clips, 1). Only the first `len(enrolment)` clips have an enrolment."""

    mix: Tensor
    wanted: Tensor
    rival: Tensor
    enrolment: Tensor
    speaker: Tensor
    band: Tensor  # the share of 8 kHz that the mixture has
    enrolment_band: Tensor
    enrolled: Tensor
    has_rival: Tensor
    absent: Tensor  # a stranger speaks, and the enrolled voice does not
    clean: Tensor
    mismatched: Tensor  # the enrolment is from another microphone and room
    wordless: Tensor  # someone laughs, sings or the like


class Scenes(Mixer[Batch]):
    def __init__(self, corpus: Corpus, clips: int, *, varied: bool) -> None:
        super().__init__(corpus, clips, varied=varied)
        self.enrolled = clips * 2 // 3

    def mix(self) -> Batch:
        clips, count, pool, varied = self.clips, self.enrolled, self.corpus.answers, self.varied
        enrolled = (torch.arange(clips) < count)[:, None]
        has_rival = torch.where(enrolled, chance(0.64, clips), chance(0.3, clips))
        absent = has_rival & enrolled & chance(0.14, clips)
        laughing = ~has_rival & torch.where(enrolled, chance(0.42, clips), chance(0.62, clips))
        nobody = ~has_rival & ~laughing & chance(0.06, clips)

        speaker, shift = pool.draw(clips), speech.new_people(clips, 0.8 * varied)
        said, sampled = speech.two_stretches(pool, speaker, SAMPLES, ENROLMENT_SAMPLES)
        limits, tail = band_limits(clips, 0.16 * varied), tails(clips, self.corpus.tails)
        curve, in_room = microphone(clips, 5 * varied, 0) + limits, chance(0.3 * varied, clips)
        echo = response(tail * in_room, uniform(-7, 16, clips, 1))
        wanted = speech.levelled(colour(speech.spoken(pool, speaker, said, shift, SAMPLES, self.transform), curve))
        switched = seconds(SAMPLES) > uniform(1, 3, clips, 1) + 9 * ~chance(0.06 * varied, clips)
        wanted = torch.where(switched, speech.levelled(colour(wanted, microphone(clips, 5, 0.8))), wanted)

        other = speech.someone_else(pool, speaker)
        talkers = speech.anyone(pool, other, speech.new_people(clips, 0.8 * varied), SAMPLES, self.transform)
        same_place = chance(0.5, clips)
        rival = speech.levelled(colour(talkers, torch.where(same_place, curve, microphone(clips, 5 * varied, 0.1))))
        rival_tail = torch.where(same_place, tail.roll(37, 1) * in_room, tail.roll(1, 0) * chance(0.25 * varied, clips))
        noise = noises.background(self.corpus.noise, speech.levelled(talkers), varied=varied)
        noise = unit(colour(noise, limits * chance(0.7, clips)))

        wanted, rival = _converse(wanted, rival, enrolled, has_rival & ~absent)
        sound = unit(colour(wordless(self.corpus.wordless, talkers, self.transform, varied=varied), curve))
        jingle = laughing & chance(0.3, clips)  # or whatever breaks into the talk would seem to be a person
        wanted, event = _interrupted(wanted, torch.where(jingle, noise.roll(2, 0), sound), laughing)
        wanted = colour(wanted + event * ~jingle, None, echo) * ~(absent | nobody)
        rival = colour(rival, None, response(rival_tail, uniform(-7, 16, clips, 1))) * has_rival
        wanted, rival = wanted + rival * ~enrolled, rival * enrolled  # with no voice given, everyone is wanted

        mismatched = chance(0.4, clips) & enrolled
        another_day = torch.randn(clips, 1) * 0.05 * mismatched * (torch.arange(2) == 0)
        at = sampled[0][:count], sampled[1][:count]
        own = speech.spoken(pool, speaker[:count], at, (shift + another_day)[:count], ENROLMENT_SAMPLES, self.transform)
        own_curve = torch.where(mismatched, microphone(clips, 7, 0.5), curve)[:count]
        own_echo = torch.where(mismatched, room(clips, 0.55, (-6, 15), self.corpus.tails), echo)[:count]
        own = unit(colour(own, own_curve, own_echo)) + _intrusions(noise, rival, mismatched)[:count]
        (own,) = coded(0.1 * varied, self.transform, own)

        quiet = (chance(0.09, clips) | (has_rival & enrolled & chance(0.45, clips))) & ~nobody
        gentle = torch.where(laughing, chance(0.75, clips), chance(0.25, clips))
        snr = torch.where(gentle, uniform(12, 32, clips, 1), uniform(-5, 13, clips, 1))
        snr = torch.where(quiet, uniform(40, 80, clips, 1), snr + 5 * (has_rival & ~gentle))
        rumbling = chance(0.3 * varied, clips) & ~quiet
        noise = noise * gain(-snr) + noises.rumble(clips, SAMPLES) * gain(uniform(-24, 2, clips, 1)) * rumbling
        own_rumble = below(wanted, 42, 10) * (~quiet & (~enrolled | mismatched))  # nothing says that it is wanted
        wanted, noise = wanted - own_rumble, noise + own_rumble
        wanted, noise = wanted + noise * (quiet & ~absent), noise * ~(quiet & ~absent)  # a studio's own floor stays
        noise = noise + event * jingle

        band = narrow_band(clips, 0.12 * varied)
        own_band = torch.where(mismatched, narrow_band(clips, 0.2), band)[:count]
        wanted = low_pass(wanted, band)
        mix, wanted = coded(0.06 * varied, self.transform, wanted + low_pass(rival + noise, band), wanted)
        ceiling = torch.where(chance(0.04 * varied, clips), rms(mix) * uniform(1.5, 4, clips, 1), 1e9)
        started = seconds(SAMPLES) >= uniform(0, 1.5, clips, 1) * chance(0.04, clips)
        damage = (ceiling / (mix.abs() + 1e-9)).clamp(max=1) * started
        return Batch(
            mix * damage, wanted * damage, rival * damage, low_pass(own, own_band), speaker, band, own_band,
            enrolled, has_rival, absent, quiet & ~(has_rival & enrolled) & ~jingle, mismatched, laughing & ~jingle,
        )  # fmt: skip


def _converse(first: Tensor, second: Tensor, enrolled: Tensor, both: Tensor) -> tuple[Tensor, Tensor]:
    """Set the second talker's level, and let some pairs take turns and some lone talkers start late or stop early."""
    clips = len(first)
    time = torch.where(chance(0.5, clips), seconds(SAMPLES), seconds(SAMPLES).flip(0)) - uniform(1, 3, clips, 1)
    turns = torch.where(both, torch.where(enrolled, chance(0.25, clips), chance(0.8, clips)), chance(0.12, clips))
    first = first * torch.where(turns, (-time * 40).clamp(0, 1), 1)
    second = second * torch.where(turns & both, ((time + uniform(-0.4, 1.2, clips, 1)) * 40).clamp(0, 1), 1)
    rival_db = torch.where(chance(0.75, clips), uniform(-6, 5, clips, 1), uniform(-18, 9, clips, 1))
    return first, second * gain(torch.where(enrolled, rival_db, uniform(-22, 0, clips, 1)) * both)


def _interrupted(talk: Tensor, sound: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """The two, where in the chosen clips the sound takes all or a part of the time, now and then over the talk."""
    clips = len(talk)
    start, whole = uniform(-1, 3, clips, 1), chance(0.35, clips)
    gate = torch.where(whole, 1, during(start, start.relu() + log_uniform(0.4, 3, clips, 1), SAMPLES)) * chosen
    over = chance(0.12, clips) & ~whole
    return talk * (1 - gate * ~over), sound * gate * gain(uniform(-13, 7, clips, 1) * ~whole)


def _intrusions(noise: Tensor, rival: Tensor, mismatched: Tensor) -> Tensor:
    """What else an enrolment holds: noise, or the rival, as when it was cut from the recording itself."""
    clips = len(noise)
    noise = noise.roll(1, 0) * gain(-uniform(8, 35, clips, 1)) * (mismatched & chance(0.6, clips))
    rival = unit(rival) * gain(-uniform(7, 22, clips, 1)) * (~mismatched & chance(0.25, clips))
    return (noise + rival).repeat(1, 2)[:, :ENROLMENT_SAMPLES]


def narrow_band(clips: int, probability: float) -> Tensor:
    """The share of 8 kHz that a recording at a lower rate has."""
    narrowed = torch.where(chance(0.65, clips), 0.5, uniform(0.4, 0.95, clips, 1))
    return torch.where(chance(probability, clips), narrowed, 1)

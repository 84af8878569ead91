import numpy as np
import pytest
from bleed_tables import RATE, TONE, compressed, late, leaks, recorded, table, turns, with_tone
from synthetic import babbler, decibels

from unbabble import UnbabbleError, debleed
from unbabble.bleed import debleed_sources, room
from unbabble.dsp.source import ArraySource
from unbabble.jobs.bleed_findings import bleed_findings


def clean(*tracks, rates=None):
    """Run the path that files take. Returns the tracks and the notes."""
    rates = rates or [RATE] * len(tracks)
    sources = [ArraySource(np.atleast_2d(x).astype(np.float32), rate) for x, rate in zip(tracks, rates, strict=True)]
    result = debleed_sources(sources)
    blocks = list(result.render())
    joined = [np.concatenate([block for n, block in blocks if n == k], axis=1) for k in range(len(tracks))]
    assert [x.shape for x in joined] == [source.audio.shape for source in sources]
    notes = " ".join(each.text for each in bleed_findings(result.findings, "ABCDEFGH"[: len(tracks)]))
    return [x.reshape(np.shape(track)) for x, track in zip(joined, tracks, strict=True)], notes


def worst(own, tracks):
    return min(map(decibels, own, tracks))


@pytest.fixture(scope="module")
def pair():
    return table(2, 24)


@pytest.mark.parametrize(
    ("people", "below", "rate", "least"),
    [(2, 12, RATE, 40), (3, 6, RATE, 25), (8, 15, 8_000, 28), (2, 12, 44_100, 38), (2, 12, 4_000, 35)],
)
def test_bleed_is_removed(people, below, rate, least):
    own, mix = table(people, max(18, 6 * people), rate, below)
    assert worst(own, mix) < 14
    assert worst(own, debleed(mix, rate)) > least


@pytest.mark.parametrize("gains", [(1e-4, 1e-4), (1e5, 1e5), (0.03, 10)])
def test_gains_do_not_matter(pair, gains):
    own, mix = (tracks * np.float32(gains)[:, None] for tracks in pair)
    assert worst(own, debleed(mix, RATE)) > 40


def test_hum_on_every_track_stays_and_hides_no_bleed(pair):
    hum = 0.03 * np.sin(2 * np.pi * 100 * np.arange(24 * RATE) / RATE) + 0.01
    assert worst(pair[0], debleed(pair[1] + hum, RATE) - hum) > 25


def test_people_who_never_pause():
    dry = np.stack([babbler(20, pitch=pitch, seed=pitch) for pitch in (110, 180)])
    own = with_tone(dry)
    assert worst(own, debleed(own + leaks(dry), RATE)) > 30


def test_bleed_without_a_room_is_not_taken_for_a_copy():
    dry = turns(2, 18)
    assert worst(dry, debleed(dry + 0.25 * dry[::-1], RATE)) > 40


def test_a_move_and_a_change_of_gain_are_followed():
    dry = turns(2, 36)
    time = np.arange(dry.shape[1]) / RATE
    moved, fader = np.interp(time, (10, 14), (0, 1)), np.interp(time, (25, 25.3), (1, 3)) ** [[0], [1]]
    own = with_tone(dry) * fader
    assert worst(own, debleed(own + (leaks(dry) * (1 - moved) + leaks(dry, seed=1) * moved) * fader, RATE)) > 27


def test_separate_recorders_with_a_dropout():
    dry = np.pad(turns(2, 36), ((0, 0), (3 * RATE, RATE)))
    own = with_tone(dry)

    def second(track):
        return np.delete(recorded(track, 2.5, -150, new_rate=22_050), slice(20 * 22_050, round(20.05 * 22_050)))

    mix = own + leaks(dry)
    tracks, notes = clean(mix[0], second(mix[1]), rates=(RATE, 22_050))
    assert worst([own[0], second(own[1])], tracks) > 30
    assert "B starts 2.500" in notes and "ppm slow" in notes and "skips ahead by 50 ms" in notes


def test_quiet_sounds_and_the_room_tone_stay(pair):
    own, mix = (tracks.copy() for tracks in pair)
    breath, steady = np.s_[0, int(10.5 * RATE) : 11 * RATE], np.s_[0, 250_000:282_000]
    sound = 0.003 * np.hanning(RATE // 2) * np.random.default_rng(0).standard_normal(RATE // 2)
    own[breath] += sound
    mix[breath] += sound
    cleaned = debleed(mix, RATE)
    assert decibels(own[breath], mix[breath]) < -6 and decibels(own[breath], cleaned[breath]) > 13
    assert mix[steady].std() > 20 * TONE
    assert np.abs(20 * np.log10(cleaned[steady].reshape(20, -1).std(axis=1) / TONE)).max() < 1.5


def test_windows_join_and_remember_the_room(monkeypatch):
    """In the last window the guest speaks only under the host, which is too little to learn the path from."""
    monkeypatch.setattr(room, "WINDOW", 12)
    dry = turns(2, 36)
    dry[0, 20 * RATE :], dry[1, 20 * RATE :] = babbler(16, pitch=100, seed=5), 0
    dry[1, 30 * RATE : 31 * RATE] = babbler(1, pitch=135, seed=6)
    own = with_tone(dry)
    mix = own + leaks(dry)
    cleaned, remark = debleed(mix, RATE), np.s_[0, 30 * RATE : 31 * RATE]
    assert worst(own, cleaned) > 30
    assert decibels(own[remark], cleaned[remark]) > decibels(own[remark], mix[remark]) + 12


def test_every_channel_of_a_stereo_track_is_cleaned(pair):
    own, mix = pair
    for pan in np.float32([[[1], [-1]], [[0], [1]]]):
        tracks, _ = clean(pan * mix[0], mix[1])
        assert worst([pan * own[0], own[1]], tracks) > 40


@pytest.mark.parametrize(
    ("make", "note"),
    [
        (lambda: np.zeros(24 * RATE, np.float32), "Nothing is heard in A"),
        (lambda: np.full(RATE, 0.1, np.float32), "Nothing is heard in A"),
        (lambda: babbler(30, pitch=170, seed=9), "No sound of the others is in A"),
        (lambda: np.float32([0.5, -0.5]), "No sound of the others is in A"),
    ],
)
def test_a_stranger_comes_back_untouched_while_the_others_are_cleaned(pair, make, note):
    tracks, notes = clean(make(), *pair[1])
    np.testing.assert_array_equal(tracks[0], make())
    assert worst(pair[0], tracks[1:]) > 40 and note in notes


@pytest.mark.parametrize("gated", [False, True])
def test_a_track_that_leaks_but_has_no_bleed_is_untouched(pair, gated):
    own, mix = pair
    remote = turns(2, 24)[1] if gated else own[1]
    tracks, notes = clean(mix[0], remote)
    np.testing.assert_array_equal(tracks[1], remote)
    assert decibels(own[0], tracks[0]) > 40 and "No bleed was found in B" in notes


@pytest.mark.parametrize("gain", [1, 10])
def test_a_microphone_that_nobody_uses_is_not_emptied_and_does_not_cancel_the_host(gain):
    dry = np.stack([babbler(15), np.zeros(15 * RATE, np.float32)])
    mix = (with_tone(dry) + leaks(dry)) * np.float32([[1], [gain]])
    tracks, notes = clean(*mix)
    np.testing.assert_array_equal(tracks, mix)
    assert "Left B as it is, since nobody speaks into it" in notes


@pytest.mark.parametrize("seed", range(4))
def test_a_guest_who_only_interjects_does_not_harm_the_host(seed):
    dry = np.stack([babbler(15, seed=seed), np.zeros(15 * RATE, np.float32)])
    dry[1, 8 * RATE :][: RATE // 2] = babbler(0.5, pitch=170, seed=seed + 9)
    own = with_tone(dry)
    mix = own + leaks(dry, seed=seed)
    assert decibels(own[0], debleed(mix, RATE)[0]) >= decibels(own[0], mix[0])


@pytest.mark.parametrize("copy", [lambda x: x, lambda x: -0.25 * x[777:], lambda x: np.round(x * 2**11) / 2**11])
def test_copies_do_not_cancel_each_other(pair, copy):
    own, mix = pair
    tracks, notes = clean(mix[0], copy(mix[0]))
    np.testing.assert_array_equal(np.concatenate(tracks), np.r_[mix[0], copy(mix[0])])
    assert "B for a copy of A" in notes
    tracks, notes = clean(*mix, copy(mix[1]))
    assert worst(own, tracks[:2]) > 40 and decibels(copy(own[1]), tracks[2]) > 35
    assert "C for a copy of B" in notes


@pytest.mark.parametrize("faders", [[[1, 1]], [[0.5, 0.5], [0.5, 0.5]], [[0.8, 0.4], [0.3, 0.9]], [[1, 0.3]]])
def test_a_recorder_s_mix_down_is_left_alone_and_harms_nothing(pair, faders):
    own, mix = pair
    down = (np.round(np.tanh(faders @ mix) * 2**15) / 2**15).astype(np.float32)
    tracks, notes = clean(*down, *mix)
    np.testing.assert_array_equal(tracks[: len(down)], down)
    assert worst(own, tracks[len(down) :]) > 40
    assert notes.count("is a mix of other tracks") == len(down)


@pytest.mark.parametrize("speaking", [3, 2])
def test_only_the_microphones_of_those_who_speak_have_an_owner(speaking):
    dry = turns(3, 12) * (np.arange(3) < speaking)[:, None]
    found = debleed_sources([ArraySource(track[None], RATE) for track in with_tone(dry) + leaks(dry, below=6)]).findings
    assert [found.person(k) for k in range(3)] == [0, 1, 2 if speaking == 3 else None] and not found.mixes


@pytest.mark.parametrize("travel", [0, 0.003])
def test_a_mix_down_is_known_without_a_room(travel):
    dry = turns(2, 12)
    mix = with_tone(dry + 0.2 * np.stack([late(voice, travel) for voice in dry[::-1]]))
    tracks, _ = clean(*mix, mix[0] + 0.8 * mix[1])
    np.testing.assert_array_equal(tracks[2], np.float32(mix[0] + 0.8 * mix[1]))
    assert worst(dry, tracks[:2]) > 35


def camera(mix):
    return with_tone(leaks(np.r_[turns(2, 24), np.zeros_like(mix[:1])], below=3, seed=5)[2], seed=5)


@pytest.mark.parametrize(
    ("make", "note"),
    [
        (lambda mix: late(mix.sum(axis=0), 0.001), "is a mix"),
        (lambda mix: compressed(mix.sum(axis=0)), "is a mix"),
        (lambda mix: np.r_[babbler(4, pitch=260, seed=7), mix.sum(axis=0)], "is a mix"),
        (camera, "nobody speaks into it"),
        (lambda mix: compressed(camera(mix)), "nobody speaks into it"),
        (lambda mix: np.r_[camera(mix)[5 * RATE :], babbler(9, seed=8)] * 8, "nobody speaks into it"),
    ],
    ids=["late mix", "compressed mix", "mix with an intro", "camera", "camera with AGC", "camera that runs on"],
)
@pytest.mark.parametrize("place", [0, 2])
def test_a_track_without_an_owner_is_left_alone_and_harms_nothing(pair, make, note, place):
    given = list(pair[1])
    given.insert(place, make(pair[1]).astype(np.float32))
    tracks, notes = clean(*given)
    np.testing.assert_array_equal(tracks.pop(place), given[place])
    assert worst(pair[0], tracks) > 40 and note in notes


def test_a_second_microphone_keeps_its_person_and_loses_the_others(pair):
    dry = turns(2, 24)
    other, person = leaks(dry, seed=3) * np.float32([[1], [4]])
    tracks, notes = clean(*pair[1], with_tone(person + other, 3))
    assert worst([*pair[0], with_tone(person, 3)], tracks) > 35 and "The same person is on C and A" in notes


@pytest.mark.parametrize(("there", "back", "start"), [(0.05, 0.06, 0), (0.15, 0.25, 0), (0.5, 0.4, 0), (0.2, 0.2, 2)])
def test_a_call_s_echo_is_cancelled_in_both_directions(there, back, start):
    dry = np.pad(turns(2, 24), ((0, 0), (start * RATE, RATE)))
    own, echoes = with_tone(dry), leaks(dry)
    mix = own + np.stack([late(echoes[0], back), late(echoes[1], there)])
    tracks, notes = clean(mix[0], mix[1, start * RATE :])
    assert worst([own[0], own[1, start * RATE :]], tracks) > 35
    assert f"both ways between A and B, in {(there + back + 0.008) * 1000:.0f} ms" in notes
    assert ("starts 2.00" in notes) if start else ("starts" not in notes)


def test_clipping_and_mutes_do_no_harm(pair):
    own, mix = (tracks.copy() for tracks in pair)
    for tracks in (own, mix):
        tracks[0] = np.clip(tracks[0], -0.12, 0.12)
        tracks[1, 7 * RATE : 8 * RATE] = 0
    cleaned = debleed(mix, RATE)
    assert not cleaned[1, 7 * RATE : 8 * RATE].any()
    assert worst(own, cleaned) > worst(own, mix) + 10


@pytest.mark.parametrize("seed", range(12))
def test_any_length_and_rate_is_never_made_worse(seed):
    rng = np.random.default_rng(seed)
    rate, samples = int(rng.choice([4_000, 11_025, 16_000, 96_000])), 10 ** rng.uniform(-2, 0)
    own, mix = (x[:, 2 * rate :][:, : int(5 * samples * rate)] for x in table(2, 7, rate, rng.uniform(6, 30), seed))
    cleaned = debleed(mix, rate)
    assert cleaned.shape == mix.shape and cleaned.dtype == np.float32
    assert np.sum((cleaned - own) ** 2) <= np.sum((mix - own) ** 2) + 1e-5 * np.sum(own**2)


def test_strength_scales_what_is_removed(pair):
    mix = pair[1][:, : 9 * RATE]
    np.testing.assert_array_equal(debleed(mix, RATE, strength=0), mix)
    np.testing.assert_allclose(debleed(mix, RATE, strength=0.5), (mix + debleed(mix, RATE)) / 2, atol=1e-7)


def test_threads_change_nothing_and_the_input_is_kept(pair, monkeypatch):
    mix, results = pair[1][:, : 9 * RATE].copy(), []
    for threads in "13":
        monkeypatch.setenv("UNBABBLE_THREADS", threads)
        results.append(debleed(mix, RATE))
    np.testing.assert_array_equal(*results)
    np.testing.assert_array_equal(mix, pair[1][:, : 9 * RATE])


@pytest.mark.parametrize(
    ("audio", "options", "message"),
    [
        (np.zeros(RATE), {}, "only one"),
        (np.zeros((RATE, 2)), {}, r"audio\.T"),
        (np.zeros((17, RATE)), {}, "limits are 16"),
        (np.full((2, RATE), np.nan), {}, "finite"),
        (np.zeros((2, RATE)), {"strength": 2}, "strength"),
    ],
)
def test_bad_input_is_refused(audio, options, message):
    with pytest.raises(UnbabbleError, match=message):
        debleed(audio, RATE, **options)

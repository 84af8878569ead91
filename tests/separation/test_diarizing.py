import numpy as np
import pytest
from mixtures import RATE, in_room
from synthetic import spoken

import unbabble

TURNS = [(0, 3.5), (3, 6.5), (6.5, 9.5)]


@pytest.mark.parametrize("speakers", [2, 1])
def test_places_tell_apart_two_people_who_sound_the_same(speakers):
    speech, dry = np.r_[spoken("first"), spoken("first_enrol")], np.zeros((2, 10 * RATE))
    for k, (start, end) in enumerate(TURNS):
        dry[k % 2, int(start * RATE) : int(end * RATE)] = speech[4 * k * RATE :][: int((end - start) * RATE)]
    turns = unbabble.diarize(in_room(dry, 2)[0], RATE, speakers)
    at = [{turn.speaker for turn in turns if turn.start < time < turn.end} for time in (2.5, 5, 8)]
    assert at == [{"speaker_1"}, {f"speaker_{speakers}"}, {"speaker_1"}]

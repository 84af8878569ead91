"""Two steps of each recipe, on a corpus made of the bundled clips."""

from dataclasses import replace

import numpy as np
import pytest
import soundfile
import torch
from pesq import pesq
from synthetic import in_hiss, spoken

from training import export, train
from training.fidelity import Fidelity
from training.recipe import RUNS
from training.sounds import corpus
from unbabble.dsp.kernels.dense import quantise

RATE = 16_000


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("train"), np.random.default_rng(0)
    tail = rng.standard_normal(4000) * np.exp(-np.arange(4000) / 500) / 20
    parts = {
        "speech": {"demo_1.opus": spoken("first"), "demo_2.opus": spoken("second")},
        "speakers": {"demo_3.opus": spoken("first_enrol")},
        "expressive": {"laugh_demo_4.opus": spoken("second_enrol")},
        "noise": {"wind_hiss.opus": rng.standard_normal(5 * RATE) / 20},
        "rooms": {"room.flac": np.concatenate([[0.9], tail])},
    }
    for part, files in parts.items():
        (folder / part).mkdir()
        kind = "laugh" if part == "expressive" else "plain"
        rows = [f"{name}\t{name}\t{kind}\t0.2\n" for name in files]
        (folder / part / "SOURCES.tsv").write_text("file\tspeaker\tkind\trt60\n" + "".join(rows))
        for name, audio in files.items():
            soundfile.write(folder / part / name, audio, RATE, *(("OPUS", None, "OGG") if "opus" in name else ()))
    return corpus.load(folder, "cpu", validation=False)


@pytest.mark.parametrize("run", RUNS, ids=lambda run: run.name)
def test_two_steps_move_the_weights_and_a_rerun_resumes(run, recordings, tmp_path, monkeypatch):
    monkeypatch.setattr(train, "VALIDATION_BATCHES", 1)
    monkeypatch.setattr(train, "CHECKS", 1)
    with torch.compiler.set_stance("force_eager"):
        trainer = train.Trainer(replace(run, clips=3), recordings, recordings, tmp_path)
        before = {name: weight.clone() for name, weight in trainer.network.state_dict().items()}
        trainer.train(2)
        resumed = train.Trainer(replace(run, clips=3), recordings, recordings, tmp_path)
    after = resumed.network.state_dict()
    assert resumed.done == 2
    assert all(weight.isfinite().all() for weight in after.values())
    moved = {name: not torch.equal(before[name], after[name]) for name in after}
    learning = {name for name, weight in resumed.network.named_parameters() if weight.requires_grad}
    assert np.mean([moved[name] for name in learning]) > 0.8
    assert not any(moved[name] for name in moved.keys() - learning)
    assert {name for name in np.load(run.path) if name != "settings"} == set(export.stored(after))


def test_shipped_weights_come_back_as_they_were_stored():
    weight = export.shipped_state(RUNS[0].path)["gather.weight"].numpy()
    np.testing.assert_array_equal(quantise(weight)[0], np.load(RUNS[0].path)["gather.levels"])


def test_the_audible_error_follows_pesq():
    speech, mix = in_hiss()
    mixes = np.stack([speech + gain * (mix - speech) for gain in (0.003, 0.02, 0.1, 0.5)]).astype(np.float32)
    fidelity = Fidelity()
    spectra = (torch.view_as_real(fidelity.transform(torch.from_numpy(20 * x))) for x in (mixes, 0 * mixes + speech))
    mapped = np.array([pesq(RATE, speech, each, "wb") for each in mixes])
    raw = (3.8224 - np.log(4 / (mapped - 0.999) - 1)) / 1.3669  # ITU-T P.862.2, backwards
    assert np.corrcoef(fidelity.disturbance(*spectra), 4.5 - raw)[0, 1] > 0.97

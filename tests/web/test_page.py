"""Each job on the page, in real Chromium, against a real server."""

import csv
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect
from recordings import RATE, ffmpeg, load, needs_ffmpeg, probe, save, speech
from scipy.signal import fftconvolve
from synthetic import decibels, dialogue
from web.browsing import (
    answer_with,
    button,
    choose,
    download,
    drag,
    drop,
    pick_job,
    position,
    run,
    settle,
    try_example,
    until,
)

import unbabble

# Keeps every sample that goes to the loudspeakers, in `heard`.
EAVESDROP = """async () => {
  const context = new AudioContext({ sampleRate: 24000 });
  const code = `registerProcessor("tap", class extends AudioWorkletProcessor {
    process([input]) { if (input[0]) this.port.postMessage(input[0]); return true; }
  })`;
  await context.audioWorklet.addModule(`data:text/javascript,${encodeURIComponent(code)}`);
  const tap = new AudioWorkletNode(context, "tap");
  window.heard = [];
  tap.port.onmessage = ({ data }) => heard.push(...data);
  tap.connect(context.destination);
  Object.defineProperty(context, "destination", { value: tap });
  window.AudioContext = function () { return context; };
}"""
PAINTED = """(canvas) => {
  const row = canvas.getContext("2d").getImageData(0, 5, canvas.width, 1).data;
  return row.filter((opacity, k) => k % 4 == 3 && opacity).length / canvas.width;
}"""


def test_keep_one_voice(page, sounds, tmp_path):
    choose(page, "Choose files", sounds.street)
    expect(page.locator("#jobs .suggested")).to_contain_text("Keep one voice")
    expect(page.get_by_role("radio", name="Remove bleed")).to_be_disabled()
    choose(page, "From a file", sounds.ann)
    assert unbabble.Voice.load(download(page, "ann.voice", tmp_path)).seconds > 5
    run(page)
    heard, clean = load(sounds.street), load(download(page, "street.clean.wav", tmp_path))
    assert decibels(speech(2), clean) > decibels(speech(2), heard) + 3

    picture = "() => document.querySelectorAll('#lanes canvas')[1].toDataURL()"
    full = page.evaluate(picture)
    page.get_by_label("Strength").fill("50")
    assert page.evaluate(picture) != full
    page.get_by_label("Format").select_option("FLAC")
    half = load(download(page, "street.clean.flac", tmp_path))
    np.testing.assert_allclose(half, (clean + heard) / 2, atol=2e-4)


@pytest.mark.parametrize("page", [{"bypass_csp": True}], indirect=True)
def test_switching_by_keyboard_loses_no_sample(page, examples, tmp_path):
    page.evaluate(EAVESDROP)
    for key in ["Tab", "Tab", "Space"]:
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Play")).to_be_focused(timeout=180_000)
    settle(page)
    page.keyboard.press("ArrowRight")
    assert position(page) == 5
    for key in ["Space", "1", "3"]:
        page.keyboard.press(key)
        later = position(page) + 0.7
        until(lambda later=later: position(page) > later)
    page.keyboard.press("Space")

    heard = np.trim_zeros(np.array(page.evaluate("heard")), "f")
    original = unbabble.read(examples["extract"].inputs[0])[0][0]
    result = unbabble.read(download(page, "noisy.clean.wav", tmp_path))[0][0]
    start = 120_000 + np.flatnonzero(result[120_000:])[0]
    # Each tenth of a second is one of the three, at its place on one unbroken clock, but for the two fades.
    length = int(position(page) * 10 - 52) * 2400
    lanes = np.stack([result, original, original - result])[:, start : start + length]
    errors = np.abs(lanes - heard[:length]).reshape(3, -1, 2400).max(axis=2)
    matched = errors.argmin(axis=0)[errors.min(axis=0) < 2e-4]
    assert len(matched) >= errors.shape[1] - 4
    assert list(matched) == sorted(matched)
    assert set(matched) == {0, 1, 2}


def test_people_on_one_microphone_can_be_heard_renamed_saved_and_kept(page, sounds, tmp_path):
    choose(page, "Choose files", sounds.call)
    pick_job(page, "Split voices")
    page.get_by_label("How many talk?").select_option("2")
    run(page)
    expect(page.locator(".lane strong")).to_have_text(["Original", "Voice 1", "Voice 2", "Removed"])
    page.get_by_label("Name of Voice 2").click()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("Bo 1/b")
    expect(page.locator(".lane strong")).to_have_text(["Original", "Voice 1", "Bo 1/b", "Removed"])
    expect(button(page, "Download call.Bo 1_b.wav")).to_be_visible()
    page.get_by_label("Name of Voice 2").fill("Bob")
    assert page.get_by_label("When: Bob").evaluate(PAINTED) == pytest.approx(0.5, abs=0.15)
    button(page, "Listen to Bob").click()
    expect(page.get_by_role("radio", name="Bob")).to_be_checked()
    assert position(page) > 4
    button(page, "Pause").click()

    page.get_by_label("Labels for").select_option("csv")
    with zipfile.ZipFile(download(page, "call.zip", tmp_path, by="Download all")) as archive:
        assert archive.namelist() == ["call.voice-1.wav", "call.Bob.wav", "call.turns.csv", "call.residual.wav"]
        archive.extractall(tmp_path)
    assert decibels(dialogue()[1], load(tmp_path / "call.Bob.wav")) > 6
    turns = list(csv.DictReader((tmp_path / "call.turns.csv").read_text().splitlines()))
    speaking = [
        [turn["speaker"] for turn in turns if float(turn["start"]) < at < float(turn["end"])] for at in (1, 5.3)
    ]
    assert speaking == [["Voice 1"], ["Bob"]]
    assert unbabble.Voice.load(download(page, "Bob.voice", tmp_path)).seconds > 4

    button(page, "Keep only Bob").click()
    expect(page.locator("#origin")).to_contain_text("keeping Bob.voice", timeout=180_000)
    assert decibels(dialogue()[1], load(download(page, "call.clean.wav", tmp_path))) > 6
    pick_job(page, "Split voices")
    run(page)
    expect(page.locator(".lane strong")).to_have_text(["Original", "Voice 1", "Bob", "Removed"])


def test_a_person_at_a_table_can_be_saved_as_a_voice(page, sounds, tmp_path):
    choose(page, "Choose files", sounds.table)
    run(page)
    expect(page.locator("#notes")).to_contain_text("If that is wrong, set “How many talk?”")
    assert decibels(0.5 * speech(7, "second"), load(download(page, "table.voice-2.wav", tmp_path))) > 20
    assert unbabble.Voice.load(download(page, "Voice 2.voice", tmp_path)).seconds > 5


def test_a_stereo_file_gives_a_file_for_each_person(page, sounds, tmp_path):
    choose(page, "Choose files", sounds.show)
    expect(page.locator("#run")).to_have_text("Remove the bleed")
    run(page)
    whole = load(download(page, "show.clean.wav", tmp_path))
    page.get_by_label("A file for each channel").check()
    page.get_by_label("Name of Channel 2").fill("Guest")
    expect(page.locator("#tracks label")).to_have_text(["Channel 1", "Guest"])
    files = [download(page, name, tmp_path) for name in ("show.clean.channel-1.wav", "show.Guest.wav")]
    np.testing.assert_allclose(np.concatenate([load(file) for file in files]), whole, atol=1e-4)


def test_remove_echo(page, tmp_path):
    rng = np.random.default_rng(0)
    rooms = 0.1 * rng.standard_normal((2, RATE // 2)) * np.geomspace(1, 1e-3, RATE // 2) * (np.arange(RATE // 2) > 800)
    heard = 0.5 * (speech(4) + fftconvolve(speech(4)[None], rooms, axes=1)[:, : 4 * RATE])
    choose(page, "Choose files", save(tmp_path / "hall.wav", heard))
    pick_job(page, "Remove echo")
    run(page)
    expect(page.locator("#notes")).to_contain_text("hall.wav")
    dry, truth = load(download(page, "hall.clean.wav", tmp_path)), np.tile(0.5 * speech(4), (2, 1))
    assert decibels(truth, dry) > decibels(truth, heard) + 2


@needs_ffmpeg
def test_finish_an_episode(page, sounds, tmp_path):
    jingle = save(tmp_path / "jingle.wav", 0.1 * np.sin(2 * np.pi * 440 * np.arange(RATE) / RATE))
    ffmpeg("-f", "lavfi", "-i", "color=s=32x32", "-frames:v", 1, tmp_path / "art.png")
    choose(page, "Choose files", sounds.host, sounds.guest, jingle)
    pick_job(page, "Finish an episode")
    button(page, "jingle.wav is the intro").click()
    expect(page.locator("#recordings .name")).to_have_text(["host.wav", "guest.wav"])
    choose(page, "Choose the cover", jingle)
    expect(page.get_by_role("alert")).to_contain_text("jingle.wav is not a JPEG or PNG picture")
    choose(page, "Choose the cover", tmp_path / "art.png")
    page.get_by_label("Title").press_sequentially("Part 1")
    page.get_by_label("Also each track").check()
    page.get_by_text("Steps").click()
    page.get_by_role("checkbox", name="Remove echo").uncheck()
    run(page)
    expect(page.locator("#origin")).to_contain_text(
        "with the intro jingle.wav, with the cover art.png, without “Remove"
    )
    expect(page.locator(".lane strong")).to_have_text(["Episode", "host", "guest", "music"])
    page.get_by_label("Position").fill("3")
    page.locator("#tracks").get_by_text("guest.wav").click()
    assert position(page) == pytest.approx(2, abs=0.02)

    with zipfile.ZipFile(download(page, "host.zip", tmp_path, by="Download all")) as archive:
        assert archive.namelist() == [
            "host.mix.mp3",
            *(f"{each}.stem.wav" for each in ("host", "guest", "music")),
            "host.turns.txt",
        ]
        archive.extractall(tmp_path)
    facts = probe(tmp_path / "host.mix.mp3")
    assert (facts["format"]["tags"]["title"], facts["streams"][1]["codec_name"]) == ("Part 1", "png")
    rows = [line.split("\t") for line in (tmp_path / "host.turns.txt").read_text().splitlines()]
    assert {(who, float(start) + float(end) < 8) for start, end, who in rows} == {("host", True), ("guest", False)}


def test_remove_bleed_at_phone_width_in_the_dark(page, examples, tmp_path):
    example, late = examples["debleed"], tmp_path / f"guest {'with a long name ' * 5}.wav"
    unbabble.write(late, example.heard[1, 48_000:], 24_000)
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    choose(page, "Choose files", example.inputs[0], late)
    run(page)
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 18, 20)"
    expect(page.locator("#downloads button").first).to_be_in_viewport()
    page.get_by_label("Position").fill("10")
    page.locator("#tracks").get_by_text("guest").click()
    assert position(page) == pytest.approx(8, abs=0.02)
    host = load(download(page, "host.clean.wav", tmp_path))
    assert decibels(example.truth[:1], host) > decibels(example.truth[:1], example.heard[:1]) + 6


def test_an_example_gives_way_without_a_question(page, sounds):
    try_example(page, "Host and guest")
    drop(page, sounds.street)
    expect(page.locator("#recordings .name")).to_have_text(["street.wav"])
    expect(page.locator("#outcome")).to_be_hidden()


def test_a_voice_by_dragging_and_by_typing(page, sounds, tmp_path):
    choose(page, "Choose files", sounds.talk)
    drag(page, 6.8 / 7, 0.2 / 7)
    assert [page.locator(field).input_value() for field in ("#from", "#to")] == ["0.2", "6.8"]
    button(page, "Use as the voice").click()
    assert 5 < unbabble.Voice.load(download(page, "talk.voice", tmp_path)).seconds <= 6.7

    button(page, "Mark it").press("Enter")
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("4")
    expect(button(page, "Use as the voice")).to_be_disabled()
    expect(page.locator("#stretch")).to_contain_text("Mark 5 s or more")


def test_names_stay_text_and_errors_are_plain(page, sounds, tmp_path):
    path = tmp_path / "<img src=x> [日本語]; at 12.30.wav"
    path.write_text("a letter")
    drop(page, path)
    expect(page.get_by_role("alert")).to_contain_text(f"{path.name} is not sound or video in a known format. Give")
    path.write_bytes(sounds.street.read_bytes())
    drop(page, path)
    expect(page.locator("#recordings")).to_contain_text(path.name)
    expect(page.get_by_role("alert")).to_be_hidden()
    run(page)
    assert page.locator("main img").count() == 0


def test_a_job_that_changed_nothing_says_so(page, sounds, tmp_path):
    choose(page, "Choose files", save(tmp_path / "call.wav", sounds.turns, RATE))
    run(page)
    expect(page.locator("#notes .warning").first).to_contain_text("Nothing was removed from call.wav")
    button(page, "Start over").click()
    expect(button(page, "Choose files")).to_be_focused()


def test_the_timeline_shows_each_voice_its_verdict_and_loud_sound_that_went(page, sounds):
    def with_spans(job):
        verdicts = {"Ana": ("found", [[0, 0.5]]), "Bo": ("unsure", [[0.5, 0.7]]), "Cy": ("absent", [])}
        voices = [
            {"name": f"{name}.voice", "verdict": said, "spans": spans} for name, (said, spans) in verdicts.items()
        ]
        for track in job.get("found", {}).get("tracks", []):
            assert {"speech", "voices", "removed"} <= set(track)
            track.update(speech=[[0, 1]], voices=voices, removed=[[1.2, 2]])
        return job

    choose(page, "Choose files", sounds.street)
    page.get_by_label("Keep only the person in front").check()
    answer_with(page, with_spans)
    run(page)
    expect(page.locator("#origin")).to_contain_text("keeping the person in front")
    expect(page.locator("#spans bdi")).to_have_text(["Any speech", "Ana", "Bounsure", "Cyabsent", "Loud, removed"])
    shares = [canvas.evaluate(PAINTED) for canvas in page.locator("#spans canvas").all()]
    assert shares == pytest.approx([0.5, 0.25, 0.1, 0, 0.4], abs=0.01)

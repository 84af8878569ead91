"""The page never shows an old result as new, nor drops one that was not saved. In real Chromium."""

import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import playwright
import pytest
from playwright.sync_api import expect
from recordings import load, save, speech
from web.browsing import (
    button,
    choose,
    download,
    drag,
    drop,
    held_up,
    pick_job,
    position,
    run,
    serving,
    settle,
    until,
)

# The text that can be seen of each name, without what an ellipsis hides.
SEEN = """(names) => names.map((name) => [...name.children].map((span) => {
  const range = new Range(), edge = Math.min(...[span, name].map((each) => each.getBoundingClientRect().right));
  return [...span.textContent].filter((_, k) => {
    range.setStart(span.firstChild, k), range.setEnd(span.firstChild, k + 1);
    return range.getBoundingClientRect().right <= edge + 0.5;
  }).join("");
}).join(""))"""


def warns_on_leaving(page):
    return page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")


def cleaned(page, *paths):
    choose(page, "Choose files", *paths)
    run(page)


def test_the_model_keeps_its_rules():
    node = shutil.which("node", path=Path(playwright.__file__).with_name("driver"))
    done = subprocess.run([node, "--test", Path(__file__).with_name("state.test.mjs")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_reloading_warns_until_every_voice_is_saved(page, sounds, tmp_path):
    choose(page, "Choose files", sounds.three)
    assert not warns_on_leaving(page)
    pick_job(page, "Split voices")
    page.get_by_label("How many talk?").select_option("3")
    run(page)
    for k in (1, 2, 3):
        assert warns_on_leaving(page)
        download(page, f"three.voice-{k}.wav", tmp_path)
    assert not warns_on_leaving(page)
    run(page)
    with page.expect_event("dialog") as asked:
        page.reload()
    assert asked.value.type == "beforeunload"


def test_an_unsaved_result_goes_only_after_a_question(page, sounds, tmp_path):
    cleaned(page, sounds.street)
    choose(page, "Add", sounds.cafe)
    expect(page.locator("#earlier")).to_contain_text("Out of date · Not saved")
    button(page, "Remove street.wav").click()
    expect(page.locator("#recordings .name")).to_have_text(["cafe.wav"])
    settle(page)
    drop(page, sounds.talk)
    button(page, "The next recording").click()
    expect(page.locator("#recordings .name")).to_have_text(["talk.wav"])
    for name in ("Start over", "Delete the result of Keep one voice"):
        button(page, name).click()
        expect(page.get_by_role("dialog")).to_contain_text("not saved the result of “Keep one voice” for street.wav")
        page.keyboard.press("Enter")
    button(page, "Show the result of Keep one voice").click()
    assert load(download(page, "street.clean.wav", tmp_path)).shape == load(sounds.street).shape
    button(page, "Start over").click()
    expect(button(page, "Choose files")).to_be_focused()


def test_a_result_is_out_of_date_when_its_voice_changes(page, sounds):
    cleaned(page, sounds.street)
    expect(page.locator("#out-of-date")).to_be_hidden()
    choose(page, "From a file", sounds.ann)
    expect(page.locator("#out-of-date")).to_contain_text("the voices have changed")
    expect(page.locator("#origin")).to_have_text("Made by “Keep one voice” from street.wav, keeping everyone.")
    button(page, "Remove ann.voice").click()
    expect(page.locator("#out-of-date")).to_be_hidden()


def test_a_cancelled_job_says_so_and_leaves_the_old_result_marked(page, site, sounds):
    cleaned(page, sounds.table)
    page.get_by_label("How many talk?").select_option("3")
    expect(page.locator("#out-of-date")).to_contain_text("the settings have changed")
    pick_job(page, "Remove bleed")
    with held_up(page):
        page.locator("#run").click()
        expect(page.locator("#busy")).to_contain_text("Working · 40 %")
        page.keyboard.press("Enter")
        expect(page.locator("#notice")).to_have_text("CancelledThe bleed was not removed.", use_inner_text=False)
    expect(page.locator("#run")).to_be_focused()
    expect(page.locator("#out-of-date")).to_contain_text("another job is chosen")
    expect(page.locator("#origin")).to_contain_text("“Split voices” from table.wav")
    until(lambda: page.wait_for_timeout(1) or len(list(site.folder.glob("*/*"))) == 2)


def test_starting_over_brings_back_the_defaults(page, sounds, tmp_path):
    choose(page, "Choose files", sounds.show)
    pick_job(page, "Split voices")
    page.get_by_label("How many talk?").select_option("2")
    pick_job(page, "Keep one voice")
    run(page)
    page.get_by_label("Strength").fill("0")
    page.get_by_label("Format").select_option("MP3")
    button(page, "Start over").click()
    button(page, "Delete and start over").click()
    cleaned(page, sounds.street)
    assert [page.locator(each).input_value() for each in ("#strength", "#format", "#speakers")] == ["100", "", ""]
    assert np.std(load(download(page, "street.clean.wav", tmp_path)) - load(sounds.street)) > 0.02


def test_space_plays_and_pauses_whatever_was_clicked(page, sounds, tmp_path):
    cleaned(page, sounds.talk)
    downloads = []
    page.on("download", lambda each: downloads.append(each))
    download(page, "talk.clean.wav", tmp_path)
    page.keyboard.press("Space")
    expect(button(page, "Pause")).to_be_visible()
    button(page, "Zoom in").click()
    ruler = page.locator("#ruler span").count(), page.locator("#position").get_attribute("style")
    page.keyboard.press("Space")
    expect(button(page, "Play")).to_be_visible()
    assert (page.locator("#ruler span").count(), page.locator("#position").get_attribute("style")) == ruler
    page.keyboard.press("Space")
    with held_up(page):
        page.locator("#run").click()
        expect(button(page, "Cancel")).to_be_focused()
        page.keyboard.press("Space")
        expect(button(page, "Play")).to_be_visible()
        expect(page.locator("#busy")).to_contain_text("Working")
    settle(page)
    expect(page.locator("#notice")).to_be_hidden()
    assert len(downloads) == 1


def test_a_dropped_sample_can_become_the_voice(page, sounds):
    drop(page, sounds.street, sounds.ann)
    expect(page.locator("#reason")).to_contain_text("share no sound")
    expect(page.locator("#run")).to_have_text("Clean it")
    button(page, "ann.wav is a sample of the voice").click()
    expect(page.locator("#voices .name")).to_have_text(["ann.voice"])
    settle(page)
    run(page)
    drop(page, sounds.bob, on="#voice-step h2")
    expect(page.locator("#voices .name")).to_have_text(["ann.voice", "bob.voice"])
    settle(page)
    drop(page, sounds.ann, on="#viewer .foot .keys")
    button(page, "A sample of the voice").click()
    expect(page.locator("#voices .name")).to_have_text(["ann.voice", "bob.voice", "ann (2).voice"])
    expect(page.locator("#recordings .name")).to_have_text(["street.wav"])


def test_a_marked_stretch_is_used_beside_a_listed_voice(page, sounds):
    choose(page, "Choose files", sounds.talk)
    choose(page, "From a file", sounds.bob)
    drag(page, 0.01, 0.99)
    expect(page.locator("#voices")).to_contain_text("The marked stretch")
    page.locator("#run").click()
    expect(page.locator("#origin")).to_contain_text("keeping bob.voice and talk.voice", timeout=180_000)


@pytest.mark.parametrize("slip", [0.01, 0.05, 0.4])
def test_a_slip_on_the_waveform_does_not_stop_the_cleaning(page, sounds, slip):
    choose(page, "Choose files", sounds.talk)
    drag(page, 0.5, 0.5 + slip)
    assert position(page) == pytest.approx(3.5 if slip < 0.1 else 0, abs=0.05)
    run(page)
    expect(page.locator("#origin")).to_contain_text("keeping everyone")


def test_a_stretch_with_no_voice_fails_only_once(page, tmp_path):
    choose(page, "Choose files", save(tmp_path / "late.wav", np.pad(speech(1), (112_000, 0))))
    drag(page, 0.01, 0.8)
    page.locator("#run").click()
    expect(page.get_by_role("alert")).to_contain_text("No voice was added")
    run(page)


def test_recording_twice_and_cancelling_releases_the_microphone(page, sounds):
    choose(page, "Choose files", sounds.street)
    page.evaluate("""() => {
      const open = navigator.mediaDevices.getUserMedia.bind(navigator.mediaDevices);
      window.opened = [];
      navigator.mediaDevices.getUserMedia = (wishes) => (opened.push(open(wishes)), opened.at(-1));
      for (const _ of [1, 2]) document.querySelector("#voice-record").click();
    }""")
    states = "async () => (await Promise.all(opened)).map((stream) => stream.getTracks()[0].readyState)"
    assert page.evaluate(states) == ["live"]
    button(page, "Cancel").click()
    until(lambda: page.evaluate(states) == ["ended"])


@pytest.mark.parametrize("told", [True, False])
def test_a_file_can_be_added_again_after_a_restart(page, sounds, tmp_path, told):
    with serving(tmp_path) as (_, address):
        page.goto(address)
        choose(page, "Choose files", sounds.street)
    page.locator("#run").click()
    expect(page.get_by_role("alert")).to_contain_text("unbabble does not answer")
    with serving(tmp_path, urlsplit(address).port):
        if told:
            page.locator("#run").click()
            expect(page.get_by_role("alert")).to_contain_text(
                "restarted, and the files that it held are gone. Add them"
            )
        choose(page, "Choose files" if told else "Add", sounds.street)
        expect(page.locator("#recordings .name")).to_have_text(["street.wav"])
        expect(page.get_by_role("alert")).to_be_hidden()
        if told:
            run(page)


def test_still_working_goes_when_the_work_ends(page, sounds):
    choose(page, "Choose files", sounds.street)
    with held_up(page):
        page.locator("#run").click()
        drop(page, sounds.cafe)
        expect(page.get_by_role("alert")).to_contain_text("still working")
    expect(page.locator("#results")).to_be_visible()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_the_chosen_job_stays_when_tracks_change(page, sounds):
    choose(page, "Choose files", sounds.host, sounds.guest)
    expect(page.locator("#run")).to_have_text("Remove the bleed")
    pick_job(page, "Split voices")
    choose(page, "Add", sounds.show)
    expect(page.locator("#run")).to_have_text("Split the voices")
    button(page, "Remove show.wav").click()
    expect(page.locator("#recordings .name")).to_have_count(2)
    expect(page.locator("#run")).to_have_text("Split the voices")


def test_a_slow_suggestion_holds_nothing_up_and_overrules_nobody(page, sounds):
    asked = []
    page.route("**/api/suggestion?*", lambda route: asked.append(route))
    drop(page, sounds.show)
    expect(page.locator("#reason")).to_contain_text("Listening")
    pick_job(page, "Remove echo")
    asked[0].continue_()
    expect(page.locator("#jobs .suggested")).to_contain_text("Remove bleed")
    expect(page.locator("#run")).to_have_text("Remove the echo")


def test_long_and_equal_names_can_be_told_apart(page, sounds, tmp_path):
    long = "2027-01-04 The Long Afternoon Podcast, episode 112, raw track"
    (tmp_path / "other").mkdir()
    names = [f"{long} A.wav", f"{long} B.wav", "take.wav", "other/take.wav"]
    choose(page, "Choose files", *(shutil.copy(sounds.street, tmp_path / name) for name in names))
    pick_job(page, "Keep one voice")
    run(page)
    for place, count in [("#recordings", 4), ("#tracks", 4), ("#downloads", 8)]:
        assert len(set(page.locator(f"{place} .name").evaluate_all(SEEN))) == count, place
    download(page, "take (2).clean.wav", tmp_path)


@pytest.mark.parametrize(("width", "height"), [(1366, 650), (1000, 650)])
def test_downloads_and_notes_are_in_view_when_a_job_ends(page, sounds, width, height):
    page.set_viewport_size({"width": width, "height": height})
    choose(page, "Choose files", sounds.three)
    pick_job(page, "Split voices")
    run(page)
    for each in [*page.locator("#downloads button, #notes li").all(), page.locator("#download-all")]:
        expect(each).to_be_in_viewport(ratio=0.99)
    expect(button(page, "Play")).to_be_in_viewport()

// The card that says what to do: recordings, job, voices and settings.
import { $, clock, element, fileName, fill, icon, iconButton } from "./dom.js";
import { JOBS } from "./jobs.js";
import { state } from "./state.js";
import * as steps from "./steps.js";
import { startMarking } from "./viewer.js";

const settings = document.querySelectorAll("[data-setting]");
const valueOf = (control) => (control.type === "checkbox" ? "checked" : "value");

function item(name, among, lines, ...buttons) {
  const about = lines.filter(Boolean).map((line) => (line instanceof Node ? line : element("small", {}, line)));
  return element("li", {}, element("div", {}, fileName(name, among.map((file) => file.name)), ...about), ...buttons);
}

function recordingItem(file) {
  const channels = ["mono", "stereo"][file.channels - 1] ?? `${file.channels} channels`;
  const facts = `${clock(file.seconds)} · ${file.rate / 1000} kHz · ${channels}${file.video ? " · video" : ""}`;
  const asVoice = { className: "link", ariaLabel: `${file.name} is a sample of the voice`, onclick: () => steps.useAsVoice(file) };
  const lines = [facts, ...(file.notes ?? []), maySample(file) && element("button", asVoice, "This is a sample of the voice")];
  return item(file.name, state.recordings, lines, iconButton("close", `Remove ${file.name}`, () => steps.removeRecording(file)));
}

/** Tracks that were heard to belong together are no samples, unless the user is after one voice. */
const maySample = (file) => state.recordings.length > 1 && (state.job === "extract" || state.suggestion?.apart.includes(file.id));

function voiceItem(voice) {
  const facts = `${voice.seconds.toFixed(0)} s of speech${state.isUnsaved(voice) ? " · not saved" : ""}`;
  const save = iconButton("download", `Save ${voice.name}`, () => steps.saveVoice(voice));
  return item(voice.name, state.voices, [facts], save, iconButton("close", `Remove ${voice.name}`, () => steps.removeVoice(voice)));
}

function markedItem({ file, start, end }) {
  const lines = [`${clock(start)} to ${clock(end)} of ${file.name}`];
  return item("The marked stretch", [], lines, iconButton("close", "Remove the marked stretch", () => state.mark(null)));
}

function render() {
  const { recordings, voices, results, job, suggestion, markedVoice } = state;
  $("studio").hidden = !recordings.length && !results.length;
  $("welcome").hidden = !$("studio").hidden;
  $("restart").hidden = !state.held.length;
  $("waiting-voices").textContent = voices.length ? `Ready: ${voices.map((voice) => voice.name).join(", ")}. Now add a recording.` : "";
  fill($("recordings"), recordings.map((file) => [file.id, maySample(file)]), () => recordings.map(recordingItem));

  for (const radio of $("jobs").querySelectorAll("input")) {
    radio.checked = radio.value === job;
    radio.disabled = suggestion?.possible.includes(radio.value) === false;
    radio.parentElement.title = radio.disabled ? "This needs two or more tracks" : JOBS[radio.value].about;
    radio.parentElement.classList.toggle("suggested", radio.value === suggestion?.job);
  }
  $("reason").textContent = suggestion?.reason ?? "";

  $("voice-step").hidden = !JOBS[job].voices;
  fill($("voices"), [voices, markedVoice], () => [...voices.map(voiceItem), markedVoice && markedItem(markedVoice)]);
  $("voice-hint").textContent = voices.length || markedVoice ? "" : JOBS[job].voices;
  $("voice-mark").disabled = $("run").disabled = !recordings.length;

  for (const control of settings) control[valueOf(control)] = state.settings[control.dataset.setting];
  for (const row of document.querySelectorAll("[data-jobs]")) row.hidden = !row.dataset.jobs.split(" ").includes(job);
  $("run").textContent = JOBS[job].action;
}

function onPicked(input, add) {
  input.onchange = () => {
    if (input.files.length) add([...input.files]);
    input.value = "";
  };
}

$("jobs").append(
  ...Object.entries(JOBS).map(([value, { name, about }]) => {
    const radio = element("input", { type: "radio", name: "job", value, onchange: () => state.choose(value) });
    return element("label", {}, radio, icon(value), element("strong", {}, name), element("small", {}, about));
  }),
);
for (const control of settings) control.oninput = () => state.setSetting(control.dataset.setting, control[valueOf(control)]);
for (const button of document.querySelectorAll("[data-example]")) button.onclick = () => steps.tryExample(button.dataset.example);
onPicked($("pick-recordings"), steps.addFiles);
onPicked($("pick-voices"), steps.addVoiceFiles);
$("choose").onclick = $("add").onclick = () => $("pick-recordings").click();
$("voice-file").onclick = () => $("pick-voices").click();
$("voice-record").onclick = steps.recordVoice;
$("voice-mark").onclick = startMarking;
$("stretch-use").onclick = steps.addMarkedVoice;
$("run").onclick = steps.runJob;
$("restart").onclick = steps.restart;
state.addEventListener("change", render);

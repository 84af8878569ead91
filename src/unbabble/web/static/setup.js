// The card that says what to do: recordings, job, voices and settings.
import { $, clock, element, fileName, fill, icon, iconButton, link } from "./dom.js";
import { EXTRAS, JOBS, STAGES } from "./jobs.js";
import { state } from "./state.js";
import * as steps from "./steps.js";
import { startMarking } from "./viewer.js";

const settings = () => document.querySelectorAll("[data-setting]");
const valueOf = (control) => (control.type === "checkbox" ? "checked" : "value");

function item(name, among, lines, ...buttons) {
  const about = lines.filter(Boolean).map((line) => (line instanceof Node ? line : element("small", {}, line)));
  return element("li", {}, element("div", {}, fileName(name, among.map((file) => file.name)), ...about), ...buttons);
}

function recordingItem(file) {
  const channels = ["mono", "stereo"][file.channels - 1] ?? `${file.channels} channels`;
  const facts = `${clock(file.seconds)} · ${file.rate / 1000} kHz · ${channels}${file.video ? " · video" : ""}`;
  const lines = [facts, ...(file.notes ?? []), otherUses(file)];
  return item(file.name, state.recordings, lines, iconButton("close", `Remove ${file.name}`, () => steps.removeRecording(file)));
}

/** What else one of several recordings may be. Tracks that were heard to belong together are nothing else. */
function otherUses(file) {
  const { recordings, suggestion, job } = state;
  const apart = suggestion?.apart.includes(file.id);
  if (recordings.length < 2 || !(apart || job === "extract")) return null;
  if (job !== "mix") return link("This is a sample of the voice", `${file.name} is a sample of the voice`, () => steps.useAsVoice(file));
  const uses = ["intro", "outro", "music"].map((role) => link(role, `${file.name} is the ${role}`, () => steps.useAsExtra(role, file)));
  return element("small", { className: "uses" }, "Use as", ...uses);
}

function extraRow([role, words]) {
  const [file, picker] = [state.extras[role], element("input", { type: "file", hidden: true, accept: role === "cover" ? "image/jpeg,image/png" : "" })];
  onPicked(picker, ([picked]) => steps.addExtra(role, picked));
  const given = file && [fileName(file.name), iconButton("close", `Remove the ${role}`, () => steps.removeExtra(role))];
  return element("div", { className: "extra" }, element("span", {}, words), ...(given ?? [link("Choose", `Choose the ${role}`, () => picker.click()), picker]));
}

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
  fill($("recordings"), [recordings, job, suggestion], () => recordings.map(recordingItem));

  for (const radio of $("jobs").querySelectorAll("input")) {
    radio.checked = radio.value === job;
    radio.disabled = suggestion?.possible.includes(radio.value) === false;
    radio.parentElement.title = radio.disabled ? "This needs two or more tracks" : JOBS[radio.value].about;
    radio.parentElement.classList.toggle("suggested", radio.value === suggestion?.job);
  }
  $("reason").textContent = suggestion?.reason ?? "";
  $("reason").ariaBusy = Boolean(suggestion?.listening);

  $("voice-step").hidden = !JOBS[job].voices;
  fill($("voices"), [voices, markedVoice], () => [...voices.map(voiceItem), markedVoice && markedItem(markedVoice)]);
  $("voice-hint").textContent = voices.length || markedVoice ? "" : JOBS[job].voices?.hint;
  $("voice-title").textContent = JOBS[job].voices?.title;
  $("voice-mark").hidden = !JOBS[job].voices?.marks;
  $("main-voice").hidden = Boolean(job !== "extract" || voices.length || markedVoice);
  $("voice-mark").disabled = $("run").disabled = !recordings.length;

  fill($("extras"), state.extras, () => Object.entries(EXTRAS).map(extraRow));
  $("episode-format").options[0].text = recordings[0]?.video ? "Video" : "MP3";
  for (const control of settings()) control[valueOf(control)] = state.settings[control.dataset.setting];
  $("stages").open ||= Object.keys(STAGES).some((stage) => !state.settings[stage]); // no setting acts unseen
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
    const radio = element("input", { type: "radio", name: "job", value, onclick: () => state.choose(value) });
    return element("label", {}, radio, icon(value), element("strong", {}, name), element("small", {}, about));
  }),
);
for (const [stage, words] of Object.entries(STAGES)) {
  const tick = element("input", { type: "checkbox" });
  tick.dataset.setting = stage;
  $("stages").append(element("label", { className: "tick" }, tick, words));
}
for (const control of settings()) control.oninput = () => state.setSetting(control.dataset.setting, control[valueOf(control)]);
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

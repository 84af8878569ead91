// Files that are dropped on the page. Where they land says what they are for; if it does not, the user is asked.
import { $ } from "./dom.js";
import { ask } from "./questions.js";
import { state } from "./state.js";
import { addFiles, addVoiceFiles } from "./steps.js";
import { isBusy } from "./tasks.js";

const NEAR = 20; // pixels around a step that still count as on it
const VEILS = { voice: "Drop to give the voice", add: "Drop to add", ask: "Drop it here" };
const USES = { instead: (files) => addFiles(files, { instead: true }), add: addFiles, voice: addVoiceFiles };

function isOn(id, { target, clientX, clientY }) {
  const { left, right, top, bottom, width } = $(id).getBoundingClientRect();
  const near = clientX > left - NEAR && clientX < right + NEAR && clientY > top - NEAR && clientY < bottom + NEAR;
  return $(id).contains(target) || (width > 0 && near);
}

function useOf(event) {
  if (isOn("voice-step", event)) return "voice";
  const worked = state.results.length && state.recordings.some((file) => !file.example);
  return worked && !isBusy() && !isOn("recordings-step", event) ? "ask" : "add";
}

function askUse(files) {
  const what = files.length > 1 ? `are these ${files.length} files` : `is ${files[0].name}`;
  const answers = { instead: "The next recording", add: "Another track", voice: "A sample of the voice" };
  return ask(`What ${what}?`, "Results that you have not saved stay on the page.", answers);
}

addEventListener("dragover", (event) => {
  event.preventDefault();
  $("veil").textContent = VEILS[useOf(event)];
  $("veil").hidden = !event.dataTransfer.types.includes("Files");
});
addEventListener("dragleave", () => ($("veil").hidden = true));
addEventListener("drop", async (event) => {
  event.preventDefault();
  $("veil").hidden = true;
  const files = [...event.dataTransfer.files];
  if (!files.length || document.querySelector("dialog[open]")) return;
  const use = files.every((file) => file.name.endsWith(".voice")) ? "add" : useOf(event);
  USES[use === "ask" ? await askUse(files) : use]?.(files);
});

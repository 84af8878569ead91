// What the user can do that needs the server, or a question first.
import * as api from "./api.js";
import { $, element, sleep } from "./dom.js";
import { JOBS } from "./jobs.js";
import { safeName, stem, uniqueName } from "./names.js";
import { exportOf } from "./parts.js";
import { ask } from "./questions.js";
import { record } from "./recorder.js";
import { state } from "./state.js";
import { attempt, clearMessages, isBusy, showNotice, showProblem } from "./tasks.js";
import * as viewer from "./viewer.js";

const PATIENCE = 1500; // milliseconds
const LISTENING = { listening: true, reason: "Listening, to suggest a job…", possible: Object.keys(JOBS), apart: [] };
const RESTARTED = "unbabble has been restarted, and the files that it held are gone";

const ids = (files) => files.map((file) => file.id);
const withRole = (files, role) => files.filter((file) => file.role === role);
const without = (files, file) => files.filter((each) => each !== file);
const release = () => isBusy() || api.keepOnly(state.held);
const download = (file) => element("a", { href: api.address(file), download: "" }).click();

/** Do what may take time. Only a step that `bringsFiles` can go on where the server has lost the others. */
async function step(title, failure, work, { bringsFiles = false } = {}) {
  const done = await attempt(title, failure, async (task) => {
    if ((await api.wasRestarted()) && state.held.length) {
      state.reset();
      if (!bringsFiles) throw new Error(`${RESTARTED}; add them again`);
      showNotice("The page was cleared", `${RESTARTED}.`);
    }
    await work(task);
  });
  release();
  return done;
}

/** Nobody is kept waiting for a suggestion: it may come later, or not at all. */
async function setRecordings(recordings, task) {
  task.progress("Listening", 0);
  const heard = Promise.resolve(recordings.length ? api.suggest(recordings).catch(() => null) : null);
  const soon = await Promise.race([heard, sleep(PATIENCE).then(() => LISTENING)]);
  state.setRecordings(recordings, soon);
  if (soon === LISTENING) heard.then((suggestion) => state.recordings === recordings && state.setSuggestion(suggestion));
}

/** Add recordings and .voice files, beside the present recordings or `instead`. A bad one does not stop the others. */
export async function addFiles(files, { instead = false } = {}) {
  const problems = [];
  let kept;
  const work = async (task) => {
    kept = state.recordings.filter((file) => !instead && !file.example);
    const most = (await api.limits()).files;
    if (kept.length + files.length > most) throw new Error(`the page takes ${most} files; use the unbabble command for folders`);
    const added = [];
    for (const file of files) {
      const rivals = file.name.endsWith(".voice") ? [...state.voices, ...withRole(added, "voice")] : [...kept, ...withRole(added, "recording")];
      const name = uniqueName(file.name, rivals.map((each) => each.name));
      const job = await api.upload(file, task, { name }).catch((error) => (task.signal.throwIfAborted(), void problems.push(error)));
      if (job) added.push({ ...job.files[0], notes: job.notes });
    }
    const recordings = withRole(added, "recording");
    if (recordings.length) await setRecordings([...kept, ...recordings], task);
    state.addVoices(withRole(added, "voice"));
  };
  const done = await step("Opening", "The files were not added", work, { bringsFiles: true });
  if (problems.length) showProblem(`${problems.length > 1 ? "Some files" : "A file"} could not be opened`, ...problems);
  if (done && !kept.length && state.recordings.length) $("run").focus({ preventScroll: true });
}

const voiceName = (name) => uniqueName(name, state.voices.map((voice) => voice.name));
const learning = (work, options) => step("Learning the voice", "No voice was added", work, options);

async function enrol(files, task, { name = stem(files[0].name), ...stretch } = {}) {
  const order = { job: "enroll", files: ids(files), name: stem(voiceName(`${name}.voice`)), ...stretch };
  return (await learn(order, task)).files[0];
}

/** A voice has no notes on the page, so any news of a model is shown by itself. */
async function learn(order, task) {
  const job = await api.run(order, task);
  const news = job.findings.filter(({ kind }) => kind === "model");
  if (news.length) showNotice("Speaker model", news.map(({ text }) => text).join(" "));
  return { ...job, findings: [] };
}

/** A person's voice, under their present name: as the job saved it, or else from their track. */
function voiceOf(result, { person, file, label }, task) {
  const [saved, name] = [withRole(result.files, "voice").find((voice) => voice.person === person), safeName(label)];
  return learn(saved ? { job: "export", file: saved.id, name } : { job: "enroll", files: [file.id], name }, task);
}

/** A voice is added for each .voice file, and one more for all the recordings together. */
export function addVoiceFiles(files, { recorded = false } = {}) {
  const work = async (task) => {
    const samples = [];
    for (const file of files) {
      const [added] = (await api.upload(file, task, { name: voiceName(file.name) })).files;
      if (added.role === "voice") state.addVoices([added]);
      else samples.push(added);
    }
    if (samples.length) state.addVoices([{ ...(await enrol(samples, task)), recorded }]);
  };
  return learning(work, { bringsFiles: true });
}

export async function addMarkedVoice() {
  const { file, start, end } = state.marked;
  const done = await learning(async (task) => state.addVoices([await enrol([file], task, { start, end })]));
  if (!done) return false;
  state.mark(null);
  $("run").focus();
  return true;
}

/** Take one of the recordings as a sample of the voice to keep. */
export async function useAsVoice(file) {
  const done = await learning(async (task) => {
    const voice = await enrol([file], task);
    await setRecordings(without(state.recordings, file), task);
    state.choose("extract");
    state.addVoices([voice]);
  });
  if (done) $("run").focus();
}

export function addExtra(role, file) {
  const work = async (task) => {
    const [added] = (await api.upload(file, task, { cover: role === "cover" })).files;
    if (added.role === "voice") throw new Error(`${file.name} is a voice file; give the ${role} as a recording`);
    state.setExtra(role, added);
  };
  return step("Opening", `The ${role} was not added`, work, { bringsFiles: true });
}

/** Take one of the recordings as the episode's intro, outro or music. */
export function useAsExtra(role, file) {
  return step("Listening", "Nothing was changed", async (task) => {
    state.choose("mix");
    state.setExtra(role, file);
    await setRecordings(without(state.recordings, file), task);
  });
}

export function removeExtra(role) {
  state.setExtra(role, null);
  release();
}

export async function recordVoice() {
  viewer.pause();
  const file = await record().catch((error) => showProblem("Nothing was recorded", error));
  if (file) await addVoiceFiles([file], { recorded: true });
}

export async function runJob() {
  // Someone who marks a stretch and goes straight on means it as a voice. A bad one must not fail every press.
  const ready = !state.markedVoice || (await addMarkedVoice());
  state.mark(null);
  if (!ready) return;
  state.choose(state.job);
  const [{ doing, failure }, { plan }] = [JOBS[state.job], state];
  if (!(await step(doing, failure, async (task) => state.addResult(plan, await api.run(plan.order, task))))) return;
  $("play").focus({ preventScroll: true });
  $("results").scrollIntoView({ block: "nearest" });
}

export async function tryExample(job) {
  const work = async (task) => {
    const files = (await api.run({ job: "example", of: job }, task)).files.map((file) => ({ ...file, example: true }));
    await setRecordings(withRole(files, "recording"), task);
    state.choose(job);
    state.addVoices(withRole(files, "voice"));
  };
  if (await step("Making an example", "The example could not be made", work, { bringsFiles: true })) await runJob();
}

/** Download some parts of a result: one as it is, and several as an archive. */
export function save(result, parts) {
  return step("Preparing the download", "Nothing was saved", async (task) => {
    const { strength } = result;
    const exports = parts.map((part) => exportOf(result, part, state.settings));
    const order = parts.length > 1 ? { job: "archive", name: stem(result.recordings[0].name), exports } : { job: "export", ...exports[0] };
    const exported = await api.run(order, task);
    state.noteSaved(result, parts, strength, exported);
    download(exported.files[0]);
  });
}

export function saveVoice(voice) {
  return step("Preparing the download", "Nothing was saved", async () => {
    download(voice);
    state.amend(voice, { saved: true });
  });
}

/** Download the voice of a person who was found, for other recordings. */
export function savePerson(result, part) {
  return step("Learning the voice", "Nothing was saved", async (task) => {
    const made = await voiceOf(result, part, task);
    state.noteSaved(result, [], result.strength, made);
    download(made.files[0]);
  });
}

/** Clean the recording so that only this person stays. */
export async function keepPerson(result, part) {
  if (!(await mayLose(state.voices, "Replace the voice?", "Replace"))) return;
  const done = await learning(async (task) => {
    const made = await voiceOf(result, part, task);
    state.mark(null);
    state.setVoices(made.files);
    state.choose("extract");
  });
  if (done) await runJob();
}

/** Whether these results and voices may go. The user is asked if any exists nowhere else. */
async function mayLose(things, question, verb) {
  const lost = things.filter((each) => state.isUnsaved(each));
  const words = (each) => (each.role === "voice" ? `the voice ${each.name}` : `the result of “${JOBS[each.job].name}” for ${each.recordings[0].name}`);
  const text = `You have not saved ${new Intl.ListFormat("en-GB").format(lost.map(words))}.`;
  return !lost.length || Boolean(await ask(question, text, { delete: verb }));
}

export async function removeRecording(file) {
  await step("Removing", "It was not removed", (task) => setRecordings(without(state.recordings, file), task));
  $($("studio").hidden ? "choose" : "add").focus();
}

export async function removeVoice(voice) {
  if (!(await mayLose([voice], "Delete this voice?", "Delete"))) return;
  state.setVoices(without(state.voices, voice));
  release();
  $("voice-file").focus();
}

export async function discard(result) {
  if (!(await mayLose([result], "Delete this result?", "Delete"))) return;
  state.discard(result);
  release();
  $($("studio").hidden ? "choose" : "run").focus();
}

export async function restart() {
  if (!(await mayLose(state.unsaved, "Start over?", "Delete and start over"))) return;
  state.reset();
  release();
  clearMessages();
  $("choose").focus();
}

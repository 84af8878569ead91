// All that the page holds, with no DOM and no network. Every change ends in a "change" event.
//
// A result carries the order that made it, and what of it was saved. So it is out of date whenever the page would now
// give another order, and it stays until it has been saved or the user lets it go.
import { JOBS, STAGES } from "./jobs.js";
import { parts } from "./parts.js";

export const LEAST_VOICE = 5; // seconds

const DEFAULTS = {
  speakers: "",
  mainVoice: false,
  dry: false,
  format: "",
  turnsFormat: "txt",
  loudness: "-16",
  episodeFormat: "",
  title: "",
  artist: "",
  stems: false,
  ...Object.fromEntries(Object.keys(STAGES).map((stage) => [stage, true])),
};
const CHANGES = { job: "another job is chosen", files: "the recordings have changed", voices: "the voices have changed" };

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const isOwn = (file) => !file.example;
const version = (result, part) => `${part.key} at ${result.strength}`;

export class State extends EventTarget {
  constructor() {
    super();
    this.reset();
  }

  reset() {
    this.#set({
      recordings: [],
      voices: [],
      extras: {}, // an episode's intro, outro, music and cover
      suggestion: null,
      chosen: null, // the job that the user picked or ran
      settings: { ...DEFAULTS },
      marked: null, // { file, start, end }
      results: [], // the newest first
      shown: null, // the result in the player, which otherwise holds the recordings
    });
  }

  get job() {
    const possible = this.chosen && (this.suggestion?.possible.includes(this.chosen) ?? true);
    return possible ? this.chosen : (this.suggestion?.job ?? "extract");
  }

  /** What the server would be asked to do now. */
  get order() {
    return { job: this.job, files: this.recordings.map((file) => file.id), ...JOBS[this.job].fields(this) };
  }

  /** The order, with what a result needs in order to say how it was made. */
  get plan() {
    return { order: this.order, recordings: this.recordings, recipe: JOBS[this.job].recipe(this) };
  }

  /** The marked stretch, if the job will take it as a voice. */
  get markedVoice() {
    const { marked } = this;
    return JOBS[this.job].voices?.marks && marked && marked.end - marked.start >= LEAST_VOICE - 1e-6 ? marked : null;
  }

  /** Every file that the server must keep. */
  get held() {
    const made = this.results.flatMap((each) => [...each.recordings, ...each.files, ...each.exports]);
    return [...this.recordings, ...this.voices, ...Object.values(this.extras).filter(Boolean), ...made];
  }

  /** The results and voices that exist nowhere else. */
  get unsaved() {
    return [...this.results, ...this.voices].filter((each) => this.isUnsaved(each));
  }

  isUnsaved(each) {
    if (each.role === "voice") return Boolean(each.recorded && !each.saved);
    const wanted = parts(each).filter((part) => part.main && !part.unchanged);
    return each.recordings.some(isOwn) && !wanted.every((part) => this.isSaved(each, part));
  }

  isSaved(result, part) {
    return result.saved.has(version(result, part));
  }

  /** Why a result is not what the page would make now, or null if it is. */
  whyOutOfDate(result) {
    const now = this.order;
    if (this.markedVoice) now.voices = "one more";
    const field = Object.keys({ ...now, ...result.order }).find((key) => !same(now[key], result.order[key]));
    return field ? (CHANGES[field] ?? "the settings have changed") : null;
  }

  setRecordings(recordings, suggestion) {
    const afresh = !recordings.some((file) => this.recordings.includes(file));
    // With other recordings, only a job that was chosen against the suggestion still counts as chosen.
    const overruled = this.chosen !== this.suggestion?.job && this.recordings.every(isOwn);
    const results = afresh ? this.results.filter((each) => this.isUnsaved(each)) : this.results;
    this.#set({
      recordings,
      suggestion,
      results,
      shown: recordings.length ? null : (results[0] ?? null),
      marked: recordings.includes(this.marked?.file) ? this.marked : null,
      voices: recordings.every(isOwn) ? this.voices.filter(isOwn) : this.voices,
      ...(afresh && { chosen: overruled ? this.chosen : null, settings: { ...this.settings, speakers: "", title: "" } }),
    });
  }

  setSuggestion(suggestion) {
    this.#set({ suggestion });
  }

  setVoices(voices) {
    this.#set({ voices });
  }

  /** A voice is given in order to be used, so a job that takes none gives way. */
  addVoices(voices) {
    const chosen = JOBS[this.job].voices ? this.job : "extract";
    this.#set({ voices: [...this.voices, ...voices], ...(voices.length && this.recordings.length && { chosen }) });
  }

  setExtra(role, file) {
    this.#set({ extras: { ...this.extras, [role]: file } });
  }

  choose(job) {
    this.#set({ chosen: job, marked: JOBS[job].voices?.marks ? this.marked : null });
  }

  setSetting(name, value) {
    this.#set({ settings: { ...this.settings, [name]: value } });
  }

  mark(marked) {
    this.#set({ marked });
  }

  /** Take the finished `job` of a plan. It replaces an earlier result of the same order, and those that were saved. */
  addResult(plan, job) {
    const { order } = plan;
    const result = { ...job, ...plan, strength: 1, byChannel: false, names: {}, saved: new Set(), exports: [] };
    const earlier = this.results.filter((each) => this.isUnsaved(each) && !same(each.order, order));
    this.#set({ results: [result, ...earlier], shown: result });
  }

  show(result) {
    this.#set({ shown: result });
  }

  discard(result) {
    const results = this.results.filter((each) => each !== result);
    const next = this.recordings.length ? null : (results[0] ?? null);
    this.#set({ results, shown: this.shown === result ? next : this.shown });
  }

  /** Change a result's `strength`, `byChannel` or `names`, or note that a voice was `saved`. */
  amend(each, changes) {
    Object.assign(each, changes);
    this.#set({});
  }

  /** Note that some parts were downloaded at `strength`, through the finished job `exported`. */
  noteSaved(result, saved, strength, exported) {
    for (const part of saved) result.saved.add(version({ strength }, part));
    const fresh = exported.findings.filter((finding) => !result.findings.some(({ text }) => text === finding.text));
    // The exports are held too, as the browser may still be saving them.
    this.amend(result, { findings: [...result.findings, ...fresh], exports: [...result.exports, ...exported.files] });
  }

  #set(changes) {
    Object.assign(this, changes);
    this.dispatchEvent(new Event("change"));
  }
}

export const state = new State();

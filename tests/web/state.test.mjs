// The page's model of its state, with no browser. test_page_state.py runs this.
import assert from "node:assert/strict";
import { test } from "node:test";
import { splitName, uniqueName } from "../../src/unbabble/web/static/names.js";
import { parts } from "../../src/unbabble/web/static/parts.js";
import { State } from "../../src/unbabble/web/static/state.js";

const ANY = { job: "extract", possible: ["extract", "separate", "debleed"] };
let made = 0;
const file = (role, more) => ({ id: `${made++}`, name: `${made}.wav`, role, channels: 2, ...more });

function finish(state, results = 1) {
  const files = [...Array.from({ length: results }, () => file("result")), file("residual")];
  state.addResult(state.plan, { id: `${made++}`, job: state.job, files, findings: [], found: {} });
  return state.shown;
}

const save = (state, result, some) => state.noteSaved(result, some, result.strength, { files: [file("export")], findings: [] });

function started(more) {
  const state = new State();
  state.setRecordings([file("recording", more)], ANY);
  return state;
}

test("a result is saved when every main part is, at the strength that is heard", () => {
  const state = started();
  const result = finish(state);
  save(state, result, parts(result).slice(1));
  assert.deepEqual(state.unsaved, [result]);
  save(state, result, parts(result).slice(0, 1));
  assert.deepEqual(state.unsaved, []);
  state.amend(result, { strength: 0.5 });
  assert.deepEqual(state.unsaved, [result]);
});

test("an example's result and a voice from a file are never unsaved, but a recorded voice is", () => {
  const [state, recorded] = [started({ example: true }), file("voice", { recorded: true })];
  finish(state);
  state.addVoices([file("voice"), recorded]);
  assert.deepEqual(state.unsaved, [recorded]);
});

test("a job that cannot be done gives way, and comes back", () => {
  const state = started();
  state.choose("debleed");
  state.setRecordings(state.recordings, { job: "extract", possible: ["extract"] });
  assert.equal(state.job, "extract");
  state.setRecordings(state.recordings, ANY);
  assert.equal(state.job, "debleed");
});

test("the next recording keeps the voices, the chosen job and the format, but not the count", () => {
  const state = started();
  state.addVoices([file("voice")]);
  state.choose("separate");
  state.setSetting("speakers", "3");
  state.setSetting("format", "mp3");
  state.setRecordings([file("recording")], ANY);
  assert.deepEqual([state.voices.length, state.job, state.settings.format, state.settings.speakers], [1, "separate", "mp3", ""]);
});

test("whatever the user does, no unsaved result goes, and none passes for what it is not", () => {
  let seed = 1;
  const pick = (list) => list[(seed = (seed * 48271) % 2147483647) % list.length];
  for (let walk = 0; walk < 200; walk++) {
    const state = started();
    const [inputs, wanted] = [new Map(), new Map()]; // by result, what made it; by that, the result to be kept
    const now = () => [state.job, state.recordings.map(({ id }) => id), { extract: state.voices.map(({ id }) => id), separate: [state.settings.speakers, state.voices.map(({ id }) => id)] }[state.job]].join("|");
    const actions = [
      () => state.setRecordings([...state.recordings, file("recording")], ANY),
      () => state.setRecordings(state.recordings.slice(1), ANY),
      () => state.setRecordings([file("recording")], ANY),
      () => state.addVoices([file("voice")]),
      () => state.setVoices(state.voices.slice(1)),
      () => state.choose(pick(ANY.possible)),
      () => state.setSetting("speakers", pick(["", "2"])),
      () => state.setSetting("format", pick(["", "mp3"])),
      () => state.show(pick([null, ...state.results])),
      () => state.recordings.length && (inputs.set(finish(state, state.job === "separate" ? 3 : 1), now()), wanted.set(now(), state.shown)),
      () => state.shown && (save(state, state.shown, parts(state.shown)), wanted.delete(inputs.get(state.shown))),
    ];
    for (let step = 0; step < 40; step++) {
      pick(actions)();
      assert.deepEqual(new Set(state.unsaved), new Set(wanted.values()));
      assert.ok(state.shown === null || state.results.includes(state.shown));
      for (const result of state.results) {
        assert.equal(state.whyOutOfDate(result) === null, inputs.get(result) === now());
        assert.ok([...result.files, ...result.recordings].every((each) => state.held.includes(each)));
      }
    }
  }
});

test("names are kept apart", () => {
  assert.equal(uniqueName("Take.mp3", ["take.wav", "take (2).wav"]), "Take (3).mp3");
  assert.equal(uniqueName("take 2.5", ["take 2.4"]), "take 2.5");
  const names = ["a long way before the guest's name, and after.wav", "a long way before the host's name, and after.wav"];
  assert.deepEqual(splitName(names[0], names), ["a long way befor", "e the guest's name, and after.wav"]);
});

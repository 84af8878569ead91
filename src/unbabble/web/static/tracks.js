// What the viewer shows of recordings and results. A track has sounds, and each of its lanes is a mix of them:
// `gains(strength)` gives one gain per sound. The first lane is the original, and `first` is the one to begin with.
// `spans` are rows of marked times, and `recording` is the file in which a stretch can be marked.
import { stem } from "./names.js";
import { parts, withRole } from "./parts.js";

const only = (count, k) => () => Array.from({ length: count }, (_, n) => Number(n === k));
const lane = (label, hint, tone, gains, more) => ({ label, hint, tone, gains, ...more });
const toneOf = (k) => `kept-${k % 6}`;

export function recordingTracks(recordings) {
  return recordings.map((file) => ({
    name: file.name,
    recording: file,
    sounds: [{ file }],
    lanes: [lane("Original", "As recorded", "original", only(1, 0))],
  }));
}

export function resultTracks(result) {
  return ({ separate: separated, mix: episode }[result.job] ?? cleaned)(result);
}

const turnsOf = ({ found }, person) => found.turns?.filter(({ speaker }) => speaker === person).map(({ start, end }) => [start, end]);

/** The episode and its tracks, then each recording as it was, to compare. */
function episode(result) {
  const [file] = withRole(result, "result");
  const stems = withRole(result, "stem").filter(({ rate }) => rate === file.rate);
  const sounds = [file, ...stems].map((each) => ({ file: each }));
  const people = [...new Set([...stems.map((each) => each.person), ...result.found.turns.map((turn) => turn.speaker)])];
  const lanes = [
    lane("Episode", "Finished", "original", only(sounds.length, 0)),
    ...stems.map(({ person }, k) => lane(person, "", toneOf(k), only(sounds.length, k + 1))),
  ];
  const spans = people.map((label, k) => ({ label, tone: toneOf(k), spans: turnsOf(result, label) })).filter((row) => row.spans.length);
  const before = recordingTracks(result.recordings).map((track, k) => ({ ...track, offset: result.found.starts[k] }));
  return [{ name: "Episode", sounds, lanes, spans }, ...before];
}

function cleaned(result) {
  const { recordings, found: { tracks } } = result;
  const [results, residuals] = [withRole(result, "result"), withRole(result, "residual")];
  const multitrack = tracks.length > recordings.length;
  return tracks.map((found, k) => {
    const [n, channel] = multitrack ? [0, k] : [k, undefined];
    const { id, channels } = results[n];
    const keys = multitrack ? [`${id}/${k}`] : Array.from({ length: channels }, (_, each) => `${id}/${each}`);
    return {
      name: multitrack ? result.names[keys[0]]?.trim() || `Channel ${k + 1}` : recordings[n].name,
      recording: !multitrack && recordings[n],
      offset: found.offset,
      adjustable: true,
      first: 1,
      sounds: [recordings[n], results[n], residuals[n]].map((file) => ({ file, channel })),
      lanes: [
        lane("Original", "As recorded", "original", only(3, 0)),
        lane("Result", "What you keep", "kept-0", (strength) => [1 - strength, strength, 0], { parts: keys }),
        lane("Removed", "What you lose", "removed", (strength) => [0, 0, strength]),
      ],
      spans: [
        { label: "Any speech", tone: "original", spans: found.speech },
        ...(found.voices ?? []).map(({ name, spans, verdict }, v) => ({ label: stem(name), note: verdict !== "found" && verdict, tone: toneOf(v), spans })),
        { label: "Loud, removed", tone: "removed", spans: found.removed?.length && found.removed },
      ].filter((row) => row.spans),
    };
  });
}

function separated(result) {
  const { recordings, found } = result;
  const people = parts(result).filter((part) => part.person);
  const sounds = [...people, ...withRole(result, "residual").map((file) => ({ file }))];
  // Several files each have their own clock. On the voices' clock, the original is the sum of the parts.
  if (recordings.length === 1) sounds.unshift({ file: recordings[0], channel: found.reference });
  const speech = people.map(({ person }) => turnsOf(result, person));
  const skipped = sounds.length - people.length - 1;
  const whole = skipped ? only(sounds.length, 0) : () => sounds.map(() => 1);
  const track = {
    name: recordings[0].name,
    recording: skipped && recordings[0],
    first: 1,
    sounds,
    lanes: [
      lane("Original", found.channels > 1 ? `Microphone ${found.reference + 1}` : "As recorded", "original", whole),
      ...people.map(({ label, key }, k) => lane(label, "", toneOf(k), only(sounds.length, skipped + k), { parts: [key], speech: speech[k] })),
      lane("Removed", "Left over", "removed", only(sounds.length, sounds.length - 1)),
    ],
    spans: people.map(({ label }, k) => ({ label, tone: toneOf(k), spans: speech[k] })).filter((row) => row.spans),
  };
  return [track];
}

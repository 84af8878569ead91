// The parts of a result that can be downloaded.
//
// A part has a `key`, a `file` and perhaps one `channel` of it, a `label`, and the `stem` of its download. The `main`
// ones are what the job was for. One that is a `person` can be renamed.
import { safeName, stem } from "./names.js";

export const withRole = (result, role) => result.files.filter((file) => file.role === role);
export const hasChannels = (result) => result.job !== "mix" && withRole(result, "result").some((file) => file.channels > 1);

const LABELS = { result: "Result", stem: "Track", turns: "Who speaks when", residual: "Removed" };

export function parts(result) {
  const whole = (file, label = LABELS[file.role]) => {
    const main = file.role === "result" || file.role === "stem";
    return { key: file.id, file, label, main, stem: stem(file.name), unchanged: file.unchanged };
  };
  const kept = withRole(result, "result").flatMap((file, k) => {
    if (result.job === "mix") return whole(file, "Episode");
    if (result.job === "separate") return person(result, whole(file, file.person), result.recordings[0]);
    if (!result.byChannel || file.channels < 2) return whole(file);
    return Array.from({ length: file.channels }, (_, channel) => {
      const part = { key: `${file.id}/${channel}`, stem: `${stem(file.name)}.channel-${channel + 1}`, channel };
      return person(result, { ...whole(file, `Channel ${channel + 1}`), ...part }, result.recordings[k]);
    });
  });
  return [...kept, ...["stem", "turns", "residual"].flatMap((role) => withRole(result, role).map((file) => whole(file)))];
}

function person(result, part, recording) {
  const given = result.names[part.key]?.trim();
  const named = given && { label: given, stem: `${stem(recording.name)}.${safeName(given)}` };
  return { ...part, person: part.label, ...named };
}

/** The extension of a part's download. An episode was made in its format. */
export function formatOf(result, { file, channel }, { format, turnsFormat }) {
  if (file.role === "turns") return turnsFormat;
  return (result.job !== "mix" && format) || (channel === undefined ? file.format : "wav");
}

/** The fields of the order that exports a part as it is heard and named now. */
export function exportOf(result, part, settings) {
  const named = parts(result).filter((each) => each.person && part.file.role === "turns");
  const people = Object.fromEntries(named.map(({ person, label }) => [person, label]));
  return { file: part.file.id, channel: part.channel, name: part.stem, format: formatOf(result, part, settings), strength: result.strength, people };
}

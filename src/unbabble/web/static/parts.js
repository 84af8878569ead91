// The parts of a result that can be downloaded.
//
// A part has a `key`, a `file` and perhaps one `channel` of it, a `label`, and the `stem` of its download. The `main`
// ones are what the job was for. One that is a `person` can be renamed.
import { stem } from "./names.js";

export const withRole = (result, role) => result.files.filter((file) => file.role === role);
export const hasChannels = (result) => withRole(result, "result").some((file) => file.channels > 1);

export function parts(result) {
  const whole = (file, label, main) => ({ key: file.id, file, label, main, stem: stem(file.name), unchanged: file.unchanged });
  const kept = withRole(result, "result").flatMap((file, k) => {
    if (result.job === "separate") return person(result, whole(file, `Voice ${k + 1}`, true), result.recordings[0]);
    if (!result.byChannel || file.channels < 2) return whole(file, "Result", true);
    return Array.from({ length: file.channels }, (_, channel) => {
      const part = { key: `${file.id}/${channel}`, stem: `${stem(file.name)}.channel-${channel + 1}`, channel };
      return person(result, { ...whole(file, `Channel ${channel + 1}`, true), ...part }, result.recordings[k]);
    });
  });
  return [...kept, ...withRole(result, "residual").map((file) => whole(file, "Removed", false))];
}

function person(result, part, recording) {
  const given = result.names[part.key]?.trim();
  const named = given && { label: given, stem: `${stem(recording.name)}.${given.replace(/[\\/:*?"<>|]/g, "_")}` };
  return { ...part, person: part.label, ...named };
}

/** The extension of a part's download, where the user asks for `format`, or for none. */
export const formatOf = ({ file, channel }, format) => format || (channel === undefined ? file.format : "wav");

/** The fields of the order that exports a part as it is heard now. */
export function exportOf(result, part, format) {
  return { file: part.file.id, channel: part.channel, name: part.stem, format: formatOf(part, format), strength: result.strength };
}

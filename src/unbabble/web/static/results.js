// The result in the player, with its downloads and notes, and the others that the page still holds.
import { $, element, fileName, fill, icon, iconButton, link } from "./dom.js";
import { JOBS, origin } from "./jobs.js";
import { formatOf, hasChannels, parts } from "./parts.js";
import { state } from "./state.js";
import * as steps from "./steps.js";
import { listenTo } from "./viewer.js";

const nameOf = (part) => `${part.stem}.${formatOf(state.shown, part, state.settings)}`;
const partNow = (key) => parts(state.shown).find((part) => part.key === key);
const iconOf = (part) => icon(state.isSaved(state.shown, part) ? "saved" : "download");

// A row is made once, so that it keeps the focus, and its `refresh(part)` shows whatever can change.

function downloadRow({ key }) {
  const row = element("button", { className: "download", onclick: () => steps.save(state.shown, [partNow(key)]) });
  row.refresh = (part, all) => {
    row.ariaLabel = `Download ${nameOf(part)}`;
    row.classList.toggle("primary", part.main && all.filter((each) => each.main).length === 1 && !state.whyOutOfDate(state.shown));
    const inside = () => [iconOf(part), element("strong", {}, part.label), fileName(nameOf(part), all.map(nameOf))];
    fill(row, [row.ariaLabel, state.isSaved(state.shown, part)], inside);
  };
  return row;
}

function personRow({ key, person, channel }, k) {
  const result = state.shown;
  const name = element("input", { type: "text", value: result.names[key] ?? person, placeholder: person, maxLength: 60, ariaLabel: `Name of ${person}`, title: "Rename" });
  name.oninput = () => state.amend(result, { names: { ...result.names, [key]: name.value } });
  const hear = iconButton("play", "Listen", () => listenTo(partNow(key)));
  const save = iconButton("download", "Download", () => steps.save(result, [partNow(key)]));
  const keep = link("Keep only this person", "", () => steps.keepPerson(result, partNow(key)));
  const voice = link("Save the voice", "", () => steps.savePerson(result, partNow(key)));
  const row = element("div", { className: `person kept-${k % 6}` }, hear, name, save, channel === undefined && element("p", {}, keep, voice));
  row.refresh = (part) => {
    hear.ariaLabel = `Listen to ${part.label}`;
    save.ariaLabel = save.title = `Download ${nameOf(part)}`;
    keep.ariaLabel = `Keep only ${part.label}`;
    voice.ariaLabel = `Save ${part.label}.voice`;
    keep.hidden = result.recordings.some((file) => !state.recordings.includes(file));
    fill(save, state.isSaved(result, part), () => [iconOf(part)]);
  };
  return row;
}

function renderShown(result) {
  const [all, why] = [parts(result), state.whyOutOfDate(result)];
  $("origin").textContent = `Made by “${JOBS[result.job].name}” from ${origin(result)}.`;
  $("out-of-date").textContent = why ? `Out of date: ${why} since this was made.` : "";
  fill($("downloads"), all.map((part) => part.key), () => all.map((part, k) => (part.person ? personRow : downloadRow)(part, k)));
  all.forEach((part, k) => $("downloads").children[k].refresh(part, all));
  $("download-all").classList.toggle("primary", all.filter((part) => part.main).length > 1 && !why);
  $("format").hidden = result.job === "mix";
  $("turns-format").hidden = !all.some((part) => part.file.role === "turns");
  $("by-channel").checked = result.byChannel;
  $("by-channel").parentElement.hidden = !hasChannels(result);
  const findings = result.findings.toSorted((one, other) => other.warning - one.warning);
  fill($("notes"), findings, () => findings.map(({ text, warning }) => element("li", { className: warning ? "warning" : "" }, text)));
}

function otherItem(result) {
  const { name } = JOBS[result.job];
  const standing = [state.whyOutOfDate(result) && "Out of date", state.isUnsaved(result) && "Not saved"].filter(Boolean).join(" · ");
  const about = [element("strong", {}, name), element("small", {}, `From ${origin(result)}.`), element("small", { className: "warning" }, standing)];
  const show = element("button", { ariaLabel: `Show the result of ${name}`, onclick: () => (state.show(result), $("play").focus()) }, "Show");
  return element("li", {}, element("div", {}, ...about), show, iconButton("close", `Delete the result of ${name}`, () => steps.discard(result)));
}

function render() {
  const { results, shown } = state;
  const others = results.filter((each) => each !== shown);
  $("outcome").hidden = !results.length;
  $("results").hidden = !shown;
  $("earlier").hidden = !others.length;
  $("hide-result").hidden = !state.recordings.length;
  if (shown) renderShown(shown);
  fill($("others"), others.map((each) => [each.id, state.whyOutOfDate(each), state.isUnsaved(each)]), () => others.map(otherItem));
}

$("download-all").onclick = () => steps.save(state.shown, parts(state.shown));
$("by-channel").onchange = ({ target }) => state.amend(state.shown, { byChannel: target.checked });
$("hide-result").onclick = () => (state.show(null), $("play").focus());
state.addEventListener("change", render);

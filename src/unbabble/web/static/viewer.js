// The player's controls: tracks, lanes, position, strength, the marked stretch, and their keys.
import { $, clamp, clock, element, fileName, icon } from "./dom.js";
import { JOBS } from "./jobs.js";
import { onKeys } from "./keys.js";
import { Player } from "./player.js";
import { LEAST_VOICE, state } from "./state.js";
import { isBusy, showProblem } from "./tasks.js";
import { Timeline } from "./timeline.js";
import { recordingTracks, resultTracks } from "./tracks.js";

const SKIP = 5; // seconds
const SLIP = 1; // seconds; a shorter drag was meant as a click

const player = new Player();
const timeline = new Timeline({ pick, seek: (seconds) => player.seek(seconds), drag: mark, drop: endMark, move: place });
let source = null; // the result or the recordings that the tracks were made from
let tracks = [];
let track = null;
let chosen = 0; // the lane that is heard
let frame = 0;

const strength = () => state.shown?.strength ?? 1;
const radios = (id) => $(id).querySelectorAll("input");

export const pause = () => player.pause();

/** Play one part of the result, from where it next has speech. */
export function listenTo(part) {
  const holds = (lane) => lane.parts?.includes(part.key);
  const number = tracks.findIndex((each) => each.lanes.some(holds));
  radios("tracks")[number].click();
  const { speech } = track.lanes.find(holds);
  radios("lanes")[track.lanes.findIndex(holds)].click();
  const turn = speech?.find(([, end]) => end > player.position + SLIP) ?? speech?.[0];
  if (turn && !(turn[0] < player.position && player.position + SLIP < turn[1])) player.seek(turn[0]);
  if (!player.playing) player.play();
}

/** Mark ten seconds from the playhead, for the user to adjust. */
export function startMarking() {
  if (!track.recording) state.show(null);
  const start = clamp(player.position, 0, player.seconds - 2 * LEAST_VOICE);
  if (!state.marked) mark(start, start + 2 * LEAST_VOICE);
  $("viewer").scrollIntoView({ block: "nearest" });
  $("from").focus();
}

function render() {
  const now = state.shown ?? state.recordings;
  const fresh = state.shown ? resultTracks(state.shown) : recordingTracks(state.recordings);
  if (now !== source) {
    [source, tracks, chosen] = [now, fresh, fresh[0]?.first ?? 0];
    player.pause();
    const tab = (each, k) => element("input", { type: "radio", name: "track", checked: !k, onchange: () => open(each, true) });
    $("tracks").replaceChildren(...tracks.map((each, k) => element("label", {}, tab(each, k), element("bdi", {}))));
    open(tracks[0] ?? null, false);
  }
  $("viewer").hidden = !track;
  if (!track) return;
  $("tracks").hidden = tracks.length < 2;
  fresh.forEach(({ name }, k) => $("tracks").children[k].lastChild.replaceWith(fileName(name, fresh.map((each) => each.name))));
  timeline.relabel(fresh[tracks.indexOf(track)]);
  renderStrength();
  renderMark();
}

function open(next, keepPlace) {
  // Tracks from separate recorders start at different times. The same moment stays under the playhead.
  const shift = keepPlace ? (track.offset ?? 0) - (next.offset ?? 0) : 0;
  const zoomed = keepPlace && timeline.span < timeline.seconds;
  const [position, start, span] = [keepPlace ? player.position + shift : 0, timeline.view.start + shift, timeline.span];
  track = next;
  if (track && chosen >= track.lanes.length) chosen = 0;
  timeline.show(track, chosen, zoomed ? start : 0, zoomed ? span : Infinity);
  player.load(track?.sounds ?? [], position);
  $("length").textContent = clock(player.seconds);
  $("position").max = player.seconds;
  state.mark(state.marked?.file === track?.recording ? state.marked : null); // which also renders the rest
}

function pick(lane) {
  chosen = lane;
  player.setGains(track.lanes[chosen].gains(strength()));
}

function renderStrength() {
  const percent = Math.round(100 * strength());
  $("strength-row").hidden = !track.adjustable;
  $("strength").value = percent;
  $("strength-value").textContent = $("strength").ariaValueText = `${percent} %`;
  $("strength").style.setProperty("--to", `${percent}%`);
  timeline.setStrength(strength());
  pick(chosen);
}

function mark(one, other) {
  if (!JOBS[state.job].voices?.marks || !track.recording || isBusy()) return player.seek(other);
  const [start, end] = [Math.min(one, other), Math.max(one, other)].map((at) => clamp(at, 0, player.seconds));
  state.mark({ file: track.recording, start, end });
}

function endMark(from) {
  if (!state.marked || state.marked.end - state.marked.start >= SLIP) return;
  state.mark(null);
  player.seek(from);
}

function renderMark() {
  const { marked, markedVoice } = state;
  const typing = !$("stretch").hidden && document.activeElement.matches("#from, #to");
  $("stretch").hidden = $("marked").hidden = !marked;
  if (marked && !typing) [$("from").value, $("to").value] = [marked.start.toFixed(1), marked.end.toFixed(1)];
  $("stretch-use").disabled = !markedVoice;
  $("stretch-hint").textContent = markedVoice ? "Only this person should speak here." : `Too short to use. Mark ${LEAST_VOICE} s or more.`;
  place();
}

/** Move all that depends on the view or the position. */
function place() {
  if (!track) return;
  const [{ position }, { view, seconds }, { marked }] = [player, timeline, state];
  const percent = (share) => `${100 * share}%`;
  $("playhead").style.left = percent(timeline.share(position));
  $("playhead").hidden = !position;
  $("time").textContent = clock(position, 1);
  $("position").value = position;
  $("position").ariaValueText = clock(position);
  $("position").style.setProperty("--from", percent(view.start / seconds));
  $("position").style.setProperty("--to", percent(timeline.span < seconds ? view.end / seconds : position / seconds));
  if (marked) {
    $("marked").style.left = percent(timeline.share(marked.start));
    $("marked").style.right = percent(1 - timeline.share(marked.end));
  }
}

const inView = (seconds) => timeline.view.start <= seconds && seconds <= timeline.view.end + 1e-6;

/** Keep the playhead in view, unless the user has looked elsewhere since it was last there. */
function follow(wasInView = true) {
  cancelAnimationFrame(frame);
  if (!track) return;
  if (wasInView && !inView(player.position)) timeline.look(player.position - timeline.span / 20, timeline.span);
  place();
  const [seen, { view }] = [inView(player.position), timeline];
  if (player.playing) frame = requestAnimationFrame(() => follow(seen && view === timeline.view));
}

const toggle = () => (player.playing ? player.pause() : player.play());
const zoom = (factor) => timeline.zoom(factor, player.position);
const KEYS = {
  " ": toggle,
  ArrowLeft: () => player.seek(player.position - SKIP),
  ArrowRight: () => player.seek(player.position + SKIP),
  "+": () => zoom(2),
  "=": () => zoom(2),
  "-": () => zoom(0.5),
  0: () => timeline.look(0, Infinity),
};
for (let lane = 1; lane <= 9; lane++) KEYS[lane] = () => radios("lanes")[lane - 1]?.click();
onKeys(KEYS, () => track);

state.addEventListener("change", render);
player.addEventListener("error", ({ error }) => showProblem("The sound could not be played", error));
player.addEventListener("change", () => {
  $("play").ariaLabel = player.playing ? "Pause" : "Play";
  $("play").replaceChildren(icon(player.playing ? "pause" : "play"));
  follow();
});
$("play").onclick = toggle;
$("position").oninput = () => player.seek(Number($("position").value));
$("zoom-in").onclick = () => zoom(2);
$("zoom-out").onclick = () => zoom(0.5);
$("zoom-fit").onclick = KEYS[0];
$("strength").oninput = () => state.amend(state.shown, { strength: $("strength").value / 100 });
$("from").oninput = $("to").oninput = () => mark(Number($("from").value), Number($("to").value));
$("stretch-clear").onclick = () => (state.mark(null), $("play").focus());
$("stretch-play").onclick = () => {
  player.seek(state.marked.start);
  player.play(state.marked.end);
};

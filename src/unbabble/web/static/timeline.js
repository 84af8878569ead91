// The lanes of one track: which stretch is in view, its pictures, and dragging over them.
import { picture } from "./api.js";
import { $, clamp, element } from "./dom.js";
import { drawLane, drawRuler, drawSpans, mixPictures, scaleOf } from "./drawing.js";
import { showProblem } from "./tasks.js";

const NARROWEST = 0.5; // seconds in view
const MOST_COLUMNS = 1600;
const LEAST_DRAG = 16; // pixels; less is a click that slipped

export class Timeline {
  view = { start: 0, end: 1 };
  #track = null;
  #strength = 1;
  #drawn = null; // the pictures on the canvases, and their view
  #scale = null;
  #loading = false;
  #stale = false;

  /** `on` has `pick(lane)`, `seek(seconds)`, `drag(from, to)`, `drop(from)` and `move()`, which is called when the view changes. */
  constructor(on) {
    this.on = on;
    new ResizeObserver(() => this.#track && this.look(this.view.start, this.span)).observe($("lanes"));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.#draw());
    $("timeline").addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  get span() {
    return this.view.end - this.view.start;
  }

  get seconds() {
    return this.#track.sounds[0].file.seconds;
  }

  /** Where a moment lies across the view, from 0 to 1. */
  share(seconds) {
    return (seconds - this.view.start) / this.span;
  }

  show(track, chosen, start, span) {
    [this.#track, this.#drawn, this.#scale] = [track, null, null];
    $("lanes").replaceChildren(...(track?.lanes ?? []).map((lane, k) => this.#lane(lane, k, k === chosen)));
    $("spans").replaceChildren(...(track?.spans ?? []).map((row) => this.#spans(row)));
    $("timeline").style.setProperty("--lanes", track?.lanes.length ?? 1);
    $("timeline").style.setProperty("--rows", track?.spans?.length ?? 0);
    if (track) this.relabel(track);
    if (track) this.look(start, span);
  }

  /** Take the words from the same track with other names. */
  relabel({ lanes, spans = [] }) {
    lanes.forEach(({ label }, k) => {
      const lane = $("lanes").children[k];
      lane.querySelector("strong").textContent = lane.querySelector("input").ariaLabel = lane.querySelector("label").title = label;
      lane.querySelector("canvas").ariaLabel = `Waveform and spectrogram: ${label}`;
    });
    spans.forEach(({ label, note }, k) => {
      const [name, canvas] = $("spans").children[k].children;
      name.replaceChildren(element("span", {}, label), note ? element("b", {}, note) : "");
      name.title = note ? `${label}: ${note}` : label;
      canvas.ariaLabel = `When: ${label}`;
    });
  }

  setStrength(strength) {
    if (strength === this.#strength) return;
    this.#strength = strength;
    this.#draw();
  }

  look(start, span) {
    span = Math.min(Math.max(span, NARROWEST), this.seconds);
    start = clamp(start, 0, this.seconds - span);
    this.view = { start, end: start + span };
    drawRuler($("ruler"), this.view);
    this.on.move();
    this.#draw(); // the old pictures, moved, until the new ones come
    this.#load();
  }

  zoom(factor, around) {
    const share = clamp(this.share(around), 0, 1);
    const span = Math.max(this.span / factor, NARROWEST);
    this.look(this.view.start + share * (this.span - span), span);
  }

  #spans({ tone }) {
    const canvas = element("canvas", { role: "img", onclick: (click) => this.on.seek(this.#momentAt(click)) });
    return element("div", { className: `spans ${tone}` }, element("bdi", {}), canvas);
  }

  #lane({ hint, tone }, k, checked) {
    const radio = element("input", { type: "radio", name: "lane", checked, onchange: () => this.on.pick(k) });
    const canvas = element("canvas", { role: "img" });
    canvas.onpointerdown = (down) => {
      if (down.button) return;
      let dragged = false;
      document.activeElement.blur(); // so that the stretch's fields follow the drag
      canvas.setPointerCapture(down.pointerId);
      canvas.onpointermove = (move) => {
        dragged ||= Math.abs(move.clientX - down.clientX) > LEAST_DRAG;
        if (dragged) this.on.drag(this.#momentAt(down), this.#momentAt(move));
      };
      canvas.onpointerup = () => {
        if (dragged) return this.on.drop(this.#momentAt(down));
        radio.click();
        this.on.seek(this.#momentAt(down));
      };
      canvas.onlostpointercapture = () => (canvas.onpointermove = canvas.onpointerup = null);
    };
    const text = [element("strong", {}), element("small", {}, hint), k < 9 && element("kbd", {}, `${k + 1}`)];
    return element("div", { className: `lane ${tone}` }, element("label", {}, radio, ...text), canvas);
  }

  #momentAt({ clientX }) {
    const { left, width } = $("ruler").getBoundingClientRect();
    return this.view.start + clamp((clientX - left) / width, 0, 1) * this.span;
  }

  #wheel(event) {
    const sideways = Math.abs(event.deltaX) > Math.abs(event.deltaY) ? event.deltaX : event.shiftKey && event.deltaY;
    if (event.ctrlKey || event.metaKey) this.zoom(2 ** (-clamp(event.deltaY, -25, 25) / 50), this.#momentAt(event));
    else if (sideways) this.look(this.view.start + (sideways / $("ruler").clientWidth) * this.span, this.span);
    else return;
    event.preventDefault();
  }

  /** One request at a time, and then one more if the view has moved meanwhile. */
  async #load() {
    this.#stale = true;
    if (this.#loading) return;
    this.#loading = true;
    $("lanes").ariaBusy = true;
    while (this.#stale && this.#track) {
      this.#stale = false;
      const [track, view] = [this.#track, this.view];
      const columns = clamp(Math.round($("ruler").clientWidth * devicePixelRatio), 1, MOST_COLUMNS);
      try {
        const pictures = await Promise.all(track.sounds.map((sound) => picture(sound, view, columns)));
        if (track !== this.#track) continue;
        // The loudest seen so far, so that a pause does not look loud when it fills the view.
        const [seen, known] = [scaleOf(mixPictures(pictures, track.lanes[0].gains(1))), this.#scale];
        this.#scale = { peak: Math.max(seen.peak, known?.peak ?? 0), magnitude: Math.max(seen.magnitude, known?.magnitude ?? 0) };
        this.#drawn = { pictures, view };
        this.#draw();
      } catch (error) {
        if (track === this.#track) showProblem("The sound could not be drawn", error);
      }
    }
    this.#loading = false;
    $("lanes").ariaBusy = false;
  }

  #draw() {
    if (!this.#drawn) return;
    const { pictures, view } = this.#drawn;
    $("lanes").querySelectorAll("canvas").forEach((canvas, k) => {
      const mixed = mixPictures(pictures, this.#track.lanes[k].gains(this.#strength));
      drawLane(canvas, mixed, this.#scale, this.share(view.start), this.share(view.end));
    });
    $("spans").querySelectorAll("canvas").forEach((canvas, k) => drawSpans(canvas, this.#track.spans[k].spans, this.view));
  }
}

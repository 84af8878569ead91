import { splitName } from "./names.js";

export const $ = (id) => document.getElementById(id);

/** A new element. Strings among its children stay text, whatever they hold. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function icon(name) {
  const [svg, use] = ["svg", "use"].map((tag) => document.createElementNS("http://www.w3.org/2000/svg", tag));
  use.setAttribute("href", `#i-${name}`);
  svg.append(use);
  return svg;
}

export const iconButton = (name, label, onclick) => element("button", { className: "quiet", ariaLabel: label, title: label, onclick }, icon(name));

export const link = (words, label, onclick) => element("button", { className: "link", ariaLabel: label, onclick }, words);

/** A name that can be told from `others`, however little of it fits. */
export function fileName(name, others = []) {
  return element("bdi", { className: "name", title: name }, ...splitName(name, others).map((piece) => piece && element("span", {}, piece)));
}

const filledFor = new WeakMap();

/** Give a node the children that `make()` returns, unless it has them already for the same `facts`. */
export function fill(node, facts, make) {
  const signature = JSON.stringify(facts);
  if (filledFor.get(node) !== signature) node.replaceChildren(...make().filter(Boolean));
  filledFor.set(node, signature);
}

export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
export const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));

/** Seconds as 0:07, 0:07.5 or 1:02:07. */
export function clock(seconds, decimals = 0) {
  const tenths = Math.floor(seconds * 10 + 1e-6);
  const [hours, minutes, rest] = [tenths / 36000, (tenths / 600) % 60, (tenths / 10) % 60].map(Math.floor);
  const two = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(rest)}${decimals ? `.${tenths % 10}` : ""}`;
}

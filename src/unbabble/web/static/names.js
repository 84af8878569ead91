// Files' names, kept apart from each other.

const CONTEXT = 6; // characters shown before the place where two names differ

export const stem = (name) => name.replace(/(?<=.)\.(?:[A-Za-z][A-Za-z0-9]*|3gp)$/, "");

/** What a user typed, as a part of a name that every system can save. */
export const safeName = (text) => text.replace(/[\\/:*?"<>|]/g, "_");

/** `name`, numbered if one of `taken` has its stem. Stems are compared because results are named for them. */
export function uniqueName(name, taken) {
  const stems = taken.map((each) => stem(each).toLowerCase());
  for (let count = 1; ; count++) {
    const numbered = count > 1 ? `${stem(name)} (${count})` : stem(name);
    if (!stems.includes(numbered.toLowerCase())) return numbered + name.slice(stem(name).length);
  }
}

/** A name as [head, tail]. Where room is short the head is cut, for the tail tells it from the most alike of `others`. */
export function splitName(name, others) {
  const letters = [...name];
  const shared = others.filter((other) => other !== name).map((other) => [...other].findIndex((letter, k) => letter !== letters[k]));
  const differs = Math.max(0, ...shared);
  const at = differs > 2 * CONTEXT ? differs - CONTEXT : Math.max(0, letters.length - 2 * CONTEXT);
  return [letters.slice(0, at).join(""), letters.slice(at).join("")];
}

import { $, element } from "./dom.js";

/** Ask, with a button for each of `answers` ({ value: words }). Resolves to a value, or to "" if the user backs out. */
export async function ask(title, text, answers) {
  const dialog = $("question");
  $("question-title").textContent = title;
  $("question-text").textContent = text;
  const button = ([value, words], k) => element("button", { className: k === 1 ? "primary" : "", onclick: () => dialog.close(value) }, words);
  $("answers").replaceChildren(...Object.entries({ "": "Cancel", ...answers }).map(button));
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((resolve) => (dialog.onclose = resolve));
  return dialog.returnValue;
}

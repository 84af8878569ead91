// The player's keys, and which of them a control keeps for itself.

let tabbedTo = null;

/** Space presses a button only for someone who came to it with Tab. After a click, or when the page moved the focus, it plays. */
function isForControl({ key, target }) {
  if (target.closest("dialog, select, [type=number], [type=text]")) return true;
  if (key === " ") return target === tabbedTo && target.matches("button, summary, [type=checkbox]");
  return key.startsWith("Arrow") && target.matches("input:not(#position)");
}

/** Call `actions[key]()` when a key is pressed, as long as `isOn()`. */
export function onKeys(actions, isOn) {
  const isOurs = (event) => isOn() && actions[event.key] && !(event.ctrlKey || event.metaKey || event.altKey || isForControl(event));
  addEventListener("keydown", (event) => {
    if (!isOurs(event)) return;
    event.preventDefault();
    actions[event.key]();
  });
  addEventListener("keyup", (event) => {
    if (event.key === "Tab") tabbedTo = event.target;
    if (isOurs(event)) event.preventDefault(); // a browser presses a button when Space comes up
  });
  addEventListener("pointerdown", () => (tabbedTo = null));
}

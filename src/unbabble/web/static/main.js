// Starts the page. state.js is what it holds, steps.js changes that, and setup.js, viewer.js and results.js show it.
import { keepOnly } from "./api.js";
import "./dropping.js";
import "./results.js";
import "./setup.js";
import { state } from "./state.js";
import { isBusy } from "./tasks.js";

// Leaving deletes the page's files, so ask first if that would lose anything.
addEventListener("beforeunload", (event) => {
  if (isBusy() || state.unsaved.length) event.preventDefault();
});
addEventListener("pagehide", () => keepOnly([]));
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
state.reset();

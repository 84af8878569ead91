// Work that takes time, one piece at once: its progress, its Cancel button and its errors.
import { $ } from "./dom.js";

let current = null;
let refused = false; // the problem on show is only that work was going on

export const isBusy = () => current !== null;

function announce(text) {
  $("announce").textContent = text;
}

export function clearMessages() {
  $("problem").hidden = $("notice").hidden = true;
}

export function showNotice(title, text) {
  $("notice-title").textContent = title;
  $("notice-text").textContent = text;
  $("notice").hidden = false;
}

export function showProblem(title, ...errors) {
  // A message is "cause; remedy". It may begin with a file's name, which must keep its case.
  const sentences = (text) =>
    `${text.replace(/^(there|that|the|something|cannot) |; \w(?!.*; )/g, (start) => start.replace(/\w/, (a) => a.toUpperCase()).replace(";", "."))}.`;
  $("problem-title").textContent = title;
  $("problem-text").textContent = errors.map((error) => sentences(error.message)).join("\n");
  $("problem").hidden = refused = false;
}

function progress(stage, share) {
  $("busy-stage").textContent = share ? `${stage} · ${Math.floor(100 * share)} %` : stage;
  document.title = `${$("busy-stage").textContent} · unbabble`;
  if (share) $("busy-bar").value = share;
  else $("busy-bar").removeAttribute("value");
}

/** Run `work(task)` under a title, and show `failure` over its error. Resolves to whether it ended well. */
export async function attempt(title, failure, work) {
  if (current) {
    showProblem("One thing at a time", new Error("unbabble is still working; wait for it, or cancel it"));
    refused = true;
    return false;
  }
  current = new AbortController();
  const focused = document.activeElement;
  $("busy-title").textContent = title;
  progress("Starting", 0);
  announce(title);
  clearMessages();
  setBusy(true);
  $("cancel").focus();
  try {
    await work({ signal: current.signal, progress });
    announce("Done");
    return true;
  } catch (error) {
    announce(current.signal.aborted ? "Cancelled" : "");
    if (current.signal.aborted) showNotice("Cancelled", `${failure}.`);
    else showProblem(failure, error);
    return false;
  } finally {
    const waited = document.activeElement === $("cancel");
    current = null;
    if (refused) $("problem").hidden = true;
    setBusy(false);
    if (waited) focused.focus({ preventScroll: true });
  }
}

function setBusy(busy) {
  $("busy").hidden = !busy;
  if (!busy) document.title = "unbabble";
  for (const id of ["welcome", "setup", "outcome", "stretch", "restart"]) $(id).inert = busy;
}

$("cancel").onclick = () => current?.abort();
for (const button of document.querySelectorAll(".dismiss")) button.onclick = clearMessages;
addEventListener("keydown", ({ key }) => key === "Escape" && clearMessages());

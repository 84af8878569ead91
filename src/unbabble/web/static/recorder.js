// Recording a voice in the browser.
import { $, clock } from "./dom.js";
import { LEAST_VOICE } from "./state.js";

const LONGEST = 60; // seconds, which is all that a voice holds
const REFUSALS = {
  NotAllowedError: "the browser may not use the microphone; allow it beside the address, and try again",
  NotFoundError: "there is no microphone; plug one in, or give the voice as a file",
};

let recording = false;

/** Resolves to the recording as a file, or to null if the user cancels or is recording already. */
export async function record() {
  if (recording) return null;
  recording = true;
  try {
    return await capture(await openMicrophone());
  } finally {
    recording = false;
  }
}

function openMicrophone() {
  // The browser's own cleaning would change the voice that is to be learnt.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  return navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(REFUSALS[error.name] ?? "the microphone cannot be opened; close other programs that use it");
  });
}

async function capture(stream) {
  const context = new AudioContext();
  const analyser = new AnalyserNode(context);
  context.createMediaStreamSource(stream).connect(analyser);
  const recorder = new MediaRecorder(stream, { audioBitsPerSecond: 128_000 });
  const recorded = new Promise((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data)));
  const [dialog, wave, began] = [$("recorder"), new Float32Array(analyser.fftSize), performance.now()];

  const tick = () => {
    const seconds = (performance.now() - began) / 1000;
    analyser.getFloatTimeDomainData(wave);
    $("level").value = Math.max(0, 1 + Math.log10(Math.max(...wave) + 1e-9) / 3 || 0);
    $("recorded").textContent = clock(seconds);
    $("record-stop").disabled = seconds < LEAST_VOICE + 1;
    if (seconds >= LONGEST) dialog.close("use");
  };
  const ticker = setInterval(tick, 60);
  tick();
  recorder.start();
  dialog.showModal();
  dialog.returnValue = "";
  await new Promise((resolve) => (dialog.onclose = resolve));
  clearInterval(ticker);
  recorder.stop();
  for (const track of stream.getTracks()) track.stop();
  context.close();
  return dialog.returnValue === "use" ? new File([await recorded], "my voice") : null;
}

$("record-stop").onclick = () => $("recorder").close("use");
$("record-cancel").onclick = () => $("recorder").close();

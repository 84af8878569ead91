// The server's API, as docs/web-api.md describes it.
import { sleep } from "./dom.js";

const GONE = "unbabble does not answer; start it again with “unbabble serve”";
const held = new Map(); // the ids of each job's files, by the job's id
let server = null; // which run of the server holds them

async function call(path, options) {
  const response = await fetch(`/api/${path}`, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Error(GONE);
  });
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).detail ?? response.statusText);
  return response;
}

const json = async (path, options) => (await call(path, options)).json();

async function floats({ file, channel }, what, query) {
  const search = new URLSearchParams(channel === undefined ? query : { ...query, channel });
  return new Float32Array(await (await call(`files/${file.id}/${what}?${search}`)).arrayBuffer());
}

export const samples = (sound, start, count) => floats(sound, "samples", { start, count });
export const picture = (sound, view, columns) => floats(sound, "picture", { ...view, columns });
export const suggest = (files) => json(`suggestion?${new URLSearchParams(files.map((file) => ["files", file.id]))}`);
export const address = (file) => `/api/files/${file.id}`;
export const limits = () => json("limits");

/** Whether another server answers than when this was last asked. */
export async function wasRestarted() {
  const before = server;
  ({ server } = await limits());
  return before !== null && before !== server;
}

/** Do a job, and return it when it is done. `task` has a `signal` that cancels it and a `progress` to tell. */
export async function run(order, task) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(order) };
  return follow(await json("jobs", options), task);
}

export async function upload(file, task, query) {
  const most = (await limits()).upload_bytes;
  if (file.size > most) throw new Error(`${file.name} is over ${most / 1e9} GB; use the unbabble command for it`);
  await file.slice(0, 1).arrayBuffer().catch(() => {
    throw new Error(`${file.name} is a folder or cannot be read; give sound or video files`);
  });
  task.signal.throwIfAborted();
  const request = new XMLHttpRequest(); // fetch tells nothing of an upload's progress
  const job = await new Promise((resolve, reject) => {
    request.open("POST", `/api/files?${new URLSearchParams({ name: file.name, ...query })}`);
    request.responseType = "json";
    request.upload.onprogress = ({ loaded, total }) => task.progress(`Copying ${file.name}`, loaded / total);
    request.onload = () => (request.status < 300 ? resolve(request.response) : reject(new Error(request.response?.detail)));
    request.onerror = () => reject(new Error(GONE));
    request.onabort = () => reject(task.signal.reason);
    task.signal.addEventListener("abort", () => request.abort());
    request.send(file);
  });
  return follow(job, task);
}

async function follow(job, task) {
  held.set(job.id, []);
  try {
    for (let wait = 20; job.state !== "done"; wait = Math.min(2 * wait, 200)) {
      if (job.state === "failed") throw new Error(job.error);
      task.progress(job.stage, job.share);
      await sleep(wait);
      job = await json(`jobs/${job.id}`, { signal: task.signal });
    }
  } catch (error) {
    forget(job.id);
    throw error;
  }
  held.set(job.id, job.files.map((file) => file.id));
  return job;
}

function forget(id) {
  held.delete(id);
  fetch(`/api/jobs/${id}`, { method: "DELETE", keepalive: true }).catch(() => {}); // a server that is gone holds nothing
}

/** Delete every job that made none of these files. */
export function keepOnly(files) {
  for (const [id, made] of held) if (!files.some((file) => made.includes(file.id))) forget(id);
}

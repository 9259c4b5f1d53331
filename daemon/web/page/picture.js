// The picture that one output's model sees, or why there is none.

import { getSnapshot, Refusal } from "./api.js";
import { byId, fromTemplate, setAttribute, setText, show } from "./dom.js";
import { duration } from "./format.js";
import { forget, watch } from "./loader.js";
import { isOver } from "./stream.js";

const retryMs = 2000;

export class Picture {
  #parts = fromTemplate("picture");
  root = this.#parts.root;
  #trim;
  #intervalMs;
  #stream;
  #output;
  #now;
  #shown; // {url, published, time} of the frame in the image
  #request; // {at, tookMs, error} of the last one

  // With trim, it leaves out the padding that the pipeline has added.
  constructor({ trim }) {
    this.#trim = trim;
    const { image } = this.#parts;
    image.onload = () => this.root.style.setProperty("--shape", image.naturalWidth / image.naturalHeight);
    watch(this);
  }

  update(stream, output, now, intervalMs) {
    // A new run may have another source. A silent node gives no run, and its last picture still tells something.
    if (stream.run && stream.run !== this.#stream?.run) this.#clear();
    // A hidden tab fetches no pictures, so by morning this one would be hours behind.
    if (document.hidden && output?.published > this.#shown?.published) this.#clear();
    this.#stream = { ...stream, run: stream.run ?? this.#stream?.run };
    this.#output = output;
    this.#now = now;
    this.#intervalMs = intervalMs;
    this.#draw();
  }

  dispose() {
    forget(this);
    this.#clear();
  }

  dueAt() {
    const output = this.#output, request = this.#request;
    if (!output?.published || isOver(this.#stream) || (request && request.tookMs === undefined)) return Infinity;
    if (!request) return 0;
    if (request.error) return request.at + Math.max(this.#intervalMs, retryMs);
    // Between two reports, the rate says when there is a new frame.
    const newsMs = output.published !== this.#shown.published ? 0 : output.stale ? Infinity : 1000 / output.fps;
    // A daemon or a link that is slow gets as long a rest as it took.
    return request.at + Math.max(this.#intervalMs, newsMs, 2 * request.tookMs);
  }

  async load() {
    const request = this.#request = { at: performance.now() };
    const { name, published, last_frame_ns: lastFrame } = this.#output;
    const width = Math.max(Math.round(this.root.clientWidth * Math.min(devicePixelRatio, 2)), 160);
    try {
      const choices = { output: name, width, trim: this.#trim };
      const { jpeg, time = lastFrame } = await getSnapshot(this.#stream.name, choices);
      setText(byId("refusal"), "");
      if (request === this.#request) this.#replace({ url: URL.createObjectURL(jpeg), published, time });
    } catch (error) {
      request.error = error instanceof Refusal ? error.message : "the request failed";
      // This cause is the same for every picture, and too long for a small one.
      if (error.status === 403 && error instanceof Refusal) {
        setText(byId("refusal"), `${error.message}.`);
        request.error = "not allowed";
      }
    }
    request.tookMs = performance.now() - request.at;
    this.#draw();
  }

  #clear() {
    this.#replace(undefined);
    this.#request = undefined;
  }

  #replace(shown) {
    if (this.#shown) URL.revokeObjectURL(this.#shown.url);
    this.#shown = shown;
    if (shown) this.#parts.image.src = shown.url;
    else this.#parts.image.removeAttribute("src");
  }

  #draw() {
    const { image, note } = this.#parts, stream = this.#stream, output = this.#output, error = this.#request?.error;
    const isBehind = Boolean(error) && output?.published !== this.#shown?.published;
    const isStale = Boolean(this.#shown) && (!output || output.stale || isOver(stream) || isBehind);
    const isComing = output?.published > 0 && !isOver(stream) && !error;
    show(image, this.#shown);
    setAttribute(image, "alt", `What the model sees of ${stream.name}`);
    this.root.classList.toggle("stale", isStale);
    this.root.classList.toggle("absent", !this.#shown && !isComing);
    if (this.#shown) setText(note, isStale ? `Stale: ${duration(this.#now - this.#shown.time)} old` : "");
    else if (isComing) setText(note, "Loading");
    else if (stream.health === "connecting") setText(note, "No picture yet");
    else setText(note, error ? `No picture: ${error}` : "No picture");
  }
}

// The picture that one output's model sees, or why there is none.

import { getSnapshot, Refusal } from "./api.js";
import { byId, fromTemplate, setAttribute, setText, show } from "./dom.js";
import { duration, second } from "./format.js";
import { forget, watch } from "./loader.js";
import { isOver, isSick } from "./stream.js";

const staleAfter = 15 * second;

export class Picture {
  #parts = fromTemplate("picture");
  root = this.#parts.root;
  #intervalMs;
  #stream;
  #output;
  #now;
  #shown; // {url, published, time} of the frame in the image
  #request; // {at, isDone, error} of the last one

  constructor(intervalMs) {
    this.#intervalMs = intervalMs;
    watch(this);
  }

  update(stream, output, now) {
    // A new run may have another source. A node that does not answer has no run, and its last picture still tells something.
    if (stream.run && stream.run !== this.#stream?.run) this.#clear();
    this.#stream = { ...stream, run: stream.run ?? this.#stream?.run };
    this.#output = output;
    this.#now = now;
    this.#draw();
  }

  dispose() {
    forget(this);
    this.#clear();
  }

  dueAt() {
    const published = this.#output?.published, hasNews = published > 0 && published !== this.#shown?.published;
    if (!hasNews || isOver(this.#stream) || this.#request?.isDone === false) return Infinity;
    return this.#request ? this.#request.at + this.#intervalMs : 0;
  }

  async load() {
    const request = this.#request = { at: performance.now(), isDone: false };
    const { name, published, last_frame_ns: time } = this.#output;
    const width = Math.max(Math.round(this.root.clientWidth * Math.min(devicePixelRatio, 2)), 160);
    try {
      const jpeg = await getSnapshot(this.#stream.name, name, width);
      setText(byId("refusal"), "");
      if (request === this.#request) this.#replace({ url: URL.createObjectURL(jpeg), published, time });
    } catch (error) {
      request.error = error instanceof Refusal ? error.message : "the request failed";
      if (error.status === 403) { // the cause is the same for every picture, and too long for a small one
        setText(byId("refusal"), `${error.message}.`);
        request.error = "not allowed";
      }
    }
    request.isDone = true;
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
    const { image, note } = this.#parts, stream = this.#stream;
    const age = this.#now - (this.#shown?.time ?? this.#now);
    const hasStopped = stream.state !== "playing" || (isSick(stream) && stream.fps === 0);
    const isResting = !isSick(stream) && this.#now - this.#output?.spared_ns < staleAfter;
    const isStale = Boolean(this.#shown) && (hasStopped || (age > staleAfter && !isResting));
    const isComing = this.#output?.published > 0 && !isOver(stream) && !this.#request?.error;
    show(image, this.#shown);
    setAttribute(image, "alt", `What the model sees of ${stream.name}`);
    this.root.classList.toggle("stale", isStale);
    this.root.classList.toggle("absent", !this.#shown && !isComing);
    if (this.#shown) setText(note, isStale ? `Stale: ${duration(age)} old` : "");
    else setText(note, isComing ? "Loading" : ["No picture", this.#request?.error].filter(Boolean).join(": "));
  }
}

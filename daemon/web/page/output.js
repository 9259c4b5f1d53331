// The two parts of the detail that each output has: its picture, and its facts.

import { factsIn, fromTemplate, linesIn, rowsIn, setText, show } from "./dom.js";
import { count } from "./format.js";
import { Picture } from "./picture.js";

// Just under the interval of reports, so that each brings a picture.
const pictureIntervalMs = 1500;

const dropMeanings = {
  fps: "were not due, which is no fault",
  keyframes_only: "were no keyframes, which is no fault",
  motion: "showed no change, which is no fault",
  clip: "did not end a clip, which is no fault",
  busy: "gave way to a newer one: the pipeline or the detector is slower than the camera",
  damaged: "came incomplete, or before the first keyframe",
  decoder: "came while the decoder was too far behind",
  nats: "found NATS unreachable",
  detector: "no detector answered in time",
  reply: "got an answer that could not be used",
  failed: "were under way when the stream failed, or do not fit its pipeline",
};

export function createView() {
  const { root, caption } = fromTemplate("view"), picture = new Picture(pictureIntervalMs);
  root.prepend(picture.root);
  function update(output, stream, now) {
    setText(caption, output.name);
    picture.update(stream, output, now);
  }
  return { root, update, dispose: () => picture.dispose() };
}

export function createOutput() {
  const { root, name, facts, plan, table, drops } = fromTemplate("output");
  const fillFacts = factsIn(facts), fillPlan = linesIn(plan), fillDrops = rowsIn(drops);
  function update(output) {
    const dropped = Object.entries(output.dropped ?? {}).filter(([, frames]) => frames > 0);
    setText(name, `Output ${output.name}`);
    fillFacts({
      "Subject": output.subject,
      "Published": count(output.published),
      "Dropped": dropped.length === 0 && "0",
      "Bad replies": output.bad_replies && count(output.bad_replies),
      "Plan": !output.plan && "known once a frame has come",
    });
    fillPlan(output.plan ?? []);
    show(table, dropped.length > 0);
    fillDrops(dropped.map(([reason, frames]) => ({ cells: [reason, dropMeanings[reason], count(frames)], isBad: false })));
  }
  return { root, update };
}

// What the parts of the page share about a stream's entry in the report.

import { setAttribute, setText } from "./dom.js";
import { healthWords } from "./words.js";

const tones = { sound: "good", sick: "bad", stopped: "bad" };

export const isSick = stream => stream.health === "sick" || stream.health === "stopped";

export const isOver = stream => stream.health === "ended" || stream.health === "stopped";

// The fewer the streams, the larger and livelier their pictures.
export const crowdOf = ({ streams }) => streams.length === 1 ? "one" : streams.length <= 6 ? "few" : "many";

// The output with boxes, if there is one.
export function mainOutput({ outputs = [] }) {
  return outputs.find(output => output.subject.includes(".detections.")) ?? outputs[0];
}

export function showHealth(badge, { health, diagnosis }) {
  setText(badge, health === "sick" && diagnosis ? diagnosis.title : healthWords(health));
  setAttribute(badge, "data-tone", tones[health] ?? "idle");
}

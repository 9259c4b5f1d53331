// What follows from a stream's entry in the report.

import { setAttribute, setText } from "./dom.js";

// The same steps as the daemon takes its fps from.
const recentSteps = 3;

export const isSick = stream => Boolean(stream.problem);

export const ratesOf = (history, series) => (history[series] ?? []).map(frames => frames * 1000 / history.step_ms);

export const isOver = stream => stream.state === "ended" || stream.state === "failed";

export function dropRate(stream) {
  if (isOver(stream)) return 0; // its history has stopped
  const recent = ratesOf(stream.history, "dropped").slice(-recentSteps);
  return recent.reduce((sum, rate) => sum + rate / recent.length, 0);
}

// The output with boxes, if there is one.
export const mainOutput = ({ outputs = [] }) => outputs.find(output => output.subject.includes(".detections.")) ?? outputs[0];

export function showState(badge, stream) {
  const isPlaying = stream.state === "playing";
  setText(badge, stream.state);
  setAttribute(badge, "data-tone", isSick(stream) ? (isPlaying ? "warn" : "bad") : (isPlaying ? "good" : "idle"));
}

export function matches(stream, filter) {
  const reason = isSick(stream) ? stream.last_failure?.reason : "";
  const text = [stream.name, stream.node, stream.state, stream.source, stream.problem, reason].join(" ").toLowerCase();
  return filter.toLowerCase().split(/\s+/).every(word => text.includes(word));
}

// While frames are left out as still, as no keyframes or within a clip, an old picture is the current one.
const sparedBy = ({ dropped }) => (dropped?.motion ?? 0) + (dropped?.keyframes_only ?? 0) + (dropped?.clip ?? 0);

// dateOutputs gives each output a last_frame_ns. The report has one only for the whole stream,
// in which a lively output would hide a dead one, so an output keeps its time until its count changes.
export function dateOutputs(report, previous) {
  const before = new Map(previous?.streams.map(stream => [stream.name, stream]));
  for (const stream of report.streams) {
    const old = before.get(stream.name);
    for (const output of stream.outputs ?? []) {
      const same = old?.run === stream.run && old.outputs?.find(({ name, published }) => name === output.name && published === output.published);
      output.last_frame_ns ??= same ? same.last_frame_ns : stream.last_frame_ns;
      output.spared_ns = same && sparedBy(same) === sparedBy(output) ? same.spared_ns : sparedBy(output) && report.time_ns;
    }
  }
}

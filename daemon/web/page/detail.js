// All that is known of the chosen stream.

import { openStream } from "./address.js";
import { byId, factsIn, listIn, partsOf, rowsIn, setText, show } from "./dom.js";
import { ago, amount, count, duration, joined, moment } from "./format.js";
import { chartIn } from "./graph.js";
import { focusCard, revealCard } from "./list.js";
import { createOutput, createView } from "./output.js";
import { dropRate, showState } from "./stream.js";

const parts = partsOf(byId("detail"));
const fillViews = listIn(parts.views, createView, output => output.name);
const fillOutputs = listIn(parts.outputs, createOutput, output => output.name);
const fillExpectations = rowsIn(parts.expectations), fillFacts = factsIn(parts.facts);
const drawPublished = chartIn(parts.published, "published"), drawDropped = chartIn(parts.dropped, "dropped");
let opened = "";

parts.close.addEventListener("click", () => openStream(""));

export function showDetail(report, { stream: name }) {
  const stream = report.streams.find(each => each.name === name), before = opened;
  opened = name;
  if (name !== before || !stream) fillViews([]);
  show(parts.root, name);
  show(parts.missing, !stream);
  show(parts.body, stream);
  show(parts.state, stream);
  setText(parts.name, name);
  if (stream) describe(stream, report.time_ns);
  if (name !== before) moveFocus(before);
}

function moveFocus(before) {
  if (opened) {
    revealCard(opened);
    parts.root.scrollTop = 0;
    parts.root.focus();
  } else if (!focusCard(before)) {
    byId("filter").focus();
  }
}

function describe(stream, now) {
  const { outputs = [], expectations = [], last_failure: failure } = stream;
  showState(parts.state, stream);
  setText(parts.problem, stream.problem);
  fillViews(outputs, stream, now);

  // The limit is for each output, and the graph is their sum.
  const minFPS = outputs.length === 1 && !outputs[0].spared_ns ? Number(expectations.find(({ key }) => key === "min_fps")?.limit ?? 0) : 0;
  drawPublished(stream.history, stream.fps, minFPS);
  drawDropped(stream.history, dropRate(stream));

  show(parts.failure, failure);
  setText(parts.cause, failure?.cause);
  setText(parts.when, failure && joined(failure.reason, ago(failure.time_ns, now), moment(failure.time_ns)));

  show(parts.expected, expectations.length > 0);
  fillExpectations(expectations.map(({ key, limit, breach, since_ns: since, breaches }) => ({
    cells: [key, limit, breach ? `${breach} (began ${ago(since, now)})` : "not breached", count(breaches)],
    isBad: Boolean(breach),
  })));

  fillFacts({
    "Source": stream.source,
    "Node": stream.node,
    "State": stream.since_ns ? `${stream.state} for ${duration(now - stream.since_ns)}` : stream.state,
    "Video": joined(stream.frame, stream.decoder && `decoder ${stream.decoder}`),
    "RTSP client": stream.fallback && `FFmpeg's, which delays each frame until the next, because ${stream.fallback}`,
    "Last frame": stream.last_frame_ns && ago(stream.last_frame_ns, now),
    "Age": stream.fps > 0 && `${amount(stream.age_ms)} ms from arrival to publication`,
    "Received": stream.run && count(stream.received),
    "Decoding": stream.asleep && "only keyframes, while the scene is still",
    "Reconnects": stream.run && count(stream.reconnects),
    "Run": stream.run,
  });
  fillOutputs(outputs);
}

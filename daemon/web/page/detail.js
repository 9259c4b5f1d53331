// All that is known of the chosen stream.

import { openStream } from "./address.js";
import { byId, factsIn, listIn, partsOf, rowsIn, setText, show } from "./dom.js";
import { ago, count, counted, delay, joined, moment } from "./format.js";
import { chartIn } from "./graph.js";
import { focusCard, revealCard } from "./list.js";
import { createOutput, createView } from "./output.js";
import { createProblem, problemsOf } from "./problem.js";
import { showHealth } from "./stream.js";
import { decoderWords, expectationWords, stateWords } from "./words.js";

const parts = partsOf(byId("detail"));
const fillProblems = listIn(parts.problems, createProblem);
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
  showHealth(parts.state, stream);
  fillProblems(problemsOf(stream), now);
  fillViews(outputs, stream, now);

  show(parts.charts, stream.received > 0);
  drawPublished(stream.history, stream.fps, Number(expectations.find(({ key }) => key === "min_fps")?.limit ?? 0));
  drawDropped(stream.history, stream.dropped_fps);

  show(parts.failure, failure);
  setText(parts.cause, failure?.cause);
  setText(parts.when, failure && joined(failure.title, ago(failure.time_ns, now), moment(failure.time_ns)));

  show(parts.expected, expectations.length > 0);
  fillExpectations(expectations.map(({ key, limit_text: limit, breach, breaches }) => ({
    cells: [`${expectationWords(key)} ${limit}`, breach ?? "not breached", count(breaches)],
    isBad: Boolean(breach),
  })));

  fillFacts({
    "Source": stream.source,
    "Node": stream.node,
    "Connection": joined(stateWords(stream.state), stream.since_ns && `since ${moment(stream.since_ns)}`),
    "Video": joined(stream.frame?.replace("x", "×"), stream.decoder && decoderWords(stream.decoder)),
    "RTSP client": stream.fallback && `FFmpeg's, which delays each frame until the next, because ${stream.fallback}`,
    "Last frame": stream.last_frame_ns && ago(stream.last_frame_ns, now),
    "Delay": stream.fps > 0 && `${delay(stream.age_ms)} from arrival to publication`,
    "Received": stream.run && counted(stream.received, "frame"),
    "Decoding": stream.asleep && "Only keyframes, while the scene is still",
    "Reconnects": stream.run && count(stream.reconnects),
    "Run": stream.run,
  });
  fillOutputs(outputs, now);
}

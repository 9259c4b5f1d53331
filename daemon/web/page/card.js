// One stream in the list: a row while it is sick, and a tile while it is sound.

import { linkTo, openStream } from "./address.js";
import { fromTemplate, setAttribute, setText } from "./dom.js";
import { ago, amount, counted, duration, joined } from "./format.js";
import { Graph } from "./graph.js";
import { Picture } from "./picture.js";
import { dropRate, isSick, mainOutput, showState } from "./stream.js";

const thumbnailIntervalMs = 5000;

export function createCard({ name }) {
  const parts = fromTemplate("card"), { root } = parts;
  const picture = new Picture(thumbnailIntervalMs), graph = new Graph("published", "dropped");
  root.dataset.stream = name;
  root.prepend(picture.root);
  parts.flow.append(graph.root);
  parts.name.href = linkTo(name);
  setText(parts.name, name);
  root.addEventListener("click", event => {
    if (event.target !== parts.name && getSelection().isCollapsed) openStream(name);
  });

  function update(stream, report, choice) {
    const drops = dropRate(stream);
    setAttribute(parts.name, "aria-current", name === choice.stream);
    showState(parts.state, stream);
    setText(parts.problem, stream.problem);
    setText(parts.about, (isSick(stream) ? symptomsOf : remarksOf)(stream, report.time_ns));
    setText(parts.node, report.cluster ? stream.node : "");
    setText(parts.rate, `${amount(stream.fps)} fps`);
    setText(parts.drops, drops ? `${amount(drops)}/s dropped` : "");
    graph.update(stream.history);
    picture.update(stream, mainOutput(stream), report.time_ns);
  }
  return { root, link: parts.name, update, dispose: () => picture.dispose() };
}

function symptomsOf(stream, now) {
  const since = stream.state === "playing" ? stream.expectations?.find(({ breach }) => breach === stream.problem)?.since_ns : stream.since_ns;
  return joined(since && `sick for ${duration(now - since)}`, stream.reconnects && counted(stream.reconnects, "reconnect"), stream.source);
}

function remarksOf({ last_failure: failure, fallback }, now) {
  return joined(failure && `failed ${ago(failure.time_ns, now)}: ${failure.reason}`, fallback && "by FFmpeg's client");
}

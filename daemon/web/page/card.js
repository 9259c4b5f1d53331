// One stream in the list. Its section lays it out as a row or as a tile.

import { linkTo, openStream } from "./address.js";
import { fromTemplate, setAttribute, setText } from "./dom.js";
import { ago, counted, duration, fps, joined } from "./format.js";
import { Graph } from "./graph.js";
import { Picture } from "./picture.js";
import { adviceAfter, sickFor } from "./problem.js";
import { crowdOf, isSick, mainOutput, showHealth } from "./stream.js";
import { zoneRemarks } from "./zones.js";

const pictureIntervalsMs = { one: 100, few: 1000, many: 5000 };

export function createCard({ name }) {
  const parts = fromTemplate("card"), { root } = parts;
  const picture = new Picture({ trim: true }), graph = new Graph("published", "dropped");
  const showAdvice = adviceAfter(parts.problem);
  root.dataset.stream = name;
  root.prepend(picture.root);
  parts.flow.append(graph.root);
  parts.name.href = linkTo(name);
  setText(parts.name, name);
  root.addEventListener("click", event => {
    if (event.target !== parts.name && getSelection().isCollapsed) openStream(name);
  });

  function update(stream, report, choice) {
    const now = report.time_ns;
    setAttribute(parts.name, "aria-current", name === choice.stream);
    showHealth(parts.state, stream);
    setText(parts.problem, stream.problem);
    setText(parts.about, joined(...remarksOn(stream, now, choice)));
    showAdvice(stream.diagnosis);
    setText(parts.node, report.cluster ? stream.node : "");
    setText(parts.rate, fps(stream.fps));
    setText(parts.drops, stream.dropped_fps ? `${fps(stream.dropped_fps)} lost` : "");
    graph.update(stream.history);
    // The picture to watch is that of the open stream.
    picture.update(stream, mainOutput(stream), now, pictureIntervalsMs[choice.stream ? "many" : crowdOf(report)]);
  }
  return { root, link: parts.name, update, dispose: () => picture.dispose() };
}

function remarksOn(stream, now, choice) {
  const { health, source, reconnects, since_ns: since, last_failure: failure } = stream;
  if (isSick(stream)) return [sickFor(stream, now), reconnects && counted(reconnects, "reconnect"), source];
  if (health === "connecting") return [`no frame yet after ${duration(now - since)}`, source];
  if (health === "ended") return [`ended ${ago(since, now)}`, ...zoneRemarks(stream), source];
  const lastFailure = failure && `failed ${ago(failure.time_ns, now)}: ${failure.title}`;
  return [lastFailure, ...zoneRemarks(stream), stream.fallback && "by FFmpeg's client", choice.filter && source];
}

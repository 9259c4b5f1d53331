// The state of the whole in a sentence, and of each node.

import { chosen, narrow } from "./address.js";
import { byId, fromTemplate, listIn, setAttribute, setText, show } from "./dom.js";
import { count, counted, fps, joined } from "./format.js";
import { crowdOf, isSick } from "./stream.js";
import { datasetVerdict } from "./work.js";

const shortDigest = config => config.slice(0, 8);

export const releaseOf = node => node.version !== "(devel)" && node.version;

const fillNodes = listIn(byId("nodes"), () => {
  const { root, name, load, about } = fromTemplate("node");
  name.addEventListener("click", () => narrow({ node: chosen().node === name.textContent ? "" : name.textContent }));
  function update(node, report, choice, configsDiffer) {
    const sick = report.streams.filter(stream => stream.node === node.name && isSick(stream)).length;
    const labels = node.labels && `labels: ${node.labels.join(", ")}`;
    const config = configsDiffer && node.config && `config ${shortDigest(node.config)}`;
    setText(name, node.name);
    setAttribute(name, "aria-pressed", node.name === choice.node);
    setText(load, joined(counted(node.streams, "stream"), sick && `${count(sick)} sick`));
    setText(about, joined(node.device, labels, releaseOf(node), config));
    root.classList.toggle("bad", Boolean(node.problems));
  }
  return { root, update };
}); // by position, since two nodes can have one name

function nodesByConfig(nodes) {
  const names = new Map();
  for (const { name, config } of nodes) if (config) names.set(config, [...names.get(config) ?? [], name]);
  return [...names];
}

// verdictOn returns a tone and a sentence.
function verdictOn(streams) {
  const all = streams.length, having = health => streams.filter(stream => stream.health === health).length;
  const some = (number, one, several) =>
    all === 1 ? `The stream ${one}` : `${count(number)} of ${count(all)} streams ${number === 1 ? one : several}`;
  if (all === 0) return ["idle", "There are no streams"];
  if (having("sick")) return ["bad", some(having("sick") + having("stopped"), "is sick", "are sick")];
  if (having("stopped")) return ["bad", some(having("stopped"), "has stopped", "have stopped")];
  if (having("connecting")) return ["idle", some(having("connecting"), "is connecting", "are connecting")];
  if (having("ended") === all) return ["idle", some(all, "has ended", "have ended")];
  return ["good", all === 1 ? "The stream has no problem" : `None of ${count(all)} streams is sick`];
}

export function showSummary(report, choice) {
  const { streams, nodes, datasets } = report;
  const [tone, verdict] = streams.length === 0 && datasets ? datasetVerdict(datasets) : verdictOn(streams);
  const total = field => streams.reduce((sum, stream) => sum + stream[field], 0), lost = total("dropped_fps");
  setText(byId("verdict"), verdict);
  setAttribute(byId("verdict"), "data-tone", tone);
  setText(byId("totals"), streams.length > 1 ? joined(`${fps(total("fps"))} in all`, lost && `${fps(lost)} lost`) : "");
  setAttribute(document.body, "data-crowd", crowdOf(report));
  show(byId("controls"), streams.length > 1 || choice.filter);

  show(byId("cluster"), report.cluster);
  const configs = nodesByConfig(nodes), configsDiffer = configs.length > 1;
  const holders = configs.map(([config, names]) => `${shortDigest(config)} on ${names.join(", ")}`).join("; ");
  setText(byId("configs"), configsDiffer ? `The nodes' configs differ: ${holders}.` : "");
  fillNodes(nodes, report, choice, configsDiffer);
}

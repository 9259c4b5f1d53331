// The state of the whole in a sentence, and of each node.

import { chosen, narrow } from "./address.js";
import { byId, fromTemplate, linesIn, listIn, setAttribute, setText } from "./dom.js";
import { amount, count, counted, joined } from "./format.js";
import { dropRate, isSick } from "./stream.js";

const shortDigest = config => config.slice(0, 8);

const fillNodes = listIn(byId("nodes"), () => {
  const { root, name, load, about, problems } = fromTemplate("node"), fillProblems = linesIn(problems);
  name.addEventListener("click", () => narrow({ node: chosen().node === name.textContent ? "" : name.textContent }));
  function update(node, report, choice, configsDiffer) {
    const sick = report.streams.filter(stream => stream.node === node.name && isSick(stream)).length;
    setText(name, node.name);
    setAttribute(name, "aria-pressed", node.name === choice.node);
    setText(load, joined(counted(node.streams, "stream"), sick && `${count(sick)} sick`));
    const config = configsDiffer && node.config && `config ${shortDigest(node.config)}`;
    setText(about, joined(node.device, node.labels && `labels: ${node.labels.join(", ")}`, node.version !== "(devel)" && node.version, config));
    fillProblems(node.problems ?? []);
    root.classList.toggle("bad", Boolean(node.problems));
  }
  return { root, update };
}); // by position, since two nodes can have one name

function nodesByConfig(nodes) {
  const names = new Map();
  for (const { name, config } of nodes) if (config) names.set(config, [...names.get(config) ?? [], name]);
  return [...names];
}

function verdictOn(all, sick) {
  if (all === 0) return "There are no streams";
  if (sick > 0) return `${count(sick)} of ${counted(all, "stream")} ${sick === 1 ? "is" : "are"} sick`;
  return all === 1 ? "The stream has no problem" : `None of ${count(all)} streams is sick`;
}

export function showSummary(report, choice) {
  const { streams, nodes } = report, sick = streams.filter(isSick).length, troubled = nodes.filter(node => node.problems).length;
  const total = rateOf => amount(streams.reduce((sum, stream) => sum + rateOf(stream), 0));
  const nodeVerdict = troubled ? `; ${counted(troubled, "node")} ${troubled === 1 ? "has a problem" : "have problems"}` : "";
  setText(byId("origin"), report.cluster ? `cluster ${report.cluster}, from ${report.node}` : report.node);
  setText(byId("verdict"), verdictOn(streams.length, sick) + nodeVerdict);
  setAttribute(byId("verdict"), "data-tone", sick || troubled ? "bad" : "good");
  setText(byId("totals"), joined(`${total(stream => stream.fps)} frames/s published`, `${total(dropRate)}/s dropped`));

  const configs = nodesByConfig(nodes), configsDiffer = configs.length > 1;
  const holders = configs.map(([config, names]) => `${shortDigest(config)} on ${names.join(", ")}`).join("; ");
  setText(byId("configs"), configsDiffer ? `The nodes' configs differ: ${holders}.` : "");
  fillNodes(nodes, report, choice, configsDiffer);
}

// The nodes' problems, such as a bad config. They stand above both the list and the open stream.

import { byId, fromTemplate, linesIn, listIn, setText } from "./dom.js";
import { counted, joined } from "./format.js";
import { adviceAfter } from "./problem.js";

const fill = listIn(byId("notices"), () => {
  const parts = fromTemplate("notice");
  const fillMistakes = linesIn(parts.mistakes), showAdvice = adviceAfter(parts.mistakes);
  function update({ problem, diagnosis, mistakes, nodes }, report) {
    setText(parts.title, diagnosis?.title);
    const places = report.cluster && `on ${nodes.join(", ")}`;
    setText(parts.extent, joined(mistakes.length && counted(mistakes.length, "mistake"), places));
    setText(parts.problem, mistakes.length ? "The last good config stays in force." : problem);
    fillMistakes(mistakes);
    showAdvice(diagnosis);
  }
  return { root: parts.root, update };
}, ({ key }) => key);

// Nodes that have the same problem share a notice.
export function showNotices(report) {
  const notices = new Map();
  for (const node of report.nodes) {
    node.problems?.forEach((problem, i) => {
      const diagnosis = node.diagnoses?.[i];
      const mistakes = diagnosis?.code === "bad_config" ? node.config_errors ?? [] : [];
      const key = JSON.stringify([problem, mistakes]);
      if (!notices.has(key)) notices.set(key, { key, problem, diagnosis, mistakes, nodes: [] });
      notices.get(key).nodes.push(node.name);
    });
  }
  fill([...notices.values()], report);
}

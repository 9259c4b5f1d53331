// The lists of the models and the datasets, and their part in the summary.

import { createDataset } from "./dataset.js";
import { byId, listIn, setText, show } from "./dom.js";
import { count, counted } from "./format.js";
import { createModel } from "./model.js";
import { keyOf } from "./work_card.js";

const sections = [["models", createModel], ["datasets", createDataset]].map(([field, create]) => {
  const root = byId(field);
  return { field, root, fill: listIn(root.querySelector("ul"), create, keyOf) };
});

export const troublesOf = ({ models = [], datasets = [] }) => [...models, ...datasets].filter(({ problem }) => problem);

// Many streams push the cards out of sight, so each problem has a button at the top.
const fillTroubles = listIn(byId("troubles"), item => {
  const root = document.createElement("button");
  root.type = "button";
  root.addEventListener("click", () => {
    const card = [...document.querySelectorAll(".work")].find(each => each.dataset.key === keyOf(item));
    card.focus({ preventScroll: true });
    card.scrollIntoView({ block: "start" });
  });
  const noun = item.trainers ? "Dataset" : "Model";
  return { root, update: ({ name, diagnosis }) => setText(root, `${noun} ${name}: ${diagnosis.title}`) };
}, keyOf);

// datasetVerdict returns a tone and a sentence, for a daemon that has no streams.
export function datasetVerdict(datasets) {
  const all = datasets.length, sick = datasets.filter(({ problem }) => problem).length;
  const indexing = datasets.filter(({ state }) => state === "indexing").length;
  const trainers = datasets.reduce((sum, dataset) => sum + dataset.trainers.length, 0);
  const some = (number, one, several) =>
    all === 1 ? `The dataset ${one}` : `${count(number)} of ${count(all)} datasets ${number === 1 ? one : several}`;
  if (sick) return ["bad", some(sick, "has a problem", "have a problem")];
  if (indexing) return ["idle", some(indexing, "is being indexed", "are being indexed")];
  if (trainers) return ["good", `${counted(trainers, "trainer")} ${trainers === 1 ? "is" : "are"} reading`];
  return ["good", `${all === 1 ? "The dataset is" : `All ${count(all)} datasets are`} ready, and no trainer reads`];
}

export function showWork(report, choice) {
  const isOnNode = ({ node, nodes = [node] }) => !choice.node || nodes.includes(choice.node);
  for (const { field, root, fill } of sections) {
    const items = (report[field] ?? []).filter(isOnNode);
    show(root, items.length > 0);
    fill(items, report);
  }
  const troubles = report.streams.length > 0 ? troublesOf(report).filter(isOnNode) : [];
  show(byId("troubles"), troubles.length > 0);
  fillTroubles(troubles);
}

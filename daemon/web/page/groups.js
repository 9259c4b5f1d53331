// The buttons that count the streams of each kind, and narrow the list to one.

import { chosen, narrow } from "./address.js";
import { byId, listIn, setAttribute, setText } from "./dom.js";
import { count } from "./format.js";
import { dropRate, isSick } from "./stream.js";

const states = ["playing", "starting", "reconnecting", "failed", "ended", "unassigned", "unknown"];
const groups = new Map([
  ["", () => true],
  ["sick", isSick],
  ["dropping", stream => dropRate(stream) > 0],
  ...states.map(state => [state, stream => stream.state === state]),
]);

export const isInGroup = (stream, group) => groups.get(group)?.(stream) ?? true;

const fill = listIn(byId("groups"), ({ group }) => {
  const root = document.createElement("button");
  root.type = "button";
  root.value = group;
  root.addEventListener("click", () => narrow({ group: chosen().group === group ? "" : group }));
  const update = ({ size }, choice) => {
    setText(root, `${group || "all"} ${count(size)}`);
    setAttribute(root, "aria-pressed", group === choice.group);
  };
  return { root, update };
}, ({ group }) => group);

export function showGroups(report, choice) {
  const sized = [...groups].map(([group, includes]) => ({ group, size: report.streams.filter(includes).length }));
  const focused = document.activeElement.closest("#groups button")?.value;
  fill(sized.filter(({ group, size }) => size > 0 || ["", choice.group, focused].includes(group)), choice);
}

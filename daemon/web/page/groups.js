// The buttons that count the streams of each kind, and narrow the list to one.

import { chosen, narrow } from "./address.js";
import { byId, listIn, setAttribute, setText } from "./dom.js";
import { count } from "./format.js";
import { isSick } from "./stream.js";

// Any other group is the title of a cause, or a state.
const groups = new Map([
  ["", { label: "All", includes: () => true }],
  ["sick", { label: "Sick", includes: isSick }],
  ["connecting", { label: "Connecting", includes: stream => stream.health === "connecting" }],
  ["dropping", { label: "Losing frames", includes: stream => stream.dropped_fps > 0 }],
  ["playing", { label: "Playing", includes: stream => stream.health === "sound" }],
  ["ended", { label: "Ended", includes: stream => stream.health === "ended" }],
]);

export function isInGroup(stream, group) {
  return groups.get(group)?.includes(stream) ?? [stream.diagnosis?.title, stream.state].includes(group);
}

const fill = listIn(byId("groups"), ({ group }) => {
  const root = document.createElement("button");
  root.type = "button";
  root.value = group;
  root.addEventListener("click", () => narrow({ group: chosen().group === group ? "" : group }));
  const update = ({ size }, choice) => {
    setText(root, `${groups.get(group)?.label ?? group} ${count(size)}`);
    setAttribute(root, "aria-pressed", group === choice.group);
  };
  return { root, update };
}, ({ group }) => group);

export function showGroups(report, choice) {
  const focused = document.activeElement.closest("#groups button")?.value;
  const kept = ["", choice.group, focused].filter(group => group !== undefined);
  const causes = report.streams.flatMap(stream => stream.diagnosis?.title ?? []);
  const sized = [...new Set([...groups.keys(), ...[...causes, ...kept].sort()])]
    .map(group => ({ group, size: report.streams.filter(stream => isInGroup(stream, group)).length }));
  // A cause gets a button if that tells more than the list does: several of the sick have it, but not all.
  const isWorthShowing = ({ group, size }) => groups.has(group) ? size > 0 : size > 1 && size < causes.length;
  fill(sized.filter(each => kept.includes(each.group) || isWorthShowing(each)), choice);
}

// What an output has counted at its lines and areas.

import { fromTemplate, rowsIn, setText, show } from "./dom.js";
import { ago, count, moment } from "./format.js";

// zoneRemarks has them in brief, for a stream's card.
export const zoneRemarks = ({ outputs = [] }) => outputs.flatMap(({ lines = [], areas = [] }) => [
  ...areas.map(({ name, occupancy }) => `${name}: ${count(occupancy)} inside`),
  ...lines.map(({ name, left, right }) => `${name}: ${count(left + right)} crossed`),
]);

// zonesAfter returns the function that shows them after an element.
export function zonesAfter(element) {
  const parts = fromTemplate("zones");
  const fillLines = rowsIn(parts.lines.tBodies[0]), fillAreas = rowsIn(parts.areas.tBodies[0]);
  const row = (name, ...counts) => ({ cells: [name, ...counts.map(count)], isBad: false });
  element.after(parts.root);
  return ({ lines = [], areas = [], counted_since_ns: since }, now) => {
    show(parts.root, lines.length + areas.length > 0);
    show(parts.lines, lines.length > 0);
    show(parts.sides, lines.length > 0);
    show(parts.areas, areas.length > 0);
    fillLines(lines.map(({ name, left, right }) => row(name, left, right)));
    fillAreas(areas.map(({ name, entries, occupancy }) => row(name, entries, occupancy)));
    setText(parts.since, `Counted since the stream started${since ? ` ${ago(since, now)}, on ${moment(since)}` : ""}.`);
  };
}

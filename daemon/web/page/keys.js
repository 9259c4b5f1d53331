// Shortcuts. Everything that they do can be done with Tab and Enter too.

import { chosen, openStream } from "./address.js";
import { byId } from "./dom.js";
import { focusCard, listedNames } from "./list.js";

function step(by) {
  const names = listedNames(), { stream } = chosen();
  const next = names[names.indexOf(stream || document.activeElement.closest(".card")?.dataset.stream) + by];
  if (!next) return;
  if (stream) openStream(next);
  else focusCard(next);
}

const outsideFilter = new Map([
  ["/", () => byId("filter").focus()],
  ["j", () => step(1)],
  ["k", () => step(-1)],
  ["Escape", () => openStream("")],
]);
const inFilter = new Map([["Enter", () => focusCard(listedNames()[0])]]);

export function onKey(event) {
  const action = (event.target === byId("filter") ? inFilter : outsideFilter).get(event.key);
  if (!action || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  event.preventDefault();
  action();
}

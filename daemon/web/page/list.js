// The streams that the user's choice lets through, the sick ones first.

import { narrow } from "./address.js";
import { createCard } from "./card.js";
import { byId, keepingPlace, setChildren, setText, show, Views } from "./dom.js";
import { count } from "./format.js";
import { isInGroup } from "./groups.js";
import { isSick, matches } from "./stream.js";

const cards = new Views(createCard, stream => stream.name);
const byName = new Intl.Collator("en", { numeric: true }).compare;
let listed = [];

byId("nothing").querySelector("button").addEventListener("click", () => {
  narrow({ filter: "", group: "", node: "" });
  byId("filter").focus();
});

export const listedNames = () => listed;

export function focusCard(name) {
  const card = cards.get(name);
  if (!card?.root.isConnected) return false;
  card.link.focus({ preventScroll: true });
  revealCard(name);
  return true;
}

export const revealCard = name => cards.get(name)?.root.scrollIntoView({ block: "nearest" });

export function showList(report, choice) {
  cards.update(report.streams, report, choice);
  const wanted = report.streams
    .filter(stream => matches(stream, choice.filter) && isInGroup(stream, choice.group) && (!choice.node || stream.node === choice.node))
    .sort((a, b) => byName(a.name, b.name));
  const sick = wanted.filter(isSick), sound = wanted.filter(stream => !isSick(stream)), allSick = report.streams.filter(isSick).length;
  keepingPlace(() => {
    fill(byId("sick"), sick, allSick);
    fill(byId("sound"), sound, report.streams.length - allSick);
  });
  show(byId("nothing"), wanted.length === 0 && report.streams.length > 0);
  listed = [...sick, ...sound].map(stream => stream.name);
}

function fill(section, streams, all) {
  show(section, streams.length > 0);
  setText(section.querySelector("h2 span"), streams.length === all ? count(all) : `${count(streams.length)} of ${count(all)}`);
  setChildren(section.querySelector("ul"), streams.map(stream => cards.get(stream.name).root));
}

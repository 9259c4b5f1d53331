// The streams that the user's choice lets through, in sections: those that the filter names, then the sick.

import { narrow } from "./address.js";
import { createCard } from "./card.js";
import { byId, keepingPlace, setChildren, setText, show, Views } from "./dom.js";
import { isByName, rankerFor } from "./filter.js";
import { count } from "./format.js";
import { isInGroup } from "./groups.js";
import { isSick } from "./stream.js";

const sections = [...byId("list").children];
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

const sectionOf = stream => isSick(stream) ? "sick" : stream.health;

export function showList(report, choice) {
  const { streams } = report, rankOf = rankerFor(choice.filter);
  cards.update(streams, report, choice);
  const wanted = streams
    .filter(stream => isInGroup(stream, choice.group) && (!choice.node || stream.node === choice.node))
    .map(stream => ({ stream, rank: rankOf(stream) }))
    .filter(({ rank }) => rank < Infinity)
    .sort((a, b) => a.rank - b.rank || byName(a.stream.name, b.stream.name));
  listed = [];
  keepingPlace(() => {
    for (const section of sections) {
      const names = wanted
        .filter(({ stream, rank }) => section.id === (isByName(rank) ? "named" : sectionOf(stream)))
        .map(({ stream }) => stream.name);
      fill(section, names, streams.filter(stream => sectionOf(stream) === section.id).length);
      listed.push(...names);
    }
  });
  show(byId("nothing"), wanted.length === 0 && streams.length > 0);
}

function fill(section, names, all) {
  show(section, names.length > 0);
  setText(section.querySelector("h2 span"), count(names.length) + (names.length < all ? ` of ${count(all)}` : ""));
  setChildren(section.querySelector("ul"), names.map(name => cards.get(name).root));
}

// What stays in view whatever is open: the tab's title, the count of the sick, and whether the page is current.

import { narrow, openStream } from "./address.js";
import { byId, partsOf, setText, show } from "./dom.js";
import { count, joined, moment } from "./format.js";
import { isSick } from "./stream.js";
import { releaseOf } from "./summary.js";
import { troublesOf } from "./work.js";

const alarm = byId("alarm"), updated = partsOf(byId("updated")), banner = partsOf(byId("outage"));

alarm.addEventListener("click", () => {
  narrow({ filter: "", group: "sick", node: "" });
  openStream("");
  byId("sick").scrollIntoView({ block: "start" });
});
banner.reload.addEventListener("click", () => location.reload());

function originOf({ cluster, node, nodes: [only] }) {
  return cluster ? `cluster ${cluster}, from ${node}` : joined(node, only.device, releaseOf(only));
}

// There is no report before the first answer, and an outage only while the contact is lost.
export function showHeader(report, contact, outage) {
  const sick = report?.streams.filter(isSick).length, sickWords = sick ? `${count(sick)} sick` : "";
  const troubles = new Set(report?.nodes.flatMap(node => node.diagnoses ?? []).map(({ title }) => title));
  for (const { diagnosis } of troublesOf(report ?? {})) troubles.add(diagnosis.title);
  const headlines = outage ? [outage.title] : [contact === "waiting" && "Not updated", sickWords, ...troubles];
  document.title = joined(...headlines, report?.cluster ?? report?.node, "streamd");
  show(alarm, sick);
  setText(alarm, sickWords);
  if (report) {
    setText(byId("origin"), originOf(report));
    setText(updated.contact, contact === "live" ? "Live" : "Not updated");
    setText(updated.time, `${contact === "live" ? "at" : "since"} ${moment(report.time_ns)}`);
  }
  if (contact === "waiting") return; // an outage lasts until an answer comes
  const age = report && `All that is below is as it was on ${moment(report.time_ns)}.`;
  show(banner.root, outage);
  setText(banner.cause, outage?.cause);
  setText(banner.rest, outage && [outage.step, age].filter(Boolean).join(" "));
}

// Joins the reports and the user's choices to the parts of the page.

import { chosen, narrow, onChoice } from "./address.js";
import { showDetail } from "./detail.js";
import { byId, setText, show } from "./dom.js";
import { clock, count, moment } from "./format.js";
import { showGroups } from "./groups.js";
import { onKey } from "./keys.js";
import { showList } from "./list.js";
import { allowLoading } from "./loader.js";
import { poll } from "./poll.js";
import { dateOutputs, isSick } from "./stream.js";
import { showSummary } from "./summary.js";

const main = document.querySelector("main"), filter = byId("filter");
let report;

function render() {
  if (!report) return;
  const choice = chosen();
  if (filter.value !== choice.filter) filter.value = choice.filter;
  showSummary(report, choice);
  showGroups(report, choice);
  showList(report, choice);
  showDetail(report, choice);
}

function onReport(latest) {
  dateOutputs(latest, report);
  if (!report) {
    show(main, true);
    main.focus(); // so that keys scroll it
  }
  report = latest;
  render();
}

function onContact(contact, cause) {
  document.body.dataset.contact = contact;
  allowLoading(contact === "live");
  const sick = report?.streams.filter(isSick).length, name = report?.cluster ?? report?.node;
  const headline = { live: sick ? `${count(sick)} sick` : "", waiting: "Paused", lost: "No answer" }[contact];
  document.title = [headline, name, "streamd"].filter(Boolean).join(" · ");
  if (report) setText(byId("updated"), `${contact === "live" ? "Live" : "Not updated since"} ${clock(report.time_ns)}`);
  if (contact === "live") setText(byId("outage"), "");
  if (contact === "lost") setText(byId("outage"), report ? `${cause} All that is below is as it was on ${moment(report.time_ns)}.` : cause);
}

filter.addEventListener("input", () => narrow({ filter: filter.value }));
addEventListener("keydown", onKey);
onChoice(render);
poll(onReport, onContact);

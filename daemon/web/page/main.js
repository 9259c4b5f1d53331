// Joins the reports and the user's choices to the parts of the page.

import { chosen, narrow, onChoice } from "./address.js";
import { showDetail } from "./detail.js";
import { byId, show } from "./dom.js";
import { showGroups } from "./groups.js";
import { showHeader } from "./header.js";
import { onKey } from "./keys.js";
import { showList } from "./list.js";
import { allowLoading } from "./loader.js";
import { showNotices } from "./notices.js";
import { poll } from "./poll.js";
import { showSummary } from "./summary.js";
import { showWork } from "./work.js";

const main = document.querySelector("main"), filter = byId("filter");
let report;

function render() {
  if (!report) return;
  const choice = chosen();
  if (filter.value !== choice.filter) filter.value = choice.filter;
  showNotices(report);
  showSummary(report, choice);
  showGroups(report, choice);
  showList(report, choice);
  showWork(report, choice);
  showDetail(report, choice);
}

function onReport(latest) {
  if (!report) {
    show(main, true);
    main.focus(); // so that keys scroll it
  }
  report = latest;
  render();
}

function onContact(contact, outage) {
  document.body.dataset.contact = contact;
  allowLoading(contact === "live");
  showHeader(report, contact, outage);
}

filter.addEventListener("input", () => narrow({ filter: filter.value }));
addEventListener("keydown", onKey);
onChoice(render);
poll(onReport, onContact);

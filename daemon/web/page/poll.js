// Asks for one report at a time while the tab is in view, and says how current the last one is.

import { getReport } from "./api.js";
import { explain, silence } from "./outage.js";

// One stream's report is small, and whoever has just started it is waiting for its first picture.
const intervalMs = report => report?.streams.length === 1 ? 500 : 2000;
// A request that takes longer goes on, since the link may only be slow.
const overdueMs = 5000;

// onContact gets "live", "waiting", or "lost" with an outage.
export function poll(onReport, onContact) {
  let timer, isAsking = false, isLockedOut = false;

  async function ask() {
    if (document.hidden || isAsking) return;
    isAsking = true;
    const overdue = setTimeout(onContact, overdueMs, "lost", silence);
    const report = await getReport().catch(error => {
      isLockedOut = error.status === 401; // each try would open the browser's login box again
      onContact("lost", explain(error));
    });
    clearTimeout(overdue);
    isAsking = false;
    if (!isLockedOut) timer = setTimeout(ask, intervalMs(report));
    if (!report) return;
    onReport(report);
    onContact(document.hidden ? "waiting" : "live");
  }

  document.addEventListener("visibilitychange", () => {
    if (isLockedOut) return;
    clearTimeout(timer);
    onContact("waiting");
    ask();
  });
  ask();
}

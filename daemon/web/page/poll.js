// Asks for one report at a time, and says how current the last one is.

import { getReport } from "./api.js";
import { explain, silence } from "./outage.js";

// A request that takes longer goes on, since the link may only be slow.
const overdueMs = 5000;

function intervalMs(report) {
  if (document.hidden) return 10_000; // only the tab's title is seen
  // One stream's report is small, and whoever has just started it is waiting for its first picture.
  return report?.streams.length === 1 ? 500 : 2000;
}

// onContact gets "live", "waiting", or "lost" with an outage.
export function poll(onReport, onContact) {
  let timer, isAsking = false, isLockedOut = false;

  async function ask() {
    if (isAsking) return;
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
    onContact("live");
  }

  document.addEventListener("visibilitychange", () => {
    if (document.hidden || isLockedOut) return;
    clearTimeout(timer);
    onContact("waiting");
    ask();
  });
  // A browser may put a hidden tab to sleep, and its title must not vouch for the streams then.
  document.addEventListener("freeze", () => isLockedOut || onContact("waiting"));
  ask();
}

// Asks for one report at a time while the tab is in view, and says how current the last one is.

import { getReport, Refusal } from "./api.js";

const intervalMs = 2000;
// A request that takes longer goes on, since the link may only be slow.
const overdueMs = 5000;

// onContact gets "live", "waiting", or "lost" with a sentence.
export function poll(onReport, onContact) {
  let timer, isAsking = false, isLockedOut = false;

  async function ask() {
    if (document.hidden || isAsking) return;
    isAsking = true;
    const overdue = setTimeout(onContact, overdueMs, "lost", "The daemon does not answer.");
    const report = await getReport().catch(error => {
      isLockedOut = error.status === 401; // each try would open the browser's login box again
      onContact("lost", explain(error));
    });
    clearTimeout(overdue);
    isAsking = false;
    if (!isLockedOut) timer = setTimeout(ask, intervalMs);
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

function explain(error) {
  if (error.status === 401) return "The daemon refuses the login. Reload the page to log in again.";
  if (error instanceof Refusal) return `The daemon gives no report: ${error.message}.`;
  if (error instanceof SyntaxError) return "The daemon's answer cannot be read.";
  return "The daemon does not answer.";
}

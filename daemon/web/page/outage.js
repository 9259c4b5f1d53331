// Why there is no report, and what to do about it.

import { ForeignAnswer, Refusal } from "./api.js";

const checkDaemon = "Check that streamd is running. This page keeps trying.";

export const silence = { title: "No answer", cause: "The daemon does not answer.", step: checkDaemon };

export function explain(error) {
  const { status, message } = error, isForeign = error instanceof ForeignAnswer;
  if (status === 401) return { title: "Logged out", cause: "The login is refused.", step: "Reload to log in again." };
  if (error instanceof Refusal) return { title: "Refused", cause: `The daemon gives no report: ${message}.` };
  if (isForeign && status >= 500) return { ...silence, cause: `The proxy cannot reach the daemon (${message}).` };
  if (isForeign && (status < 400 || status === 403)) { // a redirect has the status 0
    const cause = "A proxy answers in place of the daemon, perhaps with its login page.";
    return { title: "Logged out", cause, step: "Reload to log in again." };
  }
  if (isForeign) {
    const step = "Check that it forwards every path below this page's.";
    return { ...silence, cause: `A proxy answers in place of the daemon (${message}).`, step };
  }
  return error instanceof SyntaxError ? { ...silence, cause: "The daemon's answer cannot be read." } : silence;
}

// Requests to the daemon.

// Refusal is the daemon's own error.
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// ForeignAnswer is one that did not come from the daemon, such as a proxy's error or its login page.
export class ForeignAnswer extends Error {
  constructor(status) {
    super(`HTTP status ${status}`);
    this.status = status;
  }
}

async function get(path, type, patience) {
  const url = new URL(path, location.href);
  url.username = url.password = ""; // fetch rejects them, and the browser remembers the login
  // The daemon redirects none of these, and a login page on another host would look like no answer.
  const response = await fetch(url, { redirect: "manual", signal: AbortSignal.timeout(patience) });
  if (response.ok && response.headers.get("Content-Type")?.startsWith(type)) return response;
  const body = await response.json().catch(() => null);
  throw typeof body?.error === "string" ? new Refusal(response.status, body.error) : new ForeignAnswer(response.status);
}

export async function getReport() {
  const response = await get("api/v1/streams", "application/json", 30_000), report = await response.json();
  if (!report?.time_ns) throw new ForeignAnswer(response.status);
  return { ...report, nodes: report.nodes ?? [], streams: report.streams ?? [] };
}

// The time is when the picture's result was published, if its node says.
export async function getSnapshot(stream, choices) {
  const query = new URLSearchParams(choices);
  const response = await get(`api/v1/streams/${encodeURIComponent(stream)}/snapshot.jpg?${query}`, "image/", 10_000);
  return { jpeg: await response.blob(), time: Number(response.headers.get("Streamd-Time-Ns")) || undefined };
}

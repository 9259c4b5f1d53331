// Requests to the daemon.

// Refusal is an answer that is no success.
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function get(path, patience) {
  const url = new URL(path, location.href);
  url.username = url.password = ""; // fetch rejects them, and the browser remembers the login
  const response = await fetch(url, { signal: AbortSignal.timeout(patience) });
  if (response.ok) return response;
  const body = await response.json().catch(() => null); // a proxy's error is no JSON
  throw new Refusal(response.status, String(body?.error ?? `HTTP status ${response.status}`));
}

export async function getReport() {
  const report = await (await get("api/v1/streams", 30_000)).json();
  return { ...report, nodes: report.nodes ?? [], streams: report.streams ?? [] };
}

export async function getSnapshot(stream, output, width) {
  const query = new URLSearchParams({ output, width });
  return (await get(`api/v1/streams/${encodeURIComponent(stream)}/snapshot.jpg?${query}`, 10_000)).blob();
}

// What the user has chosen to see lives in the address, so that it can be linked to:
// ?filter=…&group=…&node=…#stream=NAME

export function chosen() {
  const query = new URLSearchParams(location.search), fragment = new URLSearchParams(location.hash.slice(1));
  const [filter, group, node] = ["filter", "group", "node"].map(key => query.get(key) ?? "");
  return { filter, group, node, stream: fragment.get("stream") ?? "" };
}

export const linkTo = stream => `#${new URLSearchParams({ stream })}`;

export const onChoice = listener => addEventListener("popstate", listener);

const announce = () => dispatchEvent(new PopStateEvent("popstate"));

// Narrowing the list leaves no step for the Back button, which is for streams.
export function narrow(changes) {
  const url = new URL(document.URL);
  for (const [key, value] of Object.entries(changes)) {
    if (value) url.searchParams.set(key, value);
    else url.searchParams.delete(key);
  }
  history.replaceState(null, "", url);
  announce();
}

// With no name, it closes the detail.
export function openStream(name) {
  if (name === chosen().stream) return;
  const url = new URL(document.URL);
  url.hash = name ? linkTo(name) : "";
  history.pushState(null, "", url);
  announce();
}

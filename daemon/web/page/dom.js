// Changes to the document. Each leaves alone what is right, so that focus, selection and scroll survive a refresh.

export const byId = id => document.getElementById(id);

export function partsOf(root) {
  const parts = { root };
  for (const element of root.querySelectorAll("[data-part]")) parts[element.dataset.part] = element;
  return parts;
}

export const fromTemplate = id => partsOf(document.importNode(byId(id).content.firstElementChild, true));

// Only the characters that differ are replaced: a cause can be selected while the seconds in it count up.
export function setText(element, text = "") {
  const node = element.firstChild, old = node?.data ?? "";
  if (old === text) return;
  if (!node || !text) {
    element.textContent = text;
    return;
  }
  const shorter = Math.min(old.length, text.length);
  let head = 0, tail = 0;
  while (head < shorter && old[head] === text[head]) head++;
  while (head + tail < shorter && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  node.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

export function setAttribute(element, name, value) {
  if (element.getAttribute(name) !== String(value)) element.setAttribute(name, value);
}

export const show = (element, isShown) => element.toggleAttribute("hidden", !isShown);

export function setChildren(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.children]) if (!wanted.has(child)) child.remove();
  let next = parent.firstElementChild;
  for (const child of children) {
    if (child === next) next = next.nextElementSibling;
    else parent.insertBefore(child, next);
  }
}

// An element that moves loses the focus and the selection.
export function keepingPlace(rearrange) {
  const focused = document.activeElement, selection = getSelection();
  const ends = () => [selection.anchorNode, selection.anchorOffset, selection.focusNode, selection.focusOffset];
  const before = selection.isCollapsed ? [] : ends();
  rearrange();
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  const hasChanged = before.length > 0 && ends().some((end, i) => end !== before[i]);
  if (hasChanged && before[0]?.isConnected && before[2].isConnected) selection.setBaseAndExtent(...before);
}

// Views keeps one view for each item of a list, for as long as the item's key is there.
// A view has a root element, an update method, and perhaps a dispose method.
export class Views {
  #views = new Map();

  constructor(create, keyOf = (_, index) => index) {
    Object.assign(this, { create, keyOf });
  }

  get(key) {
    return this.#views.get(key);
  }

  // update returns the root of each item's view.
  update(items, ...context) {
    const before = this.#views;
    this.#views = new Map();
    const roots = items.map((item, index) => {
      const key = this.keyOf(item, index), view = before.get(key) ?? this.create(item);
      before.delete(key);
      this.#views.set(key, view);
      view.update(item, ...context);
      return view.root;
    });
    for (const gone of before.values()) gone.dispose?.();
    return roots;
  }
}

// listIn returns the function that fills a parent with views of its items.
export function listIn(parent, create, keyOf) {
  const views = new Views(create, keyOf);
  return (items, ...context) => setChildren(parent, views.update(items, ...context));
}

export const linesIn = parent => listIn(parent, () => {
  const root = document.createElement("li");
  return { root, update: line => setText(root, line) };
});

// Each item is {cells, isBad}, and its first cell names it.
export const rowsIn = body => listIn(body, ({ cells }) => {
  const root = document.createElement("tr"), elements = cells.map(() => root.insertCell());
  const update = row => {
    row.cells.forEach((text, i) => setText(elements[i], text));
    root.classList.toggle("bad", row.isBad);
  };
  return { root, update };
}, ({ cells }) => cells[0]);

// The function takes an object of texts by their terms, and leaves out the empty ones.
export function factsIn(list) {
  const fill = listIn(list, ([name]) => {
    const { root, term, value } = fromTemplate("fact");
    setText(term, name);
    return { root, update: ([, text]) => setText(value, text) };
  }, ([name]) => name);
  return facts => fill(Object.entries(facts).filter(([, text]) => text));
}

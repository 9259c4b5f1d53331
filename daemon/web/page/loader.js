// Decides which picture is fetched next. The daemon draws one at a time, with CPU that its streams could use.

// Two, so that a node that does not answer cannot hold up the pictures of the others.
const mostAtOnce = 2;
// Pictures that are missing come quickly, and replacements at leisure.
const gapMs = { first: 40, again: 125 };

const pictures = new WeakMap(), inView = new Set();
let underWay = 0, lastStart = -Infinity, timer, isAllowed = false;

const observer = new IntersectionObserver(entries => {
  for (const { target, isIntersecting } of entries) {
    if (isIntersecting && pictures.has(target)) inView.add(pictures.get(target));
    else inView.delete(pictures.get(target));
  }
  loadNext();
});

// A picture has a root element, load(), and dueAt(): a time by performance.now(), 0 if it is missing, or Infinity.
export function watch(picture) {
  pictures.set(picture.root, picture);
  observer.observe(picture.root);
}

export function forget(picture) {
  observer.unobserve(picture.root);
  pictures.delete(picture.root);
  inView.delete(picture);
}

// It is called with each report, which is what makes a picture worth replacing.
export function allowLoading(allowed) {
  isAllowed = allowed;
  loadNext();
}

function loadNext() {
  clearTimeout(timer);
  if (!isAllowed || document.hidden || underWay >= mostAtOnce) return;
  // On a phone, the detail covers the list.
  const isUncovered = picture => getComputedStyle(picture.root).visibility === "visible";
  const uncovered = [...inView].filter(picture => picture.dueAt() < Infinity && isUncovered(picture));
  if (uncovered.length === 0) return;
  const next = uncovered.reduce((first, picture) => picture.dueAt() < first.dueAt() ? picture : first);
  const gap = next.dueAt() === 0 ? gapMs.first : gapMs.again;
  const now = performance.now(), wait = Math.max(next.dueAt(), lastStart + gap) - now;
  if (wait > 0) {
    timer = setTimeout(loadNext, Math.ceil(wait));
    return;
  }
  underWay++;
  lastStart = now;
  next.load().finally(() => {
    underWay--;
    loadNext();
  });
  loadNext();
}

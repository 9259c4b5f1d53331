// What is wrong, and the next step that the daemon gives for it.

import { fromTemplate, setText, show } from "./dom.js";
import { ago, duration } from "./format.js";

// adviceAfter returns the function that shows a diagnosis after an element.
export function adviceAfter(element) {
  const { root, step, row } = fromTemplate("advice");
  element.after(root);
  return diagnosis => {
    show(root, diagnosis);
    setText(step, diagnosis?.next_step);
    setText(row, diagnosis?.title);
  };
}

export function sickFor({ health, since_ns: changed, sick_since_ns: since }, now) {
  if (health === "stopped") return `stopped ${ago(changed, now)}`;
  return since && `sick for ${duration(now - since)}`;
}

// problemsOf lists the stream's own problem, and then each other kind that its outputs and expectations have.
export function problemsOf(stream) {
  const breaches = (stream.expectations ?? []).map(({ breach, diagnosis }) => ({ problem: breach, diagnosis }));
  const all = [stream, ...stream.outputs ?? [], ...breaches].filter(({ problem }) => problem);
  return all.filter((each, i) => i === all.findIndex(first => first.diagnosis?.code === each.diagnosis?.code));
}

export function createProblem() {
  const { root, title, since, text } = fromTemplate("problem"), showAdvice = adviceAfter(text);
  function update(item, now) {
    setText(title, item.diagnosis?.title);
    setText(since, sickFor(item, now));
    setText(text, item.problem);
    showAdvice(item.diagnosis);
  }
  return { root, update };
}

// The frame of a model's or a dataset's card: a name, a badge, any problem, large figures and small facts.

import { factsIn, fromTemplate, listIn, setAttribute, setText } from "./dom.js";
import { ago, count, joined } from "./format.js";
import { createProblem } from "./problem.js";

export const keyOf = ({ kind, name, node }) => JSON.stringify([kind, name, node]);
export const percent = share => `${count(100 * share)}%`;

// The problem may be that very error.
export function lastErrorOf({ last_error: error, problem }, now) {
  return error && !problem?.includes(error.message) && joined(error.message, ago(error.time_ns, now));
}

// createWorkCard takes the template of what only one kind of card has.
export function createWorkCard(template) {
  const parts = fromTemplate("work"), own = fromTemplate(template);
  const fillProblems = listIn(parts.problems, createProblem);
  const fillFigures = factsIn(parts.figures), fillFacts = factsIn(parts.facts);
  parts.root.append(own.root);
  function fill(item, now, { tone, state, about, figures, facts }) {
    setAttribute(parts.root, "data-key", keyOf(item));
    setText(parts.name, item.name);
    setText(parts.state, item.diagnosis?.title ?? state);
    setAttribute(parts.state, "data-tone", item.problem ? "bad" : tone);
    setText(parts.about, about);
    fillProblems(item.problem ? [item] : [], now);
    fillFigures(figures);
    fillFacts(facts);
  }
  return { root: parts.root, own, fill };
}

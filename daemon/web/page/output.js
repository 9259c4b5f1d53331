// The two parts of the detail that each output has: its picture with its zones, and its facts.

import { factsIn, fromTemplate, linesIn, rowsIn, setText, show } from "./dom.js";
import { ago, count, delay, fps, joined } from "./format.js";
import { Picture } from "./picture.js";
import { dropWords } from "./words.js";
import { zonesAfter } from "./zones.js";

const pictureIntervalMs = 500;

const nameOf = ({ name }) => name.replace(/^batches\./, "batch ");

export function createView() {
  const { root, figure, caption } = fromTemplate("view");
  const picture = new Picture({ trim: false }), showZones = zonesAfter(figure);
  figure.prepend(picture.root);
  function update(output, stream, now) {
    setText(caption, output.name && joined(nameOf(output), fps(output.fps)));
    picture.update(stream, output, now, pictureIntervalMs);
    showZones(output, now);
  }
  return { root, update, dispose: () => picture.dispose() };
}

export function createOutput() {
  const { root, name, facts, plan, table, drops } = fromTemplate("output");
  const fillFacts = factsIn(facts), fillPlan = linesIn(plan), fillDrops = rowsIn(drops);
  function update(output, now) {
    const dropped = Object.entries(output.dropped ?? {}).filter(([, frames]) => frames > 0);
    const pastError = !output.problem?.includes(output.model_error) && output.model_error;
    setText(name, `Output ${nameOf(output)}`);
    fillFacts({
      "Subject": output.subject,
      "Problem": output.problem,
      "Rate": fps(output.fps),
      "Last frame": output.last_frame_ns ? joined(ago(output.last_frame_ns, now), output.stale && "stale") : "None yet",
      "Delay": output.fps > 0 && delay(output.age_ms),
      "Published": count(output.published),
      "Model error": pastError && joined(pastError, ago(output.model_error_ns, now)),
      "Bad replies": output.bad_replies && count(output.bad_replies),
      "Plan": !output.plan && "Known once a frame has come",
    });
    fillPlan(output.plan ?? []);
    show(table, dropped.length > 0);
    fillDrops(dropped.map(([reason, frames]) => ({ cells: [...dropWords(reason), count(frames)], isBad: false })));
  }
  return { root, update };
}

// Rates over the last minutes, with the newest at the right edge.

import { fromTemplate, setAttribute, setText } from "./dom.js";
import { duration, fps, joined } from "./format.js";

// A young stream fills only a part of the width, so that graphs can be compared.
const leastSpanMs = 180_000;
const height = 100;
const fields = { published: "fps", dropped: "dropped_fps" };

function roundUp(rate) {
  const unit = 10 ** Math.floor(Math.log10(rate));
  return unit * [1, 1.5, 2, 3, 4, 6, 8, 10].find(factor => unit * factor >= rate);
}

export class Graph {
  #parts = fromTemplate("graph");
  root = this.#parts.root;

  // Each series is "published" or "dropped".
  constructor(...series) {
    this.series = series;
  }

  // update returns the rate at the top edge, and the time from edge to edge.
  update(history, limit = 0) {
    const rates = this.series.map(series => history[fields[series]] ?? []);
    const stepMs = history.step_ms || leastSpanMs, steps = Math.max(rates[0].length, Math.ceil(leastSpanMs / stepMs));
    const top = roundUp(1.1 * Math.max(limit, ...rates.flat()) || 1);
    const y = rate => (height * (1 - rate / top)).toFixed(1);
    this.series.forEach((series, i) => {
      const stairs = rates[i].map(rate => `V${y(rate)}h1`).join("");
      const outline = `M${steps - rates[i].length} ${height}${stairs}V${height}`;
      setAttribute(this.#parts[series], "d", rates[i].some(Boolean) ? outline : "");
    });
    setAttribute(this.#parts.limit, "d", limit ? `M0 ${y(limit)}H${steps}` : "");
    setAttribute(this.root, "viewBox", `0 0 ${steps} ${height}`);
    const peaks = this.series.map((series, i) => `${series}: at most ${fps(Math.max(0, ...rates[i]))}`);
    setAttribute(this.root, "aria-label", joined(...peaks));
    return { top, span: steps * stepMs * 1e6 };
  }
}

// chartIn adds a graph with axes to a figure, and returns the function that updates it.
export function chartIn(figure, series) {
  const graph = new Graph(series), axes = fromTemplate("chart"), current = figure.querySelector("b");
  axes.above.after(graph.root);
  figure.append(axes.root);
  return (history, rate, minFPS) => {
    const { top, span } = graph.update(history, minFPS);
    setText(current, fps(rate));
    setText(axes.top, fps(top));
    setText(axes.span, `${duration(span)} earlier`);
    setText(axes.legend, minFPS ? `dashed: ${fps(minFPS)} expected` : "");
  };
}

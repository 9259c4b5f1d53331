// One model, as all the streams that share it see it.

import { linkTo } from "./address.js";
import { listIn, setText } from "./dom.js";
import { amount, count, counted, delay, joined } from "./format.js";
import { createWorkCard, lastErrorOf, percent } from "./work_card.js";

const fewStreams = 12;
const errorWords = { no_worker: "found no worker", timeout: "got no answer in time", bad_reply: "failed" };
const providers = { cpu: "CPU", cuda: "CUDA", tensorrt: "TensorRT", openvino: "OpenVINO" };

// A daemon hears of a plain member of the queue group only by an answer, which does not say whose it is.
function workersOf({ workers, plain, diagnosis }) {
  const busy = workers.filter(worker => worker.busy).length;
  const states = workers.length > 0 && `${count(workers.length - busy)} ready, ${count(busy)} busy`;
  const uncounted = "Plain members of the queue group answer, and those cannot be counted";
  if (plain) return [`${count(workers.length + 1)} or more`, joined(states, uncounted)];
  if (states) return [count(workers.length), states];
  if (diagnosis?.code === "model_no_worker") return ["0", ""];
  return ["Unknown", "None asks for work, and no request has been answered by the queue group"];
}

function errorsOf({ errors, requests }) {
  const kinds = Object.entries(errors).filter(([, number]) => number > 0);
  const all = kinds.map(([reason, number]) => `${count(number)} ${errorWords[reason] ?? "failed"}`).join(", ");
  return `${count(requests)}, ${all ? `of which ${all}` : "with no error"}`;
}

const shortDelay = ms => delay(Math.round(ms * 10) / 10);

function createLink(name) {
  const root = document.createElement("a");
  root.href = linkTo(name);
  root.textContent = name;
  return { root, update() {} };
}

export function createModel(first) {
  const { root, own, fill } = createWorkCard("model"), fillStreams = listIn(own.streams, createLink, name => name);
  own.root.open = first.streams.length <= fewStreams;
  function update(model, report) {
    const [workers, aboutWorkers] = workersOf(model), isAnswering = model.rate > 0;
    const where = model.kind === "onnx" ? joined("In the daemon", providers[model.provider]) : "Over NATS";
    fill(model, report.time_ns, {
      tone: isAnswering ? "good" : "idle",
      state: isAnswering ? "Answering" : "Idle",
      about: joined(where, report.cluster && model.nodes.join(", ")),
      figures: {
        "Workers": workers,
        "Answers": `${amount(model.rate)}/s`,
        "Frames wait": isAnswering && shortDelay(model.wait_ms),
        "An answer takes": isAnswering && shortDelay(model.took_ms),
        "Time at its limit": isAnswering && percent(model.saturation),
      },
      facts: {
        "Now": aboutWorkers,
        "Requests": errorsOf(model),
        "Last error": workers !== "0" && lastErrorOf(model, report.time_ns),
      },
    });
    setText(own.summary, `Used by ${counted(model.streams.length, "stream")}`);
    fillStreams(model.streams);
  }
  return { root, update };
}

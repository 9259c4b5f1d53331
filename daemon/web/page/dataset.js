// One dataset of one node, with its trainers and the videos that it leaves out.

import { factsIn, fromTemplate, linesIn, listIn, setAttribute, setText, show } from "./dom.js";
import { ago, amount, count, counted, joined } from "./format.js";
import { createWorkCard, lastErrorOf, percent } from "./work_card.js";

const maxTrainers = 32;

const keyOfTrainer = ({ rank, world_size: size, host, pid }) => JSON.stringify([rank, size, host, pid]);

function bytes(number) {
  const [size, unit] = [[2 ** 30, "GiB"], [2 ** 20, "MiB"]].find(([size]) => number >= size) ?? [2 ** 10, "KiB"];
  return `${amount(number / size)}\u00a0${unit}`;
}

function showProgress(bar, done, all) {
  show(bar, all > 0);
  setAttribute(bar, "value", all && done / all);
}

function createTrainer() {
  const { root, name, where, progress, facts } = fromTemplate("trainer"), fillFacts = factsIn(facts);
  function update(trainer, now) {
    setText(name, `Rank ${trainer.rank} of ${count(trainer.world_size)}`);
    setText(where, joined(trainer.host, trainer.pid && `process ${trainer.pid}`));
    showProgress(progress, trainer.batch, trainer.batches);
    root.classList.toggle("bad", Boolean(trainer.starved));
    fillFacts({
      "Epoch": String(trainer.epoch),
      "Batch": trainer.batches ? `${count(trainer.batch)} of ${count(trainer.batches)}` : "Its own choice",
      "Samples": `${amount(trainer.rate)}/s`,
      "Waits": `${trainer.measured || trainer.waiting < 0.005 ? "" : "up to "}${percent(trainer.waiting)}`,
      "Last asked": ago(trainer.asked_ns, now),
    });
  }
  return { root, update };
}

function cacheOf({ hits, misses, used_bytes: used, limit_bytes: limit }) {
  const share = hits + misses && `it had ${percent(hits / (hits + misses))} of the frames`;
  return joined(`${bytes(used)} of ${bytes(limit)}`, share);
}

function remoteOf({ read_bytes: read, requests, retries }) {
  return joined(bytes(read), counted(requests, "request"), retries && `${count(retries)} repeated`);
}

function factsOf(dataset, now) {
  const { remote, short_videos: short, skipped_samples: skipped, failed_batches: failed } = dataset;
  return {
    "Served": joined(counted(dataset.samples, "sample"), skipped && `${count(skipped)} in place of unreadable ones`),
    "Batches": joined(count(dataset.batches), failed && `${count(failed)} failed`),
    "Last error": lastErrorOf(dataset, now),
    "Too short": short && `${counted(short, "video")}, for a sample`,
    "Made ahead": `${bytes(dataset.prefetch_bytes)} of ${bytes(dataset.prefetch_limit_bytes)}`,
    "Frame cache": dataset.frame_cache && cacheOf(dataset.frame_cache),
    "From servers": remote && remoteOf(remote),
  };
}

function figuresOf(dataset) {
  return {
    "Videos": count(dataset.videos),
    "Samples in an epoch": count(dataset.epoch_samples),
    "Trainers": count(dataset.trainers.length),
    "Samples": `${amount(dataset.rate)}/s`,
  };
}

function unlistedOf({ skipped = [], skipped_videos: all }) {
  if (skipped.length === 0) return "Their names are only for the users who may see pictures.";
  return all > skipped.length ? `These are the first ${count(skipped.length)}. In Python, the dataset can list all.` : "";
}

export function createDataset() {
  const { root, own, fill } = createWorkCard("dataset"), fillSkipped = linesIn(own.videos);
  const fillTrainers = listIn(own.trainers, createTrainer, keyOfTrainer);
  function update(dataset, report) {
    const now = report.time_ns, isIndexing = dataset.state === "indexing", isIndexed = dataset.videos > 0;
    const indexed = dataset.files ? `${count(dataset.indexed)} of ${counted(dataset.files, "file")}` : "None yet";
    fill(dataset, now, {
      tone: isIndexing ? "idle" : "good",
      state: isIndexing ? "Indexing" : "Ready",
      about: report.cluster ? dataset.node : "",
      figures: isIndexed ? figuresOf(dataset) : { "Indexed": isIndexing && indexed },
      facts: isIndexed ? factsOf(dataset, now) : {},
    });
    showProgress(own.progress, dataset.indexed, isIndexing ? dataset.files : 0);

    show(own.skipped, dataset.skipped_videos > 0);
    setText(own.summary, `${counted(dataset.skipped_videos, "video")} left out, as unreadable`);
    fillSkipped((dataset.skipped ?? []).map(({ path, cause }) => `${path}: ${cause}`));
    setText(own.unlisted, unlistedOf(dataset));

    const starvedFirst = dataset.trainers.toSorted((a, b) => Boolean(b.starved) - Boolean(a.starved));
    const more = starvedFirst.length - maxTrainers;
    fillTrainers(more > 0 ? starvedFirst.slice(0, maxTrainers) : dataset.trainers, now);
    setText(own.more, more > 0 ? `The API lists ${counted(more, "more trainer")}.` : "");
  }
  return { root, update };
}

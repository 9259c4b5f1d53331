// Numbers and times as words. Every time is in nanoseconds, by the daemon's clock.

const second = 1e9;

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const dateAndTime = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "long" });

export const count = number => whole.format(number);
// A rate of 1 is measured as 0.99 or 1.01 by turns, and both should read the same.
export const amount = number => (number > 0.95 && number < 1 || number >= 10 ? whole : rough).format(number);
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const fps = rate => `${amount(rate)}\u00a0fps`;
export const moment = time => dateAndTime.format(time / 1e6);
export const joined = (...texts) => texts.filter(Boolean).join(" · ");

// Another node's clock may be ahead, so a span can be negative.
export function duration(span) {
  const seconds = Math.max(span / second, 0);
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  return `${Math.floor(seconds / size)}\u00a0${unit}`;
}

// A delay is short, so its fractions of a second count.
export function delay(ms) {
  if (ms < 2000) return `${amount(ms)}\u00a0ms`;
  return ms < 10_000 ? `${amount(ms / 1000)}\u00a0s` : duration(ms * 1e6);
}

export const ago = (time, now) => `${duration(now - time)} ago`;

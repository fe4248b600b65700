// Numbers and names as people read them.

export const number = (value, decimals = 0) =>
  value.toLocaleString("en", { maximumFractionDigits: decimals });

export const several = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

export const perM2 = (density) =>
  (density < 0.1 ? density.toLocaleString("en", { maximumSignificantDigits: 2 }) : number(density, density < 1 ? 2 : 1));

/** A line that was never watched has no figures. */
export const crossed = (totals) => (totals.in == null ? "not watched" : `${number(totals.in)} in, ${number(totals.out)} out`);

export const percent = (share) => `${(100 * share).toFixed(3)}%`;

export const stem = (name) => name.split("/").at(-1).replace(/\.[^.]*$/, "");

/** "1200-1500", as the server gives a guess, is "1,200 to 1,500". */
export const guessText = (guess) => guess.split("-").map((end) => number(Number(end), 2)).join(" to ");

export function runningTime(seconds) {
  const [hours, minutes, rest] = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map(Math.floor);
  const two = (value) => `${value}`.padStart(2, "0");
  return hours ? `${hours}:${two(minutes)}:${two(rest)}` : `${minutes}:${two(rest)}`;
}

export function bytes(size) {
  const power = Math.min(3, Math.max(1, Math.floor(Math.log10(size || 1) / 3)));
  return `${number(Math.max(size / 1000 ** power, 0.1), 1)} ${" kMG"[power]}B`;
}

export const when = (clock) =>
  new Date(clock).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

// @ts-check

/**
 * These are the types of charts.go.
 * @typedef {{name: string, process: number, driver: boolean, times: number[], bytes: number[]}} Track
 * @typedef {{at: number, text: string, outOfMemory: boolean}} Marker
 * @typedef {{label: string, text: string, note: string}} Line
 * @typedef {{process: number, line: number, role: string, whole: number, folded: number, atPeak: number, values: number[]}} Site
 * @typedef {{title: string, unit: string}} Weight
 * @typedef {{label: string, role: string, text?: string, path?: string}} Frame
 * @typedef {{from: number, to: number, peakAt: number, mark: string, cache: string, processes: string[], tracks: Track[],
 *   markers: Marker[], lines: Line[], sites: Site[], weights: Weight[], frames: Frame[], nodes: number[],
 *   times: number[], ends: number[], changes: number[]}} ChartData
 */

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 */
function part(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${id}`);
  return found;
}

/**
 * Names come from traced programs, so they only ever become text.
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {string} className
 * @param {(string | Node)[]} children
 */
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** @param {number} bytes */
function size(bytes) {
  let unit = 0;
  for (; bytes >= 1023.95 && unit < 6; unit++) bytes /= 1024;
  // A tie goes to the even digit, as it does in the text beside the charts.
  if (bytes % 1 === 0.25) bytes -= 0.05;
  return unit === 0 ? `${Math.round(bytes)} B` : `${bytes.toFixed(1)} ${" KMGTPE"[unit]}iB`;
}

/** @type {ChartData} */
const data = JSON.parse(part("data", HTMLScriptElement).text);

/**
 * Returns the index of the last of some rising times that is at or before a time, or -1.
 * @param {number[]} times
 * @param {number} time
 */
function indexAt(times, time) {
  let low = 0, high = times.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (times[middle] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/**
 * Writes a time with the digits that tell times a step apart.
 * @param {number} seconds
 * @param {number} step
 * @returns {string}
 */
function clock(seconds, step) {
  if (seconds < 0) return "-" + clock(-seconds, step);
  const digits = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const rounded = Number(seconds.toFixed(digits));
  const hours = Math.floor(rounded / 3600), minutes = Math.floor(rounded / 60) % 60;
  const rest = step >= 60 && rounded > 0 ? "" : `${(rounded % 60).toFixed(digits)}s`;
  return (hours > 0 ? `${hours}h` : "") + (rounded >= 60 ? `${minutes}m` : "") + rest;
}

/**
 * Returns the frames of a stack, innermost first, as indexes.
 * @param {number} node
 */
function framesOf(node) {
  const frames = [];
  for (; node !== 0; node = data.nodes[2 * node]) frames.push(data.nodes[2 * node + 1]);
  return frames;
}

/** @param {string} color */
function swatch(color) {
  const made = element("span", "swatch");
  made.style.background = `var(${color})`;
  return made;
}

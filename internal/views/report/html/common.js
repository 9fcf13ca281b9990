// @ts-check

/**
 * @typedef {{name: string, mark: string, role: string, driver: boolean, times: number[], bytes: number[]}} Line
 * @typedef {{at: number, text: string, failure: boolean}} Marker
 * @typedef {{name: string, title: string, unit: string}} Weight
 * @typedef {{label: string, role: string}} Frame
 * @typedef {{frames: number[], values: number[]}} Sample
 * @typedef {{from: number, to: number, lines: Line[], markers: Marker[], mark: string,
 *   weights: Weight[], frames: Frame[], samples: Sample[]}} ChartData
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
  return unit === 0 ? `${Math.round(bytes)} B` : `${bytes.toFixed(1)} ${" KMGTPE"[unit]}iB`;
}

/** @type {ChartData} */
const data = JSON.parse(part("data", HTMLScriptElement).text);

function revealTarget() {
  const target = document.getElementById(location.hash.slice(1));
  for (let node = target; node; node = node.parentElement) {
    if (node instanceof HTMLDetailsElement) node.open = true;
  }
  target?.scrollIntoView({ block: "center" });
}
addEventListener("hashchange", revealTarget);
addEventListener("load", revealTarget);

// @ts-check

/** @typedef {Frame & {value: number, parent: FlameNode | null, children: Map<number, FlameNode>}} FlameNode */

const ROW_PIXELS = 22;
const NARROWEST_SHARE = 0.002;

/** @param {number} weight */
function flameTree(weight) {
  /** @type {FlameNode} */
  const root = { label: "all", role: "process", value: 0, parent: null, children: new Map() };
  for (const { frames, values } of data.samples.filter((sample) => sample.values[weight] > 0)) {
    let node = root;
    root.value += values[weight];
    for (const frame of frames) {
      const child = node.children.get(frame) ?? { ...data.frames[frame], value: 0, parent: node, children: new Map() };
      node.children.set(frame, child);
      child.value += values[weight];
      node = child;
    }
  }
  return root;
}

class Flame {
  frames = part("frames", HTMLElement);
  note = part("frame-note", HTMLElement);
  search = part("search", HTMLInputElement);
  select = part("weight", HTMLSelectElement);
  root = flameTree(0);
  focus = this.root;
  rows = 0;

  constructor() {
    part("flame", HTMLElement).hidden = false;
    const offered = data.weights.filter((_, i) => data.samples.some((sample) => sample.values[i] > 0));
    const preferred = ["inuse_space", "alloc_space"].map((name) => offered.find((weight) => weight.name === name)).find(Boolean);
    this.select.append(...offered.map((weight) => new Option(weight.title, String(data.weights.indexOf(weight)), false, weight === preferred)));
    this.select.onchange = () => this.reweigh();
    this.search.oninput = this.frames.onpointerleave = () => this.draw();
    this.reweigh();
  }

  reweigh() {
    this.focus = this.root = flameTree(Number(this.select.value));
    this.draw();
  }

  /** @param {number} value */
  amount(value) {
    const text = data.weights[Number(this.select.value)].unit === "bytes" ? size(value) : value.toLocaleString("en");
    return `${data.mark}${text} (${(100 * value / this.root.value).toFixed(1)}%)`;
  }

  /** @param {FlameNode} node */
  matches(node) { return this.search.value !== "" && node.label.toLowerCase().includes(this.search.value.toLowerCase()); }

  /** @param {FlameNode} node @returns {number} */
  matched(node) {
    return this.matches(node) ? node.value : [...node.children.values()].reduce((sum, child) => sum + this.matched(child), 0);
  }

  draw() {
    this.frames.replaceChildren();
    this.rows = 0;
    const above = [];
    for (let node = this.focus.parent; node; node = node.parent) above.unshift(node);
    above.forEach((node, row) => this.box(node, row, 0, 1).classList.add("above"));
    this.drawTree(this.focus, above.length, 0);
    this.frames.style.height = `${this.rows * ROW_PIXELS}px`;
    this.note.textContent = this.search.value === "" ? "" : `Matching: ${this.amount(this.matched(this.root))}`;
  }

  /** @param {FlameNode} node @param {number} row @param {number} left */
  drawTree(node, row, left) {
    const share = node.value / this.focus.value;
    if (share < NARROWEST_SHARE) return;
    this.box(node, row, left, share);
    for (const child of [...node.children.values()].sort((a, b) => b.value - a.value)) {
      this.drawTree(child, row + 1, left);
      left += child.value / this.focus.value;
    }
  }

  /** @param {FlameNode} node @param {number} row @param {number} left @param {number} share */
  box(node, row, left, share) {
    const box = element("button", this.matches(node) ? "match" : node.role, node.label);
    box.title = `${node.label}: ${this.amount(node.value)}`;
    if (node.role === "process" || node.role === "call") box.textContent = box.title;
    Object.assign(box.style, { top: `${row * ROW_PIXELS}px`, left: `${100 * left}%`, width: `${100 * share}%` });
    box.onclick = () => { this.focus = node; this.draw(); };
    box.onpointerenter = box.onfocus = () => { this.note.textContent = box.title; };
    this.frames.append(box);
    this.rows = Math.max(this.rows, row + 1);
    return box;
  }
}

if (data.samples.length > 0) new Flame();

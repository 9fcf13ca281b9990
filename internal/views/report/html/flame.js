// @ts-check

/** @typedef {Frame & {value: number, parent: FlameNode | null, children: Map<number, FlameNode>}} FlameNode */

const ROW_PIXELS = 22;
const NARROWEST_SHARE = 0.002;

/** @returns {FlameNode} */
function flameRoot() { return { label: "all", role: "process", value: 0, parent: null, children: new Map() }; }

/** Flame draws the callers of what is held at the chosen moment, or by some weight of the whole trace. */
class Flame {
  frames = part("frames", HTMLElement);
  note = part("frame-note", HTMLElement);
  search = part("search", HTMLInputElement);
  select = part("weight", HTMLSelectElement);
  libraries = part("libraries", HTMLInputElement);
  root = flameRoot();
  focus = this.root;
  rows = 0;

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    part("flame", HTMLElement).hidden = data.sites.length === 0;
    this.select.append(new Option("Held at the chosen moment", "-1"),
      ...data.weights.flatMap((weight, i) =>
        data.sites.some((site) => site.values[i] > 0) ? [new Option(weight.title, String(i))] : []));
    this.select.onchange = this.libraries.onchange = () => this.reweigh();
    this.search.oninput = this.frames.onpointerleave = () => this.draw();
  }

  /** @param {Site} site @param {number} index */
  weigh(site, index) {
    const weight = Number(this.select.value);
    if (weight >= 0) return this.page.holdings.covers(site) ? site.values[weight] : 0;
    return site.role === "reserves" ? 0 : this.page.sites[index];
  }

  reweigh() {
    this.select.options[0].text = this.page.base ? "Gained between the two moments" : "Held at the chosen moment";
    this.focus = this.root = flameRoot();
    data.sites.forEach((site, index) => {
      const value = this.weigh(site, index);
      if (value <= 0) return;
      let node = this.root;
      node.value += value;
      for (const frame of framesOf(this.libraries.checked ? site.whole : site.folded).reverse()) {
        const child = node.children.get(frame) ?? { ...data.frames[frame], value: 0, parent: node, children: new Map() };
        node.children.set(frame, child);
        child.value += value;
        node = child;
      }
    });
    this.draw();
  }

  /** @param {number} value */
  amount(value) {
    const text = data.weights[Number(this.select.value)]?.unit === "count" ? value.toLocaleString("en") : size(value);
    return `${data.mark}${text} (${(100 * value / (this.root.value || 1)).toFixed(1)}%)`;
  }

  /** @param {FlameNode} node */
  matches(node) {
    return this.search.value !== "" && `${node.label} ${node.text ?? ""}`.toLowerCase().includes(this.search.value.toLowerCase());
  }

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
    if (!(share >= NARROWEST_SHARE)) return;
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
    if (node.text) box.append(" ", element("span", "quiet", node.text));
    box.title += node.text ? `\n${node.text}` : "";
    Object.assign(box.style, { top: `${row * ROW_PIXELS}px`, left: `${100 * left}%`, width: `${100 * share}%` });
    box.onclick = () => { this.focus = node; this.draw(); };
    box.onpointerenter = box.onfocus = () => { this.note.textContent = box.title; };
    this.frames.append(box);
    this.rows = Math.max(this.rows, row + 1);
    return box;
  }
}

// @ts-check

const FIRST_HOLDERS = 12, MOST_HOLDERS = 500, STACKS_OF_A_LINE = 5;

/** @param {number} part @param {number} whole */
function percent(part, whole) {
  const share = 100 * part / whole;
  return share < 1 ? "<1%" : share > 99 && share < 100 ? ">99%" : `${share.toFixed(0)}%`;
}

/** Holders lists what each line held at the chosen moment, or how that differs from the base. */
class Holders {
  list = part("holders", HTMLElement);
  limit = FIRST_HOLDERS;
  /** @type {Map<number, HTMLDetailsElement>} by line */ rows = new Map();

  /** @param {Page} page */
  constructor(page) { this.page = page; }

  /** @param {number} bytes */
  amount(bytes) {
    return this.page.base ? (data.mark && "~") + (bytes < 0 ? "−" : "+") + size(Math.abs(bytes)) : data.mark + size(bytes);
  }

  draw() {
    const { choice, base, lines } = this.page, total = lines.reduce((a, b) => a + b, 0);
    const step = Math.min(1, (data.to - data.from) / 1000 || 1);
    const when = base ? `From ${clock(base.at, step)} to ${clock(choice.at, step)}`
      : `At ${choice.name ? choice.name + ", " : ""}${clock(choice.at, step)}`;
    part("moment", HTMLElement).textContent = `${when}: ${this.amount(total)}`;

    const holders = data.lines.map((_, line) => line).filter((line) => lines[line] !== 0)
      .sort((a, b) => Number(a === CACHE) - Number(b === CACHE) || Math.abs(lines[b]) - Math.abs(lines[a]));
    const rest = holders.slice(this.limit).filter((line) => line !== CACHE);
    const whole = base ? holders.reduce((most, line) => Math.max(most, Math.abs(lines[line])), 0) : total;
    const listed = holders.filter((line, rank) => rank < this.limit || line === CACHE);
    this.rows = new Map(listed.map((line) => [line, this.row(line, whole)]));
    this.list.replaceChildren(...this.rows.values());
    if (rest.length > 0) {
      const more = this.entry(OTHER, rest.reduce((sum, line) => sum + lines[line], 0), whole,
        [element("span", "quiet", `${rest.length} more lines`)]);
      more.ontoggle = () => { this.limit = MOST_HOLDERS; this.draw(); };
      this.list.insertBefore(more, this.rows.get(CACHE) ?? null);
    }
    if (holders.length === 0) this.list.append(element("p", "quiet", base ? "No line changed." : "Nothing was held."));
  }

  /** @param {number} line @param {number} bytes @param {number} whole @param {Node[]} what */
  entry(line, bytes, whole, what) {
    const color = this.page.holdings.colorOf(line), meter = element("span", "");
    Object.assign(meter.style, { width: `${Math.min(100, 100 * Math.abs(bytes) / whole)}%`, background: `var(${color})` });
    return element("details", "holder", element("summary", "", swatch(color), element("b", "bytes", this.amount(bytes)),
      element("span", "share quiet", this.page.base ? "" : percent(bytes, whole)), element("span", "meter", meter),
        element("span", "what", ...what)));
  }

  /** @param {number} line @param {number} whole */
  row(line, whole) {
    const { label, text, note } = data.lines[line];
    const row = this.entry(line, this.page.lines[line], whole,
      [element(line === CACHE ? "span" : "b", "", label), element("code", "", text), element("span", "quiet", note)]);
    row.ontoggle = () => { if (row.children.length === 1) row.append(...this.stacks(line)); };
    row.onpointerenter = () => this.page.light(line);
    row.onpointerleave = () => this.page.light(-1);
    row.open = this.rows.get(line)?.open ?? false;
    return row;
  }

  /**
   * Lists the ways to a line, with libraries' frames folded. For the cache, those are where pools grew.
   * @param {number} line
   */
  stacks(line) {
    /** @type {Map<number, number>} */
    const byStack = new Map();
    data.sites.forEach((site, index) => {
      if ((site.role === "reserves" ? CACHE : site.line) !== line) return;
      byStack.set(site.folded, (byStack.get(site.folded) ?? 0) + this.page.sites[index]);
    });
    const stacks = [...byStack].filter(([node, bytes]) => node !== 0 && bytes !== 0).sort((a, b) => Math.abs(b[1]) - Math.abs(a[1]));
    const shown = stacks.slice(0, STACKS_OF_A_LINE).map(([node, bytes]) => {
      const frames = framesOf(node).map((frame) => data.frames[frame]), process = frames.pop();
      return element("div", "stack", element("b", "", this.amount(bytes)),
        `${line === CACHE ? " of storage was taken here," : ""} in ${process?.label}`,
        element("ol", "", ...frames.map((frame) => Object.assign(
          element("li", "", element("span", frame.role === "own" ? "own" : "quiet", frame.label), ` ${frame.text ?? ""}`),
            { title: frame.path ?? "" }))));
    });
    const more = stacks.length - shown.length;
    if (more > 0) shown.push(element("div", "stack quiet", `… and ${more} more stacks, under Callers.`));
    return shown;
  }

  /** @param {number} lit */
  light(lit) { this.rows.forEach((row, line) => row.classList.toggle("lit", line === lit)); }
}

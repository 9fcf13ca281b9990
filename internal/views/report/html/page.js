// @ts-check

/** @typedef {{at: number, moment: number | null, name?: string}} Choice A moment of null is a peak that no moment has. */

/** Page holds what the reader has chosen, and has the three views draw it. */
class Page {
  holdings = new Holdings(-1);
  choice = this.peak();
  /** @type {Choice | null} what the choice is compared with */ base = null;
  /** What each site and each line held at the choice, less what it did at the base. */
  sites = new Float64Array();
  lines = new Float64Array();
  /** The line under the pointer, or -1. */
  lit = -1;
  timeline = new Timeline(this);
  holders = new Holders(this);
  flame = new Flame(this);

  constructor() {
    const whose = part("process", HTMLSelectElement);
    const holding = new Set(data.sites.map((site) => site.process));
    whose.append(new Option("All processes", "-1"), ...data.processes.flatMap((name, i) =>
      holding.has(i) ? [new Option(name, String(i))] : []));
    whose.hidden = whose.length <= 2 || data.times.length === 0;
    whose.onchange = () => {
      this.holdings = new Holdings(Number(whose.value));
      this.open();
    };
    for (const finding of document.querySelectorAll("a.finding")) {
      if (finding instanceof HTMLElement) finding.onclick = () =>
        !this.toFinding(finding.dataset.kind ?? "", Number(finding.dataset.site));
    }
    this.open();
  }

  /** @returns {Choice} */
  peak() {
    const moment = this.holdings.fullest(data.from, data.to), older = data.times.length === 0 || data.peakAt < data.times[0];
    if (this.holdings.process < 0 && older) return { at: data.peakAt, moment: null, name: "the peak" };
    return { at: data.times[moment] ?? data.from, moment, name: "the peak" };
  }

  /** @returns {Choice[]} */
  failures() {
    return data.markers.filter((marker) => marker.outOfMemory && marker.at >= data.times[0])
      .map(({ at }) => ({ at, moment: indexAt(data.times, at), name: "the lack of memory" }));
  }

  open() {
    /** @param {string} label @param {string} className @param {Choice} choice */
    const jump = (label, className, choice) => {
      const button = element("button", className, label);
      button.onclick = (event) => this.select(choice, event.shiftKey);
      return button;
    };
    const end = { at: data.to, moment: data.times.length - 1, name: "the end" };
    part("jumps", HTMLElement).replaceChildren(
      jump("Peak", "", this.peak()),
      ...this.failures().slice(0, 3).map((choice) => jump(`Out of memory, ${clock(choice.at, 0.1)}`, "alarm", choice)),
      ...this.holdings.totals[end.moment] > 0 ? [jump("End", "", end)] : []);
    this.timeline.offerTracks();
    this.select(this.peak(), false);
  }

  /** @param {Choice} choice @param {boolean} compare with what was chosen before */
  select(choice, compare) {
    const other = compare ? this.base ?? this.choice : null;
    [this.base, this.choice] = other && other.at > choice.at ? [choice, other] : [other, choice];
    /** @param {Choice} chosen */
    const sitesOf = (chosen) => chosen.moment === null ? this.holdings.sitesAtPeak() : this.holdings.sitesAt(chosen.moment);
    const now = sitesOf(this.choice), before = this.base ? sitesOf(this.base) : new Float64Array(now.length);
    const linesBefore = this.holdings.byLine(before);
    this.sites = now.map((bytes, site) => bytes - before[site]);
    this.lines = this.holdings.byLine(now).map((bytes, line) => bytes - linesBefore[line]);
    this.timeline.reveal(choice.at);
    this.holders.draw();
    this.flame.reweigh();
  }

  /** @param {number} by */
  step(by) {
    const moment = (this.choice.moment ?? -1) + by;
    if (moment >= 0 && moment < data.times.length) this.select({ at: data.times[moment], moment }, false);
  }

  /** @param {number} line */
  light(line) {
    this.lit = line;
    this.holders.light(line);
    this.timeline.draw();
  }

  /**
   * Goes to the moment that a finding is about, and reports whether there is one.
   * @param {string} kind
   * @param {number} site
   */
  toFinding(kind, site) {
    const line = data.sites[site]?.line, moment = this.holdings.highestAt[line] ?? -1;
    const own = moment < 0 ? undefined : { at: data.times[moment], moment, name: `the height of ${data.lines[line].label}` };
    const choice = kind === "peak" ? this.peak() : kind === "out_of_memory" ? this.failures()[0] : own;
    if (!choice) return false;
    this.select(choice, false);
    this.holders.rows.get(line)?.toggleAttribute("open", true);
    part("moment", HTMLElement).scrollIntoView({ block: "nearest" });
    return true;
  }
}

function revealTarget() {
  const target = document.getElementById(location.hash.slice(1));
  for (let node = target; node; node = node.parentElement) {
    if (node instanceof HTMLDetailsElement) node.open = true;
  }
  target?.scrollIntoView({ block: "center" });
}
addEventListener("hashchange", revealTarget);
addEventListener("load", revealTarget);

if (data.sites.length > 0 || data.tracks.some((track) => track.bytes.some((bytes) => bytes > 0))) new Page();

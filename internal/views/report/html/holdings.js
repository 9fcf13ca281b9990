// @ts-check

/** @typedef {{line: number, color: string, levels: Float64Array}} Band */

const COLORED_LINES = 10;

// Two lines that are none of the program's.
const CACHE = data.lines.push({ label: data.cache, text: "", note: "" }) - 1;
const OTHER = data.lines.push({ label: "other lines", text: "", note: "" }) - 1;

/** Holdings tells who held what at each moment, among the sites of one process or of all. */
class Holdings {
  /** @type {Band[]} from the bottom */ bands = [];
  totals = new Float64Array(data.times.length);
  /** What lines hold, without the free part of pools. */
  used = new Float64Array(data.times.length);
  /** For each line, the most that it held and the first moment at which it did. */
  highest = new Float64Array(data.lines.length);
  highestAt = new Int32Array(data.lines.length).fill(-1);

  /** @param {number} process or -1 for all */
  constructor(process) {
    this.process = process;
    const freed = new Float64Array(data.lines.length);
    this.replay((line, before, after, moment) => {
      freed[line] += Math.max(0, before - after);
      if (after > this.highest[line]) [this.highest[line], this.highestAt[line]] = [after, moment];
    }, () => {});
    const atPeak = this.byLine(this.sitesAtPeak());
    const colored = data.lines.map((_, line) => line).filter((line) =>
      line !== CACHE && Math.max(this.highest[line], atPeak[line]) > 0)
      .sort((a, b) => this.highest[b] + atPeak[b] - this.highest[a] - atPeak[a]).slice(0, COLORED_LINES);
    this.colors = new Map(colored.map((line, rank) => [line, `--band${rank}`])).set(CACHE, "--cache");

    // What stays lies lowest, the oldest first, so that it does not ride on the others' spikes.
    /** @param {number} line */
    const turnover = (line) => Math.round(freed[line] / (this.highest[line] || 1) / 4);
    this.bands = [...colored.sort((a, b) => turnover(a) - turnover(b) || this.highestAt[a] - this.highestAt[b]), OTHER, CACHE]
      .map((line) => ({ line, color: this.colorOf(line), levels: new Float64Array(data.times.length) }));
    const other = this.bands[this.bands.length - 2];
    let total = 0;
    this.replay((_, before, after) => { total += after - before; }, (moment, now) => {
      for (const band of this.bands) band.levels[moment] = now[band.line];
      other.levels[moment] = this.bands.reduce((rest, band) => rest - now[band.line], total);
      [this.totals[moment], this.used[moment]] = [total, total - now[CACHE]];
    });
  }

  /** @param {number} line */
  colorOf(line) { return this.colors.get(line) ?? "--other"; }

  /** @param {Site} site */
  covers(site) { return this.process < 0 || site.process === this.process; }

  /**
   * Returns a function that adds a change of one site to the levels of lines. A pool's
   * storage is no line's: what its tensors leave of it is the cache.
   * @param {(line: number, change: number) => void} add
   */
  accountant(add) {
    const spare = new Float64Array(data.processes.length);
    return (/** @type {Site} */ site, /** @type {number} */ change) => {
      if (site.role !== "reserves") add(site.line, change);
      if (site.role !== "reserves" && site.role !== "inside") return;
      const before = Math.max(0, spare[site.process]);
      spare[site.process] += site.role === "reserves" ? change : -change;
      add(CACHE, Math.max(0, spare[site.process]) - before);
    };
  }

  /**
   * Goes through all moments, and returns the lines' last levels.
   * @param {(line: number, before: number, after: number, moment: number) => void} changed
   * @param {(moment: number, levels: Float64Array) => void} reached
   */
  replay(changed, reached) {
    const sites = new Float64Array(data.sites.length), lines = new Float64Array(data.lines.length);
    /** @type {Map<number, number>} the levels that the moment found */
    const before = new Map();
    const account = this.accountant((line, change) => {
      if (!before.has(line)) before.set(line, lines[line]);
      lines[line] += change;
    });
    for (let moment = 0, i = 0; moment < data.times.length; moment++) {
      for (; i < data.ends[moment]; i++) {
        const site = data.changes[2 * i], bytes = data.changes[2 * i + 1];
        if (this.covers(data.sites[site])) account(data.sites[site], bytes - sites[site]);
        sites[site] = bytes;
      }
      before.forEach((level, line) => changed(line, level, lines[line], moment));
      before.clear();
      reached(moment, lines);
    }
    return lines;
  }

  /** @param {number} moment or -1, before the first */
  sitesAt(moment) {
    const sites = new Float64Array(data.sites.length);
    for (let i = 0; i < (data.ends[moment] ?? 0); i++) {
      if (this.covers(data.sites[data.changes[2 * i]])) sites[data.changes[2 * i]] = data.changes[2 * i + 1];
    }
    return sites;
  }

  /** The peak may be older than the first moment, so each site knows its own part of it. */
  sitesAtPeak() { return Float64Array.from(data.sites, (site) => this.covers(site) ? site.atPeak : 0); }

  /** @param {Float64Array} sites */
  byLine(sites) {
    const lines = new Float64Array(data.lines.length), account = this.accountant((line, change) => { lines[line] += change; });
    sites.forEach((bytes, site) => account(data.sites[site], bytes));
    return lines;
  }

  /**
   * Returns the moment at which lines held most, of those that lie in a span or last into it.
   * @param {number} from
   * @param {number} to
   */
  fullest(from, to) {
    let best = indexAt(data.times, from);
    for (let moment = best + 1; moment < data.times.length && data.times[moment] <= to; moment++) {
      if (best < 0 || this.used[moment] > this.used[best]) best = moment;
    }
    return best;
  }
}

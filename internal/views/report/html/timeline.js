// @ts-check

const MARGIN = { left: 72, right: 16, top: 20, bottom: 24 };
const NARROWEST_SECONDS = 1e-6;
/** A click this many pixels from a spike still finds it. */
const REACH = 2;

/**
 * Returns a round number of seconds, no less than least.
 * @param {number} least
 */
function timeStep(least) {
  const unit = least > 1800 ? 3600 : least > 30 ? 60 : 1;
  const decade = least > 1 && least <= 1800 ? 1 : 10 ** Math.floor(Math.log10(least / unit));
  return [1, 2, 5, 10, 30].map((n) => n * decade * unit).find((step) => step >= least) ?? least;
}

/** @param {Track} track @param {number} from @param {number} to */
function trackPeak(track, from, to) {
  let peak = 0;
  for (let i = Math.max(0, indexAt(track.times, from)), last = indexAt(track.times, to); i <= last; i++) {
    peak = Math.max(peak, track.bytes[i]);
  }
  return peak;
}

/** Timeline stacks the lines over time. Each column of pixels shows its fullest moment, so no spike is lost. */
class Timeline {
  canvas = part("chart", HTMLCanvasElement);
  readout = part("readout", HTMLElement);
  end = Math.max(data.to, data.from + NARROWEST_SECONDS);
  from = data.from;
  to = this.end;
  ceiling = 1;
  /** @type {{x: number, y: number} | null} */ pointer = null;
  /** @type {number | null} */ dragStart = null;
  /** @type {Set<Track>} */ shown = new Set();

  /** @param {Page} page */
  constructor(page) {
    this.page = page;
    part("timeline", HTMLElement).hidden = false;
    this.listen();
  }

  /** Offers the drivers' figures, and shows those that would not dwarf the lines. */
  offerTracks() {
    const { process, totals } = this.page.holdings, traced = totals.reduce((a, b) => Math.max(a, b), 0);
    const tracks = data.tracks.filter((track) => process < 0 || track.process === process);
    const several = tracks.filter((track) => track.process >= 0).length > 1;
    const modest = tracks.filter((track) => !track.driver || traced === 0 ||
      (track.process >= 0) !== several && trackPeak(track, data.from, this.end) <= 2 * traced);
    this.shown = new Set(modest);
    part("tracks", HTMLElement).replaceChildren(...tracks.filter((track) => track.driver).map((track) => {
      const toggle = element("button", "", track.name);
      toggle.setAttribute("aria-pressed", String(this.shown.has(track)));
      toggle.onclick = () => {
        if (!this.shown.delete(track)) this.shown.add(track);
        toggle.setAttribute("aria-pressed", String(this.shown.has(track)));
        this.draw();
      };
      return toggle;
    }));
  }

  listen() {
    const canvas = this.canvas, reset = () => this.show(data.from, this.end);
    /** @param {MouseEvent} event */
    const position = (event) => Math.max(MARGIN.left, Math.min(MARGIN.left + this.width(), event.offsetX));
    canvas.onpointerdown = (event) => {
      this.dragStart = position(event);
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      this.pointer = { x: position(event), y: event.offsetY };
      this.page.light(this.lineAt(this.momentAt(this.pointer.x), this.pointer.y));
    };
    canvas.onpointerleave = canvas.onpointercancel = () => { this.pointer = this.dragStart = null; this.page.light(-1); };
    canvas.onpointerup = (event) => {
      const start = this.dragStart ?? position(event), stop = position(event);
      this.dragStart = null;
      if (Math.abs(stop - start) > 3) return this.show(this.timeAt(Math.min(start, stop)), this.timeAt(Math.max(start, stop)));
      const moment = this.momentAt(stop), at = Math.max(data.times[moment] ?? data.from, this.timeAt(stop - REACH));
      this.page.select({ moment, at }, event.shiftKey);
    };
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && document.activeElement !== canvas) return; // the page must still scroll
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.25 : 0.8, this.timeAt(position(event)));
    };
    canvas.onkeydown = (event) => {
      /** @type {Record<string, (() => void) | undefined>} */
      const keys = {
        "+": () => this.zoom(0.5), "=": () => this.zoom(0.5), "-": () => this.zoom(2), 0: reset,
        ArrowLeft: () => this.page.step(-1), ArrowRight: () => this.page.step(1),
      };
      if (!event.ctrlKey && !event.altKey && !event.metaKey) keys[event.key]?.();
    };
    canvas.ondblclick = part("zoom-reset", HTMLElement).onclick = reset;
    part("zoom-in", HTMLElement).onclick = () => this.zoom(0.5);
    part("zoom-out", HTMLElement).onclick = () => this.zoom(2);
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
  }

  /** @param {number} factor */
  zoom(factor, around = Math.max(this.from, Math.min(this.to, this.page.choice.at))) {
    this.show(around - (around - this.from) * factor, around + (this.to - around) * factor);
  }

  /** @param {number} time */
  reveal(time) {
    const half = (this.to - this.from) / 2;
    if (time < this.from || time > this.to) this.show(time - half, time + half);
    else this.draw();
  }

  /** @param {number} from @param {number} to */
  show(from, to) {
    const span = Math.min(Math.max(to - from, NARROWEST_SECONDS), this.end - data.from);
    this.from = Math.max(data.from, Math.min(from, this.end - span));
    this.to = this.from + span;
    this.draw();
  }

  width() { return Math.max(1, this.canvas.clientWidth - MARGIN.left - MARGIN.right); }
  bottom() { return this.canvas.clientHeight - MARGIN.bottom; }
  /** @param {number} time */
  x(time) { return MARGIN.left + (time - this.from) / (this.to - this.from) * this.width(); }
  /** @param {number} bytes */
  y(bytes) { return this.bottom() - bytes / this.ceiling * (this.bottom() - MARGIN.top); }
  /** @param {number} x */
  timeAt(x) { return this.from + (x - MARGIN.left) / this.width() * (this.to - this.from); }
  /** @param {number} x */
  momentAt(x) { return this.page.holdings.fullest(this.timeAt(x - REACH), this.timeAt(x + REACH)); }
  /** @param {string} name */
  color(name) { return getComputedStyle(this.canvas).getPropertyValue(name); }

  /** @param {number} moment @param {number} y */
  lineAt(moment, y) {
    let top = 0;
    return this.page.holdings.bands.find((band) => moment >= 0 && this.y(top += band.levels[moment]) <= y)?.line ?? -1;
  }

  draw() {
    this.canvas.width = this.canvas.clientWidth * devicePixelRatio;
    this.canvas.height = this.canvas.clientHeight * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    if (!pen) return;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    const { holdings } = this.page, tracks = [...this.shown];
    const columns = Array.from({ length: this.width() },
      (_, i) => holdings.fullest(this.timeAt(MARGIN.left + i), this.timeAt(MARGIN.left + i + 1)));
    const tops = [...columns.map((moment) => holdings.totals[moment] ?? 0),
      ...tracks.map((track) => trackPeak(track, this.from, this.to))];
    this.drawAxes(pen, Math.max(4, ...tops));
    this.drawBands(pen, columns);
    for (const track of tracks) this.drawTrack(pen, track);
    this.drawMarkers(pen);
    this.drawPointer(pen);
    const step = (this.to - this.from) / 100;
    part("range", HTMLElement).textContent = `${clock(this.from, step)} to ${clock(this.to, step)}`;
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} peak */
  drawAxes(pen, peak) {
    const level = 2 ** Math.ceil(Math.log2(peak / 6));
    this.ceiling = Math.ceil(peak / level) * level;
    pen.textAlign = "right";
    for (let bytes = 0; bytes <= this.ceiling; bytes += level) {
      pen.fillStyle = this.color("--rule");
      pen.fillRect(MARGIN.left, Math.round(this.y(bytes)), this.width(), 1);
      pen.fillStyle = this.color("--quiet");
      pen.fillText(size(bytes).replace(".0 ", " "), MARGIN.left - 8, this.y(bytes) + 4);
    }
    pen.textAlign = "center";
    const step = timeStep((this.to - this.from) * 90 / this.width());
    for (let tick = Math.ceil(this.from / step); tick * step <= this.to; tick++) {
      pen.fillRect(Math.round(this.x(tick * step)), this.bottom(), 1, 4);
      pen.fillText(clock(tick * step, step), this.x(tick * step), this.bottom() + 18);
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {number[]} columns the moment of each */
  drawBands(pen, columns) {
    const { holdings, lit } = this.page, floors = new Float64Array(columns.length);
    for (const band of holdings.bands) {
      pen.fillStyle = this.color(band.color);
      pen.globalAlpha = lit < 0 || this.pointer !== null || holdings.colorOf(lit) === band.color ? 1 : 0.25;
      columns.forEach((moment, i) => {
        const bottom = Math.round(this.y(floors[i])), top = Math.round(this.y(floors[i] += band.levels[moment] ?? 0));
        if (top < bottom) pen.fillRect(MARGIN.left + i, top, 1, bottom - top);
      });
    }
    pen.globalAlpha = 1;
  }

  /**
   * The total is drawn only where there are no moments: before a recording's start.
   * @param {CanvasRenderingContext2D} pen
   * @param {Track} track
   */
  drawTrack(pen, track) {
    const until = track.driver ? this.to : Math.min(this.to, data.times[0] ?? this.to), path = new Path2D();
    for (let x = Math.max(MARGIN.left, Math.floor(this.x(track.times[0] ?? until))); x < this.x(until) - 1; x++) {
      const bytes = trackPeak(track, this.timeAt(x), this.timeAt(x + 1));
      path.lineTo(x, this.y(bytes));
      path.lineTo(x + 1, this.y(bytes));
    }
    pen.strokeStyle = this.color("--quiet");
    pen.lineWidth = 1.5;
    pen.setLineDash(track.driver ? [2, 3] : []);
    pen.stroke(path);
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawMarkers(pen) {
    /** @param {number} time @param {string} glyph @param {string} color */
    const mark = (time, glyph, color) => {
      if (time < this.from || time > this.to) return;
      pen.fillStyle = this.color(color);
      pen.fillRect(Math.round(this.x(time)), MARGIN.top - 4, 1, this.bottom() - MARGIN.top + 4);
      pen.fillText(glyph, Math.round(this.x(time)) + 0.5, MARGIN.top - 7);
    };
    for (const marker of data.markers) mark(marker.at, "✕", marker.outOfMemory ? "--alarm" : "--quiet");
    if (this.page.base) mark(this.page.base.at, "▽", "--text");
    mark(this.page.choice.at, "▼", "--text");
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawPointer(pen) {
    this.readout.hidden = this.pointer === null;
    if (this.pointer === null) return;
    const { x } = this.pointer, { holdings, lit } = this.page, moment = this.momentAt(x);
    const [from, to] = [this.timeAt(x - REACH), this.timeAt(x + REACH)];
    pen.fillStyle = this.color("--text");
    pen.globalAlpha = this.dragStart === null ? 0.5 : 0.15;
    pen.fillRect(x, MARGIN.top, (this.dragStart ?? x) - x || 1, this.bottom() - MARGIN.top);
    pen.globalAlpha = 1;
    /** @param {number} bytes */
    const amount = (bytes) => element("b", "", data.mark + size(bytes));
    this.readout.replaceChildren(
      element("div", "", amount(holdings.totals[moment] ?? 0), ` at ${clock(this.timeAt(x), to - from)}`),
      ...holdings.bands.filter((band) => band.line === lit).map((band) => element("div", "",
        swatch(band.color), amount(band.levels[moment]), ` ${data.lines[lit].label} `,
        element("code", "quiet", data.lines[lit].text))),
      ...[...this.shown].filter((track) => track.driver).map((track) =>
        element("div", "quiet", `${size(trackPeak(track, from, to))} ${track.name}`)),
      ...data.markers.filter((marker) => Math.abs(this.x(marker.at) - x) < 6).slice(0, 3)
        .map((marker) => element("div", "", "✕ " + marker.text)));
    const onLeft = x < this.canvas.clientWidth / 2;
    this.readout.style.left = onLeft ? `${x + 14}px` : "";
    this.readout.style.right = onLeft ? "" : `${this.canvas.clientWidth - x + 14}px`;
  }
}

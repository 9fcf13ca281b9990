// @ts-check

/** @typedef {Line & {color: string, shown: boolean}} DrawnLine */

const MARGIN = { left: 72, right: 16, top: 22, bottom: 24 };
const LINE_COLORS = 8;
const NARROWEST_SECONDS = 1e-6;

/**
 * Returns the index of the last point at or before a time, or -1.
 * @param {Line} line
 * @param {number} time
 */
function pointAt(line, time) {
  let low = 0, high = line.times.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (line.times[middle] <= time) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

/** @param {Line} line @param {number} from @param {number} to */
function highest(line, from, to) {
  let peak = 0;
  for (let i = Math.max(0, pointAt(line, from)), last = pointAt(line, to); i <= last; i++) peak = Math.max(peak, line.bytes[i]);
  return peak;
}

/**
 * Writes a time with the digits that tell times a step apart.
 * @param {number} seconds
 * @param {number} step
 */
function clock(seconds, step) {
  const digits = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
  const rounded = Number(seconds.toFixed(digits));
  const hours = Math.floor(rounded / 3600), minutes = Math.floor(rounded / 60) % 60;
  const rest = step >= 60 && rounded > 0 ? "" : `${(rounded % 60).toFixed(digits)}s`;
  return (hours > 0 ? `${hours}h` : "") + (rounded >= 60 ? `${minutes}m` : "") + rest;
}

/**
 * Returns a round number of seconds, no less than least.
 * @param {number} least
 */
function timeStep(least) {
  const unit = least > 1800 ? 3600 : least > 30 ? 60 : 1;
  const decade = least > 1 && least <= 1800 ? 1 : 10 ** Math.floor(Math.log10(least / unit));
  return [1, 2, 5, 10, 30].map((n) => n * decade * unit).find((step) => step >= least) ?? least;
}

class Timeline {
  canvas = part("chart", HTMLCanvasElement);
  readout = part("readout", HTMLElement);
  end = Math.max(data.to, data.from + NARROWEST_SECONDS);
  from = data.from;
  to = this.end;
  ceiling = 1;
  /** @type {number | null} */ pointer = null;
  /** @type {number | null} */ dragStart = null;
  /** @type {DrawnLine[]} */ lines = [];

  constructor() {
    part("timeline", HTMLElement).hidden = false;
    this.addLines();
    this.listen();
    this.draw();
  }

  addLines() {
    /** @type {Map<string, number>} A driver's line takes the colour of the traced one. */
    const colors = new Map();
    for (const line of data.lines) {
      const owner = line.driver ? line.name.replace(/, driver$/, "") : line.name;
      if (line.role !== "total" && !colors.has(owner)) colors.set(owner, colors.size);
      const index = colors.get(owner) ?? -1;
      const drawn = { ...line, color: index < 0 ? "--total" : `--line${index % LINE_COLORS}`, shown: index < LINE_COLORS };
      const toggle = element("button", "", this.swatch(drawn), line.name);
      toggle.setAttribute("aria-pressed", String(drawn.shown));
      toggle.onclick = () => {
        drawn.shown = !drawn.shown;
        toggle.setAttribute("aria-pressed", String(drawn.shown));
        this.draw();
      };
      part("lines", HTMLElement).append(toggle);
      this.lines.push(drawn);
    }
  }

  /** @param {DrawnLine} line */
  swatch(line) {
    const swatch = element("span", line.driver ? "swatch driver" : "swatch");
    swatch.style.color = `var(${line.color})`;
    return swatch;
  }

  listen() {
    const canvas = this.canvas, reset = () => this.show(data.from, this.end);
    /** @param {MouseEvent} event */
    const position = (event) => Math.max(MARGIN.left, Math.min(MARGIN.left + this.width(), event.clientX - canvas.getBoundingClientRect().left));
    canvas.onpointerdown = (event) => {
      this.dragStart = position(event);
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => { this.pointer = position(event); this.draw(); };
    canvas.onpointerleave = canvas.onpointercancel = () => { this.pointer = this.dragStart = null; this.draw(); };
    canvas.onpointerup = (event) => {
      const start = this.dragStart ?? position(event), stop = position(event);
      this.dragStart = null;
      if (Math.abs(stop - start) > 3) this.show(this.timeAt(Math.min(start, stop)), this.timeAt(Math.max(start, stop)));
    };
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && document.activeElement !== canvas) return; // the page must still scroll
      event.preventDefault();
      this.zoom(event.deltaY > 0 ? 1.25 : 0.8, this.timeAt(position(event)));
    };
    canvas.onkeydown = (event) => {
      /** @type {Record<string, (() => void) | undefined>} */
      const keys = { "+": () => this.zoom(0.5), "=": () => this.zoom(0.5), "-": () => this.zoom(2), 0: reset, ArrowLeft: () => this.pan(-0.2), ArrowRight: () => this.pan(0.2) };
      if (!event.ctrlKey && !event.altKey && !event.metaKey) keys[event.key]?.();
    };
    canvas.ondblclick = part("zoom-reset", HTMLElement).onclick = reset;
    part("zoom-in", HTMLElement).onclick = () => this.zoom(0.5);
    part("zoom-out", HTMLElement).onclick = () => this.zoom(2);
    new ResizeObserver(() => this.draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.draw();
  }

  /** @param {number} factor */
  zoom(factor, around = (this.from + this.to) / 2) { this.show(around - (around - this.from) * factor, around + (this.to - around) * factor); }

  /** @param {number} share */
  pan(share) { this.show(this.from + share * (this.to - this.from), this.to + share * (this.to - this.from)); }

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
  /** @param {string} name */
  color(name) { return getComputedStyle(this.canvas).getPropertyValue(name); }

  draw() {
    this.canvas.width = this.canvas.clientWidth * devicePixelRatio;
    this.canvas.height = this.canvas.clientHeight * devicePixelRatio;
    const pen = this.canvas.getContext("2d");
    if (!pen) return;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    const shown = this.lines.filter((line) => line.shown);
    this.drawAxes(pen, Math.max(4, ...shown.map((line) => highest(line, this.from, this.to))));
    for (const line of shown) this.drawLine(pen, line);
    this.drawMarkers(pen);
    this.drawPointer(pen, shown);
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

  /**
   * Each pixel's column spans all its levels, so that no spike is lost.
   * @param {CanvasRenderingContext2D} pen
   * @param {DrawnLine} line
   */
  drawLine(pen, line) {
    let i = pointAt(line, this.from);
    const last = pointAt(line, this.to), path = new Path2D();
    if (last < 0) return;
    const start = i < 0 ? this.x(line.times[0]) : MARGIN.left;
    let level = i >= 0 ? line.bytes[i] : line.driver ? line.bytes[0] : 0, stop = start;
    path.moveTo(start, this.y(level));
    for (i++; i <= last; ) {
      stop = Math.round(this.x(line.times[i]));
      let low = level, high = level;
      path.lineTo(stop, this.y(level));
      for (; i <= last && Math.round(this.x(line.times[i])) === stop; i++) {
        level = line.bytes[i];
        [low, high] = [Math.min(low, level), Math.max(high, level)];
      }
      for (const bytes of [low, high, level]) path.lineTo(stop, this.y(bytes));
    }
    if (level > 0 || last < line.times.length - 1) path.lineTo(stop = MARGIN.left + this.width(), this.y(level));
    pen.strokeStyle = pen.fillStyle = this.color(line.color);
    pen.lineWidth = line.role === "total" ? 1 : 1.6;
    pen.lineJoin = "round";
    pen.setLineDash(line.driver ? [2, 3] : []);
    pen.stroke(path);
    if (line.role !== "total") return;
    path.lineTo(stop, this.bottom());
    path.lineTo(start, this.bottom());
    pen.globalAlpha = 0.2;
    pen.fill(path);
    pen.globalAlpha = 1;
  }

  /** @param {CanvasRenderingContext2D} pen */
  drawMarkers(pen) {
    for (const marker of data.markers.filter(({ at }) => at >= this.from && at <= this.to)) {
      const x = Math.round(this.x(marker.at)), half = pen.measureText(marker.text).width / 2;
      pen.fillStyle = this.color(marker.failure ? "--alarm" : "--text");
      if (marker.failure) {
        pen.fillRect(x, MARGIN.top, 1, this.bottom() - MARGIN.top);
        pen.fillText("✕", x, MARGIN.top + 4);
      } else {
        pen.fillText("▾", x, MARGIN.top - 2);
        pen.fillText(marker.text, Math.max(half, Math.min(x, this.canvas.clientWidth - half)), 10);
      }
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {DrawnLine[]} shown */
  drawPointer(pen, shown) {
    const x = this.pointer;
    this.readout.hidden = x === null;
    if (x === null) return;
    pen.fillStyle = this.color("--accent");
    pen.globalAlpha = this.dragStart === null ? 0.7 : 0.2;
    pen.fillRect(x, MARGIN.top, (this.dragStart ?? x) - x || 1, this.bottom() - MARGIN.top);
    pen.globalAlpha = 1;
    const [from, to] = [this.timeAt(x - 1), this.timeAt(x + 1)];
    const levels = shown.map((line) => ({ line, bytes: highest(line, from, to) })).filter(({ bytes }) => bytes > 0);
    this.readout.replaceChildren(
      element("div", "quiet", `highest around ${clock(this.timeAt(x), (to - from) / 2)}`),
      ...levels.map(({ line, bytes }) => element("div", "", this.swatch(line), element("b", "", line.mark + size(bytes)), " " + line.name)),
      ...data.markers.filter((marker) => marker.failure && Math.abs(this.x(marker.at) - x) < 6).slice(0, 3).map((marker) => element("div", "", "✕ " + marker.text)));
    const onLeft = x < this.canvas.clientWidth / 2;
    this.readout.style.left = onLeft ? `${x + 14}px` : "";
    this.readout.style.right = onLeft ? "" : `${this.canvas.clientWidth - x + 14}px`;
  }
}

if (data.lines.some((line) => line.bytes.some((bytes) => bytes > 0))) new Timeline();

// The timeline: a lane for the samples and for each counter, on which a range can be selected. Times
// are milliseconds from the start of the page's window. A range is always a run of whole slices.
/* global make, byId, short, amount, clockTime, zoneName, eventsOfSlices */
/* exported Timeline, peakOf */
"use strict";

const TICK_PIXELS = 84;
const TICK_SECONDS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800];
const TICK_HOURS = [1, 2, 3, 6, 12, 24, 48, 168, 720];

/** @typedef {{from: number, to: number}} Span */
/** @typedef {Span & {value: ?number, state: string}} Point */
/** @typedef {{name: string, unit: string, isMetric: boolean, points: Point[]}} Lane */

/** @param {Lane} lane @param {number} value A rate per second, or a metric. */
function laneValue({ unit, isMetric }, value) {
  if (unit === (isMetric ? "%" : "ns")) return `${short(isMetric ? value : value / 1e7)}%`;
  return `${short(value)}${unit ? ` ${unit}` : ""}${isMetric ? "" : "/s"}`;
}

/** @param {Lane} lane */
function peakOf(lane) {
  return lane.points.reduce((peak, point) => Math.max(peak, point.value || 0), 0);
}

/** @param {Span[]} spans @param {number} length @returns {Span[]} None if there are no spans. */
function gapsBetween(spans, length) {
  const starts = [...spans.map(({ from }) => from), length];
  const gaps = starts.map((to, i) => ({ from: i > 0 ? spans[i - 1].to : 0, to }));
  // pmuctl leaves out an interval that barely reaches into the page's time.
  const leastOf = (/** @type {number} */ i) => (i === 0 || i === spans.length ? length / 100 : 1);

  return spans.length > 0 ? gaps.filter(({ from, to }, i) => to - from > leastOf(i)) : [];
}

class Timeline {
  /**
   * @param {PageData} data
   * @param {Counters} counters
   * @param {string} title Of a side, or empty.
   * @param {() => void} onChange
   */
  constructor(data, counters, title, onChange) {
    this.data = data;
    this.counters = counters;
    this.onChange = onChange;
    this.length = (data.durationNs || 0) / 1e6;
    /** @type {?[first: number, last: number]} Indices of slices. */
    this.range = null;
    /** @type {{lane: Lane, output: HTMLElement}[]} */
    this.shown = [];
    this.title = title;
    this.caption = make("p", "quiet");
    this.labels = make("div", "lane-labels");
    this.charts = make("div", "");
    this.selection = make("div", "selection");
    this.cursor = make("div", "cursor");
    this.axis = make("div", "axis");
    this.plot = make("div", "plot", this.charts, this.selection, this.cursor, this.axis);
    this.element = make("div", "timeline", this.caption, this.labels, this.plot);
    this.plot.tabIndex = 0;
    this.plot.setAttribute("role", "group");
    this.plot.setAttribute("aria-label", "Time. The arrow keys select, and with Shift extend the range.");
    this.cursor.hidden = true;
    this.listen();
  }

  listen() {
    /** @type {?number} */
    let anchor = null;
    /** @param {PointerEvent} event */
    const timeOf = (event) => {
      const { left, width } = this.plot.getBoundingClientRect();

      return Math.min(Math.max((event.clientX - left) / width, 0), 1) * this.length;
    };

    this.plot.addEventListener("pointerdown", (event) => {
      anchor = timeOf(event);
      this.plot.setPointerCapture(event.pointerId);
    });
    this.plot.addEventListener("pointermove", (event) => {
      this.point(timeOf(event));
      if (anchor !== null) this.mark(this.slicesBetween(anchor, timeOf(event)));
    });
    this.plot.addEventListener("pointerup", (event) => {
      if (anchor !== null) this.select(this.slicesBetween(anchor, timeOf(event)));
      anchor = null;
    });
    this.plot.addEventListener("pointercancel", () => {
      anchor = null;
      this.mark(this.range);
    });
    this.plot.addEventListener("pointerleave", () => this.point(null));
    this.plot.addEventListener("keydown", (event) => this.move(event));
    window.addEventListener("resize", () => this.drawAxis());
  }

  /** @param {KeyboardEvent} event */
  move(event) {
    const step = Number(event.key === "ArrowRight") - Number(event.key === "ArrowLeft");
    const end = this.data.slices.length - 1;
    const [first, last] = this.range || [0, 0];

    if (event.key === "Escape") this.select(null);
    if (step === 0) return;
    event.preventDefault();
    if (!this.range) this.select(step > 0 ? [0, 0] : [end, end]);
    else if (event.shiftKey) this.select([first, Math.min(Math.max(last + step, first), end)]);
    else if (first + step >= 0 && last + step <= end) this.select([first + step, last + step]);
  }

  /** @param {number} a @param {number} b @returns {?[number, number]} */
  slicesBetween(a, b) {
    const [from, to] = [Math.min(a, b), Math.max(a, b)];
    const indices = this.data.slices.flatMap((slice, i) => (slice.to > from && slice.from <= to ? [i] : []));

    return indices.length > 0 ? [indices[0], indices[indices.length - 1]] : null;
  }

  /** @param {?[number, number]} range */
  select(range) {
    this.range = range;
    this.mark(range);
    this.onChange();
  }

  /** @param {boolean} isInside @returns {?Slice[]} Those inside the range or outside it. null for all. */
  slices(isInside = true) {
    const { range } = this;

    return range && this.data.slices.filter((slice, i) => (i >= range[0] && i <= range[1]) === isInside);
  }

  /** @param {?[number, number]} range @returns {Span} */
  spanOf(range) {
    if (!range) return { from: 0, to: this.length };

    const slices = this.data.slices.slice(range[0], range[1] + 1);

    return { from: Math.min(...slices.map((s) => s.from)), to: Math.max(...slices.map((s) => s.to)) };
  }

  /** @param {number} time */
  percentOf(time) {
    return `${(100 * time) / this.length}%`;
  }

  /** @param {number} time */
  timeText(time) {
    const { startMs } = this.data;

    return startMs === undefined ? amount(time * 1e6, true) : clockTime(startMs + time);
  }

  /** @param {?[number, number]} range */
  mark(range) {
    const { from, to } = this.spanOf(range);
    const [start, end] = [this.timeText(from), this.timeText(to)];
    const isDated = this.data.startMs !== undefined;
    const shortEnd = isDated && start.slice(0, 10) === end.slice(0, 10) ? end.slice(11) : end;

    this.selection.hidden = !range;
    this.selection.style.left = this.percentOf(from);
    this.selection.style.width = this.percentOf(to - from);
    this.caption.replaceChildren(
      make("strong", "", this.title || (range ? "Selected" : "")),
      `${start} to ${shortEnd}${isDated ? ` ${zoneName((this.data.startMs || 0) + to)}` : ""}`
    );
  }

  /**
   * Shows each lane's value at a time, or else its peak.
   * @param {?number} time
   */
  point(time) {
    this.cursor.hidden = time === null;
    this.cursor.style.left = this.percentOf(time || 0);
    this.cursor.dataset.time = this.timeText(time || 0).replace(/^\d+-\d+-\d+ /, "");
    this.cursor.classList.toggle("late", (time || 0) > this.length * 0.85);
    for (const { lane, output } of this.shown) {
      const point = lane.points.find(({ from, to }) => time !== null && from <= time && time <= to);

      if (time === null) output.textContent = `peak ${laneValue(lane, peakOf(lane))}`;
      else if (!point) output.textContent = lane === this.shown[0].lane ? "no samples" : "not recorded";
      else if (point.value === null) output.textContent = lane.isMetric ? "no value" : point.state;
      else output.textContent = `${laneValue(lane, point.value)} ${point.state.replace("counted", "")}`;
    }
  }

  /** @param {number} eventIndex @param {number} ownerIndex @returns {Lane[]} */
  lanes(eventIndex, ownerIndex) {
    const event = this.data.events[eventIndex];
    const sampled = eventsOfSlices(this.data, eventIndex).map((events, i) => {
      const { from, to } = this.data.slices[i];

      return { from, to, value: to > from ? (1000 * events) / (to - from) : 0, state: "counted" };
    });
    const { intervals, owners } = this.counters;
    const counted = (owners[ownerIndex] ? owners[ownerIndex].series : []).map((series) => ({
      ...series,
      points: intervals.flatMap(([from, to], i) => {
        const state = series.states[i];

        return state ? [{ from, to, value: series.values[i], state }] : [];
      }),
    }));
    const unit = event.isTime ? "ns" : "";

    return [{ name: `${event.name}, sampled`, unit, isMetric: false, points: sampled }, ...counted];
  }

  /** @param {Lane} lane @param {number} peak @param {boolean} isSampled */
  chartOf(lane, peak, isSampled) {
    const template = /** @type {HTMLTemplateElement} */ (byId("lane"));
    const chart = /** @type {Element} */ (template.content.children[0].cloneNode(true));
    /** @type {Record<string, string>} */
    const paths = { counted: "", estimated: "", partial: "", unknown: "", gap: "" };
    /** @param {string} kind @param {number} from @param {number} to @param {number} height */
    const add = (kind, from, to, height) => {
      const [left, right] = [from, to].map((time) => (1000 * time) / this.length);

      paths[kind] += `M${left} 100V${100 - height}H${right}V100Z`;
    };
    /** @type {Span[]} A slice without samples may be idle, so the counters tell the samples' gaps. */
    const recorded = isSampled ? this.counters.intervals.map(([from, to]) => ({ from, to })) : lane.points;

    for (const { from, to } of gapsBetween(recorded, this.length)) add("gap", from, to, 100);
    for (const { from, to, value, state } of lane.points) {
      if (value === null) add("unknown", from, to, 100);
      else add(state, from, to, Math.max(peak > 0 ? (100 * value) / peak : 0, 3));
    }
    for (const path of chart.children) path.setAttribute("d", paths[path.classList[0]]);
    chart.classList.toggle("sampled", isSampled);
    return chart;
  }

  /** @param {Lane[]} lanes @param {Map<string, number>} peaks By name, of both sides. */
  show(lanes, peaks) {
    this.shown = lanes.map((lane) => ({ lane, output: make("span", "quiet") }));
    this.labels.replaceChildren(
      ...this.shown.map(({ lane, output }) => make("p", "", make("span", "", lane.name), output))
    );
    this.charts.replaceChildren(
      ...lanes.map((lane, i) => this.chartOf(lane, peaks.get(lane.name) || 0, i === 0))
    );
    this.point(null);
    this.mark(this.range);
    this.drawAxis();
  }

  drawAxis() {
    const { startMs } = this.data;
    const least = (this.length * TICK_PIXELS) / this.plot.clientWidth;
    const steps = [...TICK_SECONDS.map((s) => s * 1000), ...TICK_HOURS.map((h) => h * 3600000)];
    const step = steps.find((each) => each >= least) || least;
    const local = startMs === undefined ? 0 : startMs - new Date(startMs).getTimezoneOffset() * 60000;
    const ticks = [];

    for (let time = (step - (local % step)) % step; time < this.length - least / 2; time += step) {
      const text = this.timeText(time);
      const tick = make("span", "", startMs === undefined ? text : tickText(text, step, local + time));

      tick.style.left = this.percentOf(time);
      ticks.push(tick);
    }
    this.axis.replaceChildren(...ticks);
  }
}

/** @param {string} text From clockTime(). @param {number} step @param {number} ms */
function tickText(text, step, ms) {
  if (step < 1000) return `${text.slice(11)}.${String(Math.round(ms % 1000)).padStart(3, "0")}`;
  if (step < 60000) return text.slice(11);
  return step >= 86400000 || text.endsWith("00:00:00") ? text.slice(0, 10) : text.slice(11, 16);
}

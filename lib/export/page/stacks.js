// The timeline, the flame graph and the table of functions, which all show one event and one range.
/* global make, byId, percent, count, baseName, bar, table, omittedFrom, notesOf, FlameGraph, Timeline,
   peakOf, Comparison, buildTree, mergeTrees, sumFunctions */
/* exported StacksView */
"use strict";

const FUNCTION_ROWS = 50;
const INITIAL_FUNCTION_ROWS = 5;

/** @param {FunctionRow} row The name of its frames. */
function frameNameOf(row) {
  const file = baseName(row.file).replace(/^\[(.*)\]$/, "$1");
  const build = row.build ? `, build ${row.build}` : "";

  return row.symbol || `[${file}${row.start ? `+${row.start}${build}` : ""}]`;
}

/** @param {BaseReport | undefined} report @param {string} prefix */
function unwindingOf(report, prefix) {
  if (!report || !report.unwinding) return "";

  const { wholeShare, cut } = report.unwinding;
  const share = `${(Math.floor(wholeShare * 1000) / 10).toFixed(1)}% of the stacks are whole`;
  const isLow = report.notes.some((note) => note.startsWith(`Only ${share}`));
  const sentences = [
    isLow ? `${share}, so totals are lower bounds.` : `${share}.`,
    ...cut.map((each) => `${count(each.samples)} cut because ${each.text}.`),
  ];

  return make("p", isLow ? "warning" : "quiet", prefix + sentences.join(" "));
}

class StacksView {
  /** @param {PageData} data @param {Additions} additions */
  constructor(data, { before, counters = [], stableNames = [] }) {
    /** The earlier side, if there is one, and then the page's own. */
    this.sides = before ? [before, data] : [data];
    this.data = data;
    this.stableNames = new Map(stableNames);
    this.graph = new FlameGraph();
    this.eventIndex = data.defaultEvent;
    this.comparesRest = false;
    this.owners = /** @type {HTMLSelectElement} */ (byId("owners"));
    this.timelines = this.sides.map((side, i) => {
      const title = before ? ["Before", "After"][i] : "";
      const counted = counters[i] || { intervals: [], owners: [] };

      return new Timeline(side, counted, title, () => this.showRange());
    });
    this.buttons = data.events.map((event) => make("button", "", event.name));
    this.setUpControls();
    this.showEvent(data.defaultEvent);
  }

  setUpControls() {
    const names = this.timelines.flatMap((timeline) => timeline.counters.owners.map(({ name }) => name));

    this.buttons.forEach((button, index) => {
      button.addEventListener("click", () => this.showEvent(index));
      if (this.data.events[index].samples > 0) byId("events").append(button);
    });
    byId("time").hidden = this.sides.some((side) => side.slices.length === 0 || !side.durationNs);
    byId("timelines").append(...this.timelines.map((timeline) => timeline.element));
    this.owners.append(...[...new Set(names)].map((name) => make("option", "", name)));
    this.owners.hidden = names.length === 0;
    this.owners.addEventListener("change", () => this.showLanes());
    byId("whole").addEventListener("click", () => {
      for (const timeline of this.timelines) timeline.select(null);
    });
    byId("compare").hidden = this.sides.length > 1;
    byId("compare").addEventListener("click", () => {
      this.comparesRest = !this.comparesRest;
      this.showRange();
    });
  }

  /**
   * The index of the chosen event on a side, or of its default.
   * @param {PageData} side
   */
  eventOn(side) {
    const { name } = this.data.events[this.eventIndex];
    const index = side.events.findIndex((event) => event.name === name && event.samples > 0);

    if (side === this.data) return this.eventIndex;
    return index < 0 ? side.defaultEvent : index;
  }

  /** @param {number} index */
  showEvent(index) {
    this.eventIndex = index;
    this.buttons.forEach((button, i) => button.setAttribute("aria-pressed", String(i === index)));
    this.showLanes();
    this.showRange();
  }

  showLanes() {
    const lanes = this.timelines.map((timeline) => {
      const { owners } = timeline.counters;
      const owner = owners.length === 1 ? 0 : owners.findIndex(({ name }) => name === this.owners.value);

      return timeline.lanes(this.eventOn(timeline.data), owner);
    });
    const peaks = new Map();

    for (const lane of lanes.flat()) peaks.set(lane.name, Math.max(peaks.get(lane.name) || 0, peakOf(lane)));
    this.timelines.forEach((timeline, i) => timeline.show(lanes[i], peaks));
    for (const key of byId("doubts").children) {
      const paths = document.querySelectorAll(`#timelines path.${key.className}:not([d=""])`);

      key.toggleAttribute("hidden", paths.length === 0);
    }
  }

  showRange() {
    const [first, last] = [this.timelines[0], this.timelines[this.timelines.length - 1]];
    const hasRange = this.timelines.some((timeline) => timeline.range);
    const event = this.data.events[this.eventIndex];
    const tree = buildTree(this.data, this.eventIndex, last.slices());

    this.comparesRest = this.comparesRest && hasRange;
    byId("compare").setAttribute("aria-pressed", String(this.comparesRest));
    for (const id of ["compare", "whole"]) byId(id).toggleAttribute("disabled", !hasRange);
    byId("time-hint").textContent = hasRange
      ? "The flame graph and its functions are of the selected time."
      : "Drag over a range to see its flame graph.";
    byId("stacks").classList.toggle("comparing", first !== last || this.comparesRest);
    if (first !== last || this.comparesRest) {
      const index = this.eventOn(first.data);
      const earlier = buildTree(first.data, index, first.slices(first !== last));
      const root = mergeTrees(earlier, tree, this.stableNames);
      const comparison = new Comparison(root, [first.data.events[index], event]);

      this.graph.show(root, event, comparison);
      this.showFunctions(this.changesOf(comparison, first.data.events[index].name));
    } else {
      this.graph.show(tree, event, null);
      this.showFunctions([hasRange ? this.functionsOfTree(tree) : this.functionsOfReport(event.stacks)]);
    }
  }

  /** @param {(Node | string)[]} contents */
  showFunctions(contents) {
    const notes = notesOf(this.data, this.data.events[this.eventIndex].stacks);
    const unwinding = this.timelines.map(({ data, title }) =>
      unwindingOf(data.events[this.eventOn(data)].stacks, title && `${title}: `)
    );

    byId("functions").replaceChildren(...unwinding, ...contents);
    byId("functions").append(...notes.map((note) => make("p", "quiet", note)));
  }

  /** @param {string} name */
  linkTo(name) {
    const button = make("button", "link", make("code", "", name));

    button.title = "Find in the flame graph";
    button.addEventListener("click", () => {
      this.graph.search(name);
      byId("stacks").scrollIntoView();
    });
    return button;
  }

  /** @param {BaseReport | undefined} report */
  functionsOfReport(report) {
    if (!report) return "";
    return table(
      report.symbols,
      [
        ["Function", "name", (row) => this.linkTo(frameNameOf(row))],
        ["File", "name quiet wide", (row) => baseName(row.file) + (row.build ? ` (build ${row.build})` : "")],
        ["In itself", "share", (row) => bar(row.events, report.events)],
        ["With callees", "number", (row) => percent(row.totalEvents || row.events, report.events)],
        ["Samples", "number wide", (row) => count(row.samples)],
      ],
      omittedFrom(report, "symbols"),
      INITIAL_FUNCTION_ROWS
    );
  }

  /** @param {Frame} root */
  functionsOfTree(root) {
    const rows = sumFunctions(root).sort((a, b) => b.own - a.own);

    return table(
      rows.slice(0, FUNCTION_ROWS),
      [
        ["Function", "name", (row) => this.linkTo(row.label.name)],
        ["File", "name quiet wide", (row) => baseName(row.label.detail)],
        ["In itself", "share", (row) => bar(row.own, root.events)],
        ["With callees", "number", (row) => percent(row.total, root.events)],
      ],
      rows.length - FUNCTION_ROWS,
      INITIAL_FUNCTION_ROWS
    );
  }

  /** @param {Comparison} comparison @param {string} earlierEvent */
  changesOf(comparison, earlierEvent) {
    const { root } = comparison;
    const [before, after] = this.comparesRest ? ["The rest", "Selected"] : ["Before", "After"];
    const functions = sumFunctions(root);
    const rows = functions
      .map((row) => ({ ...row, change: comparison.changeOf(row.ownBefore, row.own, functions.length) }))
      .filter((row) => row.change !== 0)
      .sort((a, b) => Math.abs(b.change) - Math.abs(a.change) || b.change - a.change);
    const changes = table(
      rows.slice(0, FUNCTION_ROWS),
      [
        ["Function, in itself", "name", (row) => this.linkTo(row.label.name)],
        ["File", "name quiet wide", (row) => baseName(row.label.detail)],
        [before, "share", (row) => bar(row.ownBefore, root.before.events, "earlier")],
        [after, "share", (row) => bar(row.own, root.events, row.change > 0 ? "far" : "")],
        ["Points", "number", ({ change }) => (change > 0 ? "+" : "−") + Math.abs(100 * change).toFixed(1)],
      ],
      rows.length - FUNCTION_ROWS
    );
    const sentences = [
      `No ${rows.length > 0 ? "other " : ""}function's share differs by more than sampling noise,`,
      `with ${count(root.before.samples)} and ${count(root.samples)} samples.`,
    ];

    if (earlierEvent !== this.data.events[this.eventIndex].name) {
      sentences.push(`The earlier side sampled another event, ${earlierEvent}.`);
    }
    return [rows.length > 0 ? changes : "", make("p", "quiet verdict", sentences.join(" "))];
  }
}

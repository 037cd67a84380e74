// Reads the data, and fills in the page.
/* global make, byId, percent, count, amount, baseName, bar, table, omittedFrom, FlameGraph,
   showMemory, showLines, showBranches */
"use strict";

/** Control characters and bidirectional marks are shown as %XX, as in pmuctl's terminal output. */
function readData() {
  const unprintable = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

  return /** @type {PageData} */ (
    JSON.parse(byId("data").textContent || "", (key, value) =>
      typeof value === "string" ? value.replace(unprintable, encodeURIComponent) : value
    )
  );
}

/** @param {PageData} data */
function timeOf(data) {
  const start = data.startMs === undefined ? null : new Date(data.startMs).toISOString();
  const span = data.durationNs === undefined ? null : amount(data.durationNs, true);

  return start ? `${span} from ${start.slice(0, 10)} ${start.slice(11, 19)} UTC` : span;
}

/** @param {PageData} data */
function showHeader(data) {
  const facts = [`${count(data.samples)} samples`, timeOf(data), data.host, data.cpu];
  const warnings = [
    data.damage && `${data.damage}. What was whole is shown.`,
    data.lost > 0 ? `Up to ${count(data.lost)} samples were lost, and are in none of these figures.` : null,
    data.framesLeftOut > 0
      ? `The flame graph and its search lack the ${count(data.framesLeftOut)} narrowest frames.`
      : null,
  ];
  const name = data.isLive ? data.name : baseName(data.name);

  document.title = `${name} – pmud`;
  byId("name").textContent = name;
  byId("summary").textContent = facts.filter(Boolean).join(" · ");
  for (const text of warnings) if (text) byId("warnings").append(make("p", "warning", text));
}

/** @param {BaseReport} report @param {FlameGraph} graph */
function functionsOf(report, graph) {
  /** @param {FunctionRow} row */
  function nameOf(row) {
    const name = row.symbol || baseName(row.file).replace(/^[^[].*/, "[$&]");
    const button = make("button", "link", make("code", "", name));

    button.title = "Find in the flame graph";
    button.addEventListener("click", () => {
      graph.search(name);
      byId("stacks").scrollIntoView();
    });
    return button;
  }

  return table(
    report.symbols,
    [
      ["Function", "name", nameOf],
      ["File", "name quiet wide", (row) => baseName(row.file)],
      ["In itself", "share", (row) => bar(row.events, report.events)],
      ["With callees", "number", (row) => percent(row.totalEvents || row.events, report.events)],
      ["Samples", "number wide", (row) => count(row.samples)],
    ],
    omittedFrom(report, "symbols"),
    5
  );
}

/** @param {PageData} data */
function showStacks(data) {
  const graph = new FlameGraph(data);
  const buttons = data.events.map((event) => make("button", "", event.name));

  /** @param {number} index */
  function choose(index) {
    const report = data.events[index].stacks;

    buttons.forEach((button, i) => button.setAttribute("aria-pressed", String(i === index)));
    byId("functions").replaceChildren(
      report ? functionsOf(report, graph) : "",
      ...notesOf(data, report).map((note) => make("p", "quiet", note))
    );
    graph.showEvent(index);
  }

  buttons.forEach((button, index) => {
    button.addEventListener("click", () => choose(index));
    if (data.events[index].samples > 0) byId("events").append(button);
  });
  choose(data.defaultEvent);
}

/**
 * A report's notes, without those that the page shows already, such as those on missing symbols.
 * For a live source, advice on perf's options is left out too.
 * @param {PageData} data
 * @param {?BaseReport | undefined} report
 */
function notesOf(data, report) {
  const isNew = (/** @type {string} */ note) => !data.notes.includes(note) && !/^No symbols/.test(note);

  return (report ? report.notes : []).filter((note) => isNew(note) && !(data.isLive && /'perf /.test(note)));
}

/** @param {PageData} data */
function showMetadata(data) {
  /** @type {[string, ?string][]} */
  const facts = [
    [data.isLive ? "Cgroup" : "Recording", data.name],
    ["Time", timeOf(data)],
    ["Host", data.host],
    ["Processor", data.cpu],
    ["Kernel", [data.kernel, data.architecture].filter(Boolean).join(", ")],
    ["Lost samples", data.lost === null ? "unknown" : count(data.lost)],
    ["Made by", `pmud ${data.version}`],
  ];
  const list = facts.flatMap(([term, text]) => (text ? [make("dt", "", term), make("dd", "", text)] : []));
  const events = table(data.events, [
    ["Event", "name", (event) => make("code", "", event.name)],
    ["Precise", "number wide", (event) => (event.precise > 0 ? `level ${event.precise}` : "no")],
    ["Samples", "number", (event) => count(event.samples)],
    ["Standing for", "number", (event) => amount(event.events, event.isTime)],
  ]);
  const notes = new Set([
    "Shares weigh each sample by its period.",
    ...data.events.flatMap((event) => (event.fallback ? `${event.name}: ${event.fallback}` : [])),
    ...data.notes,
    ...notesOf(data, data.memory),
    ...notesOf(data, data.branches),
  ]);

  byId("origin").append(
    make("div", "columns", make("dl", "", ...list), events),
    make("ul", "quiet", ...[...notes].map((note) => make("li", "", note.replace(/([^.])$/, "$1."))))
  );
}

function main() {
  const data = readData();

  for (const show of [showHeader, showMemory, showLines, showBranches, showMetadata, showStacks]) {
    show(data);
  }
}

main();

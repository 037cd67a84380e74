// Reads the data, and fills in the page.
/* global make, byId, count, short, amount, baseName, clockTime, zoneName, table, StacksView,
   showMemory, showLines, showBranches */
"use strict";

/**
 * Control characters and bidirectional marks are shown as %XX, as in pmuctl's terminal output.
 * @param {string} id Of a script element, which may be absent.
 */
function readJson(id) {
  const unprintable = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;
  const element = document.getElementById(id);

  return JSON.parse((element && element.textContent) || "{}", (key, value) =>
    typeof value === "string" ? value.replace(unprintable, encodeURIComponent) : value
  );
}

/** @param {number} ns */
function lengthOf(ns) {
  const minutes = ns / 60e9;

  if (minutes < 2) return amount(ns, true);
  if (minutes < 120) return `${short(minutes)} min`;
  return minutes < 2880 ? `${short(minutes / 60)} h` : `${short(minutes / 1440)} days`;
}

/** @param {PageData} data */
function timeOf({ startMs, durationNs }) {
  const span = durationNs === undefined ? null : lengthOf(durationNs);

  return startMs === undefined ? span : `${span} from ${clockTime(startMs)} ${zoneName(startMs)}`;
}

/** @param {PageData} data */
function nameOf(data) {
  return data.isLive || data.startMs !== undefined ? data.name : baseName(data.name);
}

/** @param {PageData} before @param {PageData} after */
function showComparedHeader(before, after) {
  const names = [...new Set([nameOf(before), nameOf(after)])].join(" → ");
  const [first, second] = [before, after].map((data) =>
    [`${count(data.samples)} samples`, timeOf(data)].filter(Boolean).join(" in ")
  );

  document.title = `${names}, compared – pmud`;
  byId("name").textContent = names;
  byId("summary").textContent = `Before: ${first} · After: ${second}`;
  byId("stacks").after(make("p", "quiet scope-note", "The sections below are of the later side alone."));
}

/** @param {PageData} data @param {string} prefix */
function showWarnings(data, prefix) {
  const warnings = [
    data.damage && `${data.damage}. What was whole is shown.`,
    data.lost > 0 ? `Up to ${count(data.lost)} samples were lost, and are in none of these figures.` : null,
    data.framesLeftOut > 0
      ? `The flame graph and its search lack the ${count(data.framesLeftOut)} narrowest frames.`
      : null,
  ];

  for (const text of warnings) if (text) byId("warnings").append(make("p", "warning", prefix + text));
}

/** @param {PageData} data */
function showHeader(data) {
  const facts = [`${count(data.samples)} samples`, timeOf(data), data.host, data.cpu];
  const name = nameOf(data);

  document.title = `${name} – pmud`;
  byId("name").textContent = name;
  byId("summary").textContent = facts.filter(Boolean).join(" · ");
}

/**
 * A report's notes, without those that the page shows already, such as those on missing symbols.
 * For a live source, advice on perf's options is left out too.
 * @param {PageData} data
 * @param {?BaseReport | undefined} report
 */
function notesOf(data, report) {
  const shown = /^(No symbols|Only [\d.]+% of)/;
  const isNew = (/** @type {string} */ note) => !data.notes.includes(note) && !shown.test(note);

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
  const data = /** @type {PageData} */ (readJson("data"));
  const additions = /** @type {Additions} */ (readJson("additions"));

  if (additions.before) {
    showComparedHeader(additions.before, data);
    showWarnings(additions.before, "Before: ");
  } else {
    showHeader(data);
  }
  showWarnings(data, additions.before ? "After: " : "");
  for (const show of [showMemory, showLines, showBranches, showMetadata]) show(data);
  new StacksView(data, additions);
}

main();

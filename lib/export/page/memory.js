// The memory report: levels, latency, instructions, and contended cache lines.
/* global unsupportedNote, make, byId, percent, count, short, baseName, bar, codeOf, keyNumbers, table, panel,
   leaveEmpty, omittedFrom */
/* exported showMemory, showLines */
"use strict";

const HISTOGRAM_HEIGHT = 160;
const LINES_SHOWN = 10;
const WORD_SIZE = 8;

/** @param {?string} level */
function levelClass(level) {
  if (!level) return "";
  if (/^(L[012]|LFB|L2 MHB)$/.test(level)) return "near";
  return /^(L[34]|L[12] miss|any cache|memory-side cache)$/.test(level) ? "middle" : "far";
}

/** @type {Record<string, string>} */
const OPERATIONS = {
  load: "Loads",
  store: "Stores",
  prefetch: "Prefetches",
  execute: "Instruction fetches",
};

/** @param {MemoryTables} report */
function operationsOf(report) {
  return OPERATIONS[report.scope.operation || ""] || "Accesses";
}

/** @param {MemoryTables} report */
function latencyHeading(report) {
  return report.scope.missesOnly ? "Mean cycles of a miss" : "Mean cycles";
}

/**
 * The rows of this operation. The top-level report's levels include those of other operations.
 * @param {MemoryTables} report
 */
function levelsOf(report) {
  return report.levels.filter((row) => row.operation === report.scope.operation);
}

/** @param {MemoryTables} report */
function levelsPanel(report) {
  const rows = levelsOf(report);

  return panel(
    "Where the data was found",
    table(
      rows,
      [
        ["Level", "word", (row) => row.level || "unknown"],
        [operationsOf(report), "", (row) => bar(row.events, report.events, levelClass(row.level))],
        ["Samples", "number wide", (row) => count(row.samples)],
        [latencyHeading(report), "number", (row) => count(row.meanLatency)],
      ],
      0,
      rows.length
    )
  );
}

/** @param {Latency} latency @param {boolean} missesOnly */
function latencyPanel(latency, missesOnly) {
  const most = Math.max(1, ...latency.histogram.map((bucket) => bucket.events));
  const columns = latency.histogram.map((bucket) => {
    const fill = make("i", "");
    const share = bucket.samples > 0 ? percent(bucket.events, latency.events) : "";
    const from = make("span", "", `${short(bucket.from)}+`);
    const column = make("div", "", make("span", "", share), fill, from);

    fill.style.height = `${Math.ceil((HISTOGRAM_HEIGHT * bucket.events) / most)}px`;
    column.title = `${count(bucket.from)} to ${count(bucket.to)} cycles: ${count(bucket.samples)} samples`;
    return column;
  });

  const title = `Latency of ${missesOnly ? "the loads that missed L1" : "loads"}, in cycles`;

  return panel(title, make("div", "histogram", ...columns));
}

/** @param {MemoryTables} report */
function memorySummary(report) {
  /** @type {[string, string][]} */
  const pairs = [[count(report.scope.samples), "samples"]];
  const translated = report.tlb.filter((row) => row.result);
  const missed = translated.find((row) => row.result === "miss");
  const { latency, locked, contended } = report;

  if (latency) {
    const unit = report.scope.missesOnly ? "cycles of an L1 miss" : "cycles";

    pairs.push([count(latency.p50), `${unit}, median`], [count(latency.p99), `${unit}, 99th percentile`]);
  }
  if (translated.length > 0) {
    const known = translated.reduce((sum, row) => sum + row.events, 0);

    pairs.push([percent(missed ? missed.events : 0, known), "missed the TLB"]);
  }
  if (locked) pairs.push([percent(locked.share || 0, 1), "locked"]);
  if (contended) pairs.push([percent(contended.share || 0, 1), "contended"]);
  return keyNumbers(pairs);
}

/** @param {MemoryTables} report */
function instructionsPanel(report) {
  const waiting = report.scope.missesOnly ? "Of waiting for misses" : "Of all waiting";

  return panel(
    report.latency ? "Instructions that waited longest" : "Instructions",
    table(
      report.instructions,
      [
        ["Instruction", "name", (row) => codeOf(row.code)],
        report.latency
          ? [waiting, "share", (row) => bar(row.latencyShare || 0, 1)]
          : [operationsOf(report), "share", (row) => bar(row.events, report.events)],
        report.latency
          ? [latencyHeading(report), "number", (row) => count(row.meanLatency)]
          : ["Samples", "number", (row) => count(row.samples)],
      ],
      omittedFrom(report, "instructions")
    )
  );
}

/** @param {?string} path */
function mappingOf(path) {
  const element = make("code", "", path === "//anon" ? "[anonymous]" : baseName(path));

  element.title = path || "No mapping was recorded at that address.";
  return element;
}

/** @param {MemoryTables} report */
function mappingsPanel(report) {
  return panel(
    "Data",
    table(
      report.mappings,
      [
        ["Mapping", "name", (row) => mappingOf(row.mapping)],
        [operationsOf(report), "share", (row) => bar(row.events, report.events)],
        report.latency
          ? [latencyHeading(report), "number", (row) => count(row.meanLatency)]
          : ["Samples", "number", (row) => count(row.samples)],
      ],
      omittedFrom(report, "mappings")
    )
  );
}

/** @param {MemoryTables} report */
function headingOf(report) {
  const { event, minLatency } = report.scope;
  const threshold = minLatency ? ` that took at least ${count(minLatency)} cycles` : "";

  return make("h3", "scope", operationsOf(report) + threshold, " ", make("code", "quiet", event));
}

/**
 * The tables of one event and operation. Every share in them is relative to that pair alone.
 * @param {MemoryTables} report
 * @param {boolean} withHeading
 */
function tablesOf(report, withHeading) {
  const { scope, latency } = report;
  const hasLevels = levelsOf(report).some((row) => row.level);
  const whole = make("div", "tables", withHeading ? headingOf(report) : null);

  if (hasLevels || latency) {
    const levels = hasLevels ? levelsPanel(report) : null;
    const histogram = latency && latencyPanel(latency, scope.missesOnly);

    whole.append(memorySummary(report), make("div", "columns", levels, histogram));
  } else {
    const origin = `${count(scope.samples)} samples of ${scope.event}`;

    whole.append(make("p", "quiet", `From ${origin}, which tell no levels or latencies.`));
  }
  whole.append(make("div", "columns", instructionsPanel(report), mappingsPanel(report)));
  return whole;
}

/** @param {PageData} data */
function showMemory(data) {
  const section = byId("memory");
  const report = data.memory;

  if (!report) {
    const remedy = data.isLive ? "A profile's [Memory] section" : "perf mem record";
    const why = unsupportedNote(data, "[Memory]") || `${remedy} takes them.`;

    leaveEmpty(section, `There are no samples of loads and stores. ${why}`);
    return;
  }

  for (const tables of [report, ...report.others]) {
    section.append(tablesOf(tables, report.others.length > 0 || tables.scope.operation !== null));
  }
}

/**
 * Guesses the kind of sharing. A sample lacks the access's size, and few accesses are sampled.
 * @param {CacheLine} line
 */
function sharingHint(line) {
  /** @type {Map<number, Set<number | undefined>>} */
  const threadsAt = new Map();

  for (const { offset, tid } of line.accesses) {
    threadsAt.set(offset, (threadsAt.get(offset) || new Set()).add(tid));
  }
  if (line.threads < 2) return "one thread seen";

  const shared = [...threadsAt.values()].filter((threads) => threads.size > 1).length;

  if (shared === 0) return "looks like false sharing";
  return shared === threadsAt.size ? "threads share the same data" : "some data is shared";
}

/** @param {Access} access */
function wordsOf(access) {
  const touched = Math.floor(access.offset / WORD_SIZE);
  const words = Array.from({ length: 64 / WORD_SIZE }, (_, i) => make("i", i === touched ? "touched" : ""));

  return make("div", access.stores > 0 ? "line far" : "line", ...words);
}

/**
 * The periods of the contended loads, or stores, on all lines.
 * @param {MemoryReport} report
 * @param {boolean} ofStores
 */
function contendedEvents(report, ofStores) {
  const tables = [report, ...report.others].find((each) => (each.scope.operation === "store") === ofStores);

  return tables && tables.contended ? tables.contended.events : 0;
}

/** @param {CacheLine} line @param {MemoryReport} report */
function lineDetails(line, report) {
  const byStores = line.hitm + line.peer === 0;
  const events = byStores ? line.contendedStoreEvents : line.contendedEvents;
  /** @type {[string, string, (row: Access) => string][]} */
  const storeHitm = [["Store HITM", "number wide", (row) => count(row.contendedStores)]];
  const facts = [
    byStores ? "of the contended stores, and in no load" : null,
    `${count(line.threads)} ${line.threads === 1 ? "thread" : "threads"}`,
    line.remoteHitm > 0 ? `${count(line.remoteHitm)} HITM from another socket` : null,
    line.mapping && mappingOf(line.mapping).textContent,
  ];

  return make(
    "details",
    "",
    make(
      "summary",
      "",
      make("strong", "", percent(events, contendedEvents(report, byStores))),
      make("code", "", line.address),
      make("span", "quiet", facts.filter(Boolean).join(" · ")),
      make("span", "tag", sharingHint(line))
    ),
    table(line.accesses, [
      ["Offset", "number", (row) => String(row.offset)],
      ["Word (red if stored to)", "share wide", wordsOf],
      ["Thread", "word", (row) => `${row.comm || ""} ${row.tid === undefined ? "" : row.tid}`],
      ["Instruction", "name", (row) => codeOf(row.code)],
      ["HITM", "number", (row) => count(row.hitm + row.peer)],
      ["Loads", "number wide", (row) => count(row.loads)],
      ["Stores", "number", (row) => count(row.stores)],
      ...(line.contendedStores > 0 ? storeHitm : []),
      [latencyHeading(report), "number wide", (row) => count(row.meanLatency)],
    ])
  );
}

/** @param {PageData} data */
function showLines(data) {
  const section = byId("lines");
  const report = data.memory;

  if (!report || (!report.contended && report.cacheLines.length === 0)) {
    const why = report && report.notes.find((note) => note.includes("cannot report"));

    leaveEmpty(section, why || "Unknown: no sample tells what other cores' caches held.");
    return;
  }
  if (report.cacheLines.length === 0) {
    leaveEmpty(section, "No sampled load found its line modified in another core's cache.");
    return;
  }

  const lines = report.cacheLines.slice(0, LINES_SHOWN).map((line) => lineDetails(line, report));
  const omitted = report.cacheLines.length - lines.length + omittedFrom(report, "cacheLines");

  lines[0].open = true;
  section.append(
    make("p", "quiet", "By their share of the loads that found the line in another core's cache (HITM)."),
    ...lines
  );
  if (omitted > 0) section.append(make("p", "quiet", `${count(omitted)} more are left out.`));
}

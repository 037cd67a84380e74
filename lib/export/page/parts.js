// The building blocks of every section. Names reach the page only as text nodes, never as markup.
/* exported unsupportedNote, byId, percent, count, short, amount, baseName, bar, codeOf, keyNumbers,
   clockTime, zoneName, table, panel, leaveEmpty, omittedFrom */
"use strict";

const INITIAL_ROWS = 10;

/** @typedef {Node | string | null} Content */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...Content} children
 */
function make(tag, className, ...children) {
  const element = document.createElement(tag);

  if (className) element.className = className;
  for (const child of children) if (child !== null) element.append(child);
  return element;
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {number} part @param {number} whole */
function percent(part, whole) {
  if (!(whole > 0)) return "–";
  return part > 0 && part < whole / 2000 ? "<0.1%" : `${((100 * part) / whole).toFixed(1)}%`;
}

/** @param {number | undefined} number */
function count(number) {
  return number === undefined ? "–" : Math.round(number).toLocaleString("en-US");
}

/** @param {number} number @param {string[]} suffixes Each is 1,000 times the one before. */
function short(number, suffixes = ["", "k", "M", "G", "T", "P"]) {
  let step = 0;

  for (; number >= 999.5 && step + 1 < suffixes.length; step++) number /= 1000;
  return `${number < 999.5 ? Number(number.toPrecision(3)) : count(number)}${suffixes[step]}`;
}

/** @param {number} events @param {boolean} isTime */
function amount(events, isTime) {
  return isTime ? short(events, [" ns", " µs", " ms", " s"]) : `${short(events)} events`;
}

/**
 * "2024-03-09 14:05:00", in the reader's zone.
 * @param {number} ms Since 1970.
 */
function clockTime(ms) {
  // The page's start is cut to a millisecond, so a whole second may come out just short.
  const local = new Date(ms + 2 - new Date(ms).getTimezoneOffset() * 60000);

  return local.toISOString().slice(0, 19).replace("T", " ");
}

/**
 * "UTC" or "UTC+05:30".
 * @param {number} ms
 */
function zoneName(ms) {
  const minutes = -new Date(ms).getTimezoneOffset();
  const offset = new Date(Math.abs(minutes) * 60000).toISOString().slice(11, 16);

  return minutes === 0 ? "UTC" : `UTC${minutes > 0 ? "+" : "−"}${offset}`;
}

/** @param {?string} path */
function baseName(path) {
  return path ? path.slice(path.lastIndexOf("/") + 1) : "unknown";
}

/** @param {number} part @param {number} whole @param {string} tone */
function bar(part, whole, tone = "") {
  const fill = make("i", "");

  fill.style.width = `${whole > 0 ? (100 * part) / whole : 0}%`;
  return make("div", `bar ${tone}`, make("span", "", percent(part, whole)), make("div", "", fill));
}

/** @param {Code} code */
function codeOf(code) {
  const offset = code.symbolOffset ? `+0x${code.symbolOffset.toString(16)}` : "";
  const name = code.symbol ? code.symbol + offset : code.address || code.offset || "unknown";
  const place = code.source ? `${baseName(code.source)}:${code.line}` : baseName(code.file);
  const element = make("span", "", make("code", "", name), " ", make("span", "quiet", place));

  element.title = [code.source, code.file, code.address].filter(Boolean).join("\n");
  return element;
}

/** @param {[value: string, meaning: string][]} pairs */
function keyNumbers(pairs) {
  return make(
    "div",
    "figures",
    ...pairs.map(([value, meaning]) =>
      make("p", "", make("strong", "", value), make("span", "quiet", meaning))
    )
  );
}

/**
 * @template Row
 * @param {Row[]} rows
 * @param {[heading: string, className: string, cell: (row: Row) => Content][]} columns
 * @param {number} omitted How many rows the report left out.
 * @param {number} initialRows
 */
function table(rows, columns, omitted = 0, initialRows = INITIAL_ROWS) {
  const head = make("tr", "", ...columns.map(([text, style]) => make("th", style, text)));
  const body = make("tbody", "");
  const whole = make("div", "table", make("table", "", make("thead", "", head), body));
  const rest = make("p", "quiet", omitted > 0 ? `${count(omitted)} more are left out.` : null);
  const more = make("button", "more", `Show ${count(rows.length - initialRows)} more`);

  /** @param {Row[]} some */
  function add(some) {
    for (const row of some) {
      body.append(make("tr", "", ...columns.map(([, style, cell]) => make("td", style, cell(row)))));
    }
  }

  add(rows.slice(0, initialRows));
  whole.append(rows.length > initialRows ? more : rest);
  more.addEventListener("click", () => {
    add(rows.slice(initialRows));
    more.replaceWith(rest);
  });
  return whole;
}

/** @param {BaseReport | MemoryTables} report @param {string} name */
function omittedFrom(report, name) {
  const entry = report.omitted.find((each) => each.table === name);

  return entry ? entry.rows : 0;
}

/** @param {string} title @param {...Content} contents */
function panel(title, ...contents) {
  return make("div", "", make("h3", "", title), ...contents);
}

/** @param {HTMLElement} section @param {string} reason */
function leaveEmpty(section, reason) {
  section.classList.add("empty");
  section.append(make("p", "quiet", reason));
}

/**
 * Why a profile's section cannot run, if the daemon said so.
 * @param {PageData} data
 * @param {string} section
 */
function unsupportedNote(data, section) {
  return data.notes.find((note) => note.startsWith(`${section} cannot run`));
}

// The branches report: the worst mispredictions, and the hottest branches.
/* global make, byId, percent, count, bar, codeOf, keyNumbers, table, panel, leaveEmpty, omittedFrom,
   unsupportedNote */
/* exported showBranches */
"use strict";

/** @param {BranchSums} sums */
function missedEvents(sums) {
  return sums.mispredictedEvents || 0;
}

/** @param {BranchesReport} report @param {BranchSums} all */
function mispredictionsOf(report, all) {
  if (all.mispredicted === undefined) {
    return make("p", "quiet", "Unknown: this processor's branch records do not tell predictions.");
  }
  if (all.mispredicted === 0) return make("p", "quiet", "No sampled branch was mispredicted.");
  return table(
    report.mispredictions,
    [
      ["Branch", "name", (row) => codeOf(row.from)],
      ["Target", "name wide", (row) => codeOf(row.to)],
      ["Of all misses", "share", (row) => bar(missedEvents(row), missedEvents(all), "far")],
      ["Missed when taken", "number", (row) => percent(row.mispredictRate || 0, 1)],
      ["Misses", "number wide", (row) => count(row.mispredicted)],
    ],
    omittedFrom(report, "mispredictions")
  );
}

/** @param {PageData} data */
function showBranches(data) {
  const section = byId("branches");
  const report = data.branches;

  if (!report || !report.branches) {
    const remedy = data.isLive ? "A profile's [Branches] section" : "perf record -b";
    const why = unsupportedNote(data, "[Branches]") || `${remedy} takes them, where the processor can.`;

    leaveEmpty(section, `There are no branch stacks. ${why}`);
    return;
  }

  const all = report.branches;
  const rate = all.mispredictRate === undefined ? "–" : percent(all.mispredictRate, 1);

  section.append(
    keyNumbers([
      [count(all.count), "taken branches recorded"],
      [rate, "mispredicted"],
    ]),
    mispredictionsOf(report, all),
    panel(
      "Hottest branches",
      table(
        report.edges,
        [
          ["Branch", "name", (row) => codeOf(row.from)],
          ["Target", "name wide", (row) => codeOf(row.to)],
          ["Of all taken", "share", (row) => bar(row.events, all.events)],
          ["Records", "number", (row) => count(row.count)],
        ],
        omittedFrom(report, "edges"),
        5
      )
    )
  );
}

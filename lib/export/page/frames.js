// Trees of frames: of all samples, of some slices of time, or of two sides laid over each other.
// Stacks may be thousands of frames deep, so nothing here recurses.
/* exported newRoot, buildTree, mergeTrees, sumFunctions, eventsOfSlices */
"use strict";

/**
 * @typedef {object} Frame
 * @property {Label} label
 * @property {?Frame} parent
 * @property {Frame[]} children
 * @property {number} depth
 * @property {number} samples
 * @property {number} events
 * @property {number} own The events of the stacks that end here.
 * @property {number} size What its width is in proportion to.
 * @property {Sums} before In a comparison, the same for the earlier side. Otherwise zeros.
 */

/** @typedef {{samples: number, events: number, own: number}} Sums */

/** @param {Label} label @param {?Frame} parent @returns {Frame} */
function newFrame(label, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  const before = { samples: 0, events: 0, own: 0 };
  /** @type {Frame} */
  const frame = { label, parent, children: [], depth, samples: 0, events: 0, own: 0, size: 0, before };

  if (parent) parent.children.push(frame);
  return frame;
}

function newRoot() {
  return newFrame({ name: "all", detail: null, kind: "all" }, null);
}

/** @param {PageData} data @param {Slice[]} slices @returns {Sums[]} Those of each stored frame. */
function sumSlices(data, slices) {
  const all = data.frames.map(() => ({ samples: 0, events: 0, own: 0 }));

  for (const { sums } of slices) {
    for (let i = 0; i < sums.length; i += 3) {
      const sum = all[sums[i] < 0 ? ~sums[i] : sums[i]];

      sum.samples += sums[i + 1];
      sum.events += sums[i + 2];
      if (sums[i] >= 0) sum.own += sums[i + 2];
    }
  }
  for (let i = all.length - 1; i >= 0; i--) {
    const parent = all[data.frames[i][0]];

    if (!parent) continue;
    parent.samples += all[i].samples;
    parent.events += all[i].events;
  }
  return all;
}

/** @param {PageData} data @param {number} event @returns {number[]} Its events in each slice. */
function eventsOfSlices(data, event) {
  /** @type {number[]} */
  const events = [];

  for (const [parent, label] of data.frames) events.push(parent < 0 ? label : events[parent]);
  return data.slices.map(({ sums }) => {
    let total = 0;

    for (let i = 0; i < sums.length; i += 3) {
      if (events[sums[i] < 0 ? ~sums[i] : sums[i]] === event) total += sums[i + 2];
    }
    return total;
  });
}

/**
 * @param {PageData} data
 * @param {number} event Its index.
 * @param {?Slice[]} slices null for all samples.
 */
function buildTree(data, event, slices) {
  const sums = slices && sumSlices(data, slices);
  const root = newRoot();
  /** @type {Map<number, Frame>} */
  const frames = new Map();

  data.frames.forEach(([parentIndex, label, samples, events, own], index) => {
    const sum = sums ? sums[index] : { samples, events, own };
    const parent = frames.get(parentIndex);

    if (parentIndex < 0 ? label !== event : !parent || sum.samples === 0) return;
    frames.set(index, Object.assign(parent ? newFrame(data.labels[label], parent) : root, sum));
  });
  for (const frame of frames.values()) frame.size = frame.events;
  for (const frame of frames.values()) frame.children.sort((a, b) => b.size - a.size);
  return root;
}

/** @param {Frame} frame Whether it stands for a cgroup, a command or a kind of wait, and not for code. */
function isOwner(frame) {
  return ["cgroup", "command", "wait"].includes(frame.label.kind || "");
}

/**
 * Frames are matched by name, and each is as wide as its shares on both sides together, so that what
 * has gone can be seen too. Cgroups and commands are left out, since a deploy may rename them.
 * @param {Frame} before
 * @param {Frame} after
 * @param {Map<string, string>} stableNames
 */
function mergeTrees(before, after, stableNames) {
  const root = newRoot();
  /** @type {Map<Frame, Map<string, Frame>>} */
  const childrenByName = new Map([[root, new Map()]]);
  /** @type {Map<string, Label>} */
  const labels = new Map();

  /** @param {Frame} parent @param {Label} label */
  function childOf(parent, label) {
    const name = stableNames.get(label.name) || label.name;
    const children = /** @type {Map<string, Frame>} */ (childrenByName.get(parent));
    const shared = labels.get(name) || { ...label, name };
    const child = children.get(name) || newFrame(shared, parent);

    labels.set(name, shared);
    children.set(name, child);
    if (!childrenByName.has(child)) childrenByName.set(child, new Map());
    return child;
  }

  for (const side of [after, before]) {
    const stack = [{ frame: side, merged: root }];

    for (let next; (next = stack.pop()); ) {
      const { frame, merged } = next;
      const sums = side === after ? merged : merged.before;

      if (!isOwner(frame)) {
        sums.samples += frame.samples;
        sums.events += frame.events;
        sums.own += frame.own;
        merged.size += frame.events / side.events || 0;
      }
      for (const child of frame.children) {
        stack.push({ frame: child, merged: isOwner(child) ? merged : childOf(merged, child.label) });
      }
    }
  }
  for (const frame of childrenByName.keys()) frame.children.sort((a, b) => b.size - a.size);
  return root;
}

/** @typedef {{label: Label, own: number, ownBefore: number, total: number, depth: number}} FunctionSums */

/**
 * A function that calls itself counts once in its total.
 * @param {Frame} root
 * @returns {FunctionSums[]} Those that have samples of their own.
 */
function sumFunctions(root) {
  /** @type {Map<Label, FunctionSums>} */
  const functions = new Map();
  const stack = root.children.map((frame) => ({ frame, isLeaving: false }));

  for (let next; (next = stack.pop()); ) {
    const { frame, isLeaving } = next;
    const { label } = frame;
    const sums = functions.get(label) || { label, own: 0, ownBefore: 0, total: 0, depth: 0 };

    functions.set(label, sums);
    sums.depth += isLeaving ? -1 : 1;
    if (isLeaving) continue;
    sums.own += frame.own;
    sums.ownBefore += frame.before.own;
    if (sums.depth === 1) sums.total += frame.events;
    stack.push({ frame, isLeaving: true });
    for (const child of frame.children) stack.push({ frame: child, isLeaving: false });
  }
  return [...functions.values()].filter((sums) => sums.own + sums.ownBefore > 0);
}

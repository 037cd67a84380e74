// The flame graph. Only frames that are wide enough to see become elements. Stacks may be thousands
// of frames deep, so nothing here recurses.
/* global make, byId, percent, count, amount */
/* exported FlameGraph */
"use strict";

const ROW_HEIGHT = 21;
const PIXELS_TO_DRAW = 1;
const PIXELS_TO_NAME = 28;

/**
 * @typedef {object} Frame
 * @property {Label} label
 * @property {?Frame} parent
 * @property {Frame[]} children
 * @property {number} depth
 * @property {number} samples
 * @property {number} events
 * @property {number} own The events of the stacks that end here.
 */

/**
 * @param {PageData} data
 * @returns {Map<number, Frame>} The root of each event that has samples.
 */
function buildTrees(data) {
  /** @type {Frame[]} */
  const frames = [];
  const roots = new Map();

  for (const [parentIndex, labelIndex, samples, events, own] of data.frames) {
    const parent = parentIndex < 0 ? null : frames[parentIndex];
    const label = parent ? data.labels[labelIndex] : { name: "all", detail: null, kind: "all" };
    const depth = parent ? parent.depth + 1 : 0;
    const frame = { label, parent, children: [], depth, samples, events, own };

    frames.push(frame);
    if (parent) parent.children.push(frame);
    else roots.set(labelIndex, frame);
  }
  for (const frame of frames) frame.children.sort((a, b) => b.events - a.events);
  return roots;
}

/**
 * Varies the hue by name, so that neighbours differ and a name has the same colour everywhere.
 * @param {string} name
 */
function hueShift(name) {
  let hash = 0;

  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 65521;
  return (hash % 29) - 14;
}

/**
 * Names often contain regex syntax, so the text is a regular expression only between slashes.
 * @param {string} text
 * @returns {?(name: string) => boolean} null for an expression that is not valid.
 */
function matcherFor(text) {
  if (!/^\/.+\/$/.test(text)) return (name) => name.toLowerCase().includes(text.toLowerCase());
  try {
    const expression = new RegExp(text.slice(1, -1));

    return (name) => expression.test(name);
  } catch (error) {
    return null;
  }
}

class FlameGraph {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    this.roots = buildTrees(data);
    this.area = byId("flame");
    this.input = /** @type {HTMLInputElement} */ (byId("search"));
    this.resetButton = /** @type {HTMLButtonElement} */ (byId("reset"));
    this.event = data.events[data.defaultEvent];
    this.root = /** @type {Frame} */ (this.roots.get(data.defaultEvent));
    this.zoomed = this.root;
    this.width = 0;
    /** @type {Set<Label>} */
    this.matches = new Set();
    /** @type {Map<Frame, HTMLElement>} */
    this.elements = new Map();
    /** @type {WeakMap<object, Frame>} */
    this.frames = new WeakMap();
    this.listen();
  }

  listen() {
    /** @param {string} type @param {(frame: Frame, event: Event) => void} handle */
    const onFrame = (type, handle) =>
      this.area.addEventListener(type, (event) => {
        const frame = event.target && this.frames.get(event.target);

        if (frame) handle(frame, event);
      });

    onFrame("click", (frame) => this.zoom(frame, true));
    onFrame("mouseover", (frame) => this.describe(frame));
    onFrame("focusin", (frame) => this.describe(frame));
    onFrame("keydown", (frame, event) => this.move(frame, /** @type {KeyboardEvent} */ (event)));
    this.area.addEventListener("mouseleave", () => this.describe(this.zoomed));
    this.resetButton.addEventListener("click", () => this.zoom(this.root, true));
    this.input.addEventListener("input", () => this.search(this.input.value));
    document.addEventListener("keydown", (event) => {
      if (event.target === this.input) return;
      if (event.key === "Escape") this.zoom(this.root, this.area.contains(document.activeElement));
      if (event.key === "/") {
        event.preventDefault();
        this.input.focus();
      }
    });
    window.addEventListener("resize", () => {
      if (this.area.clientWidth !== this.width) this.draw();
    });
  }

  /** @param {number} index */
  showEvent(index) {
    this.event = this.data.events[index];
    this.root = this.zoomed = /** @type {Frame} */ (this.roots.get(index));
    this.search(this.input.value);
  }

  /** @param {Frame} frame @param {boolean} takeFocus */
  zoom(frame, takeFocus) {
    this.zoomed = frame;
    this.draw();
    if (takeFocus) /** @type {HTMLElement} */ (this.elements.get(frame)).focus();
  }

  /** @param {string} text */
  search(text) {
    const isMatch = text.trim() ? matcherFor(text.trim()) : () => false;
    const share = () => `${percent(this.matchedEvents(), this.root.events)} matched`;

    this.input.value = text;
    this.matches = new Set(this.data.labels.filter((label) => isMatch && isMatch(label.name)));
    byId("matched").textContent = !text.trim() ? "" : isMatch ? share() : "not a valid expression";
    this.area.classList.toggle("searching", this.matches.size > 0);
    this.draw();
  }

  /** A stack counts once, however many of its frames match. */
  matchedEvents() {
    const stack = [this.root];
    let events = 0;

    for (let frame; (frame = stack.pop()); ) {
      if (this.matches.has(frame.label)) events += frame.events;
      else for (const child of frame.children) stack.push(child);
    }
    return events;
  }

  /** @param {Frame} frame @param {KeyboardEvent} event */
  move(frame, event) {
    const siblings = frame.parent ? frame.parent.children : [frame];
    /** @type {Record<string, ?Frame | undefined>} */
    const neighbours = {
      ArrowUp: frame.parent,
      ArrowDown: frame.children.find((child) => this.elements.has(child)),
      ArrowLeft: siblings[siblings.indexOf(frame) - 1],
      ArrowRight: siblings[siblings.indexOf(frame) + 1],
    };
    const neighbour = neighbours[event.key];
    const element = neighbour && this.elements.get(neighbour);

    if (event.key in neighbours) event.preventDefault();
    if (element) element.focus();
  }

  /** @param {Frame} frame */
  describe(frame) {
    const facts = [
      `${percent(frame.events, this.root.events)} of ${this.event.name}`,
      amount(frame.events, this.event.isTime),
      `${count(frame.samples)} ${frame.samples === 1 ? "sample" : "samples"}`,
      frame.own > 0 ? `${percent(frame.own, this.root.events)} in itself` : null,
      frame.label.detail,
    ];
    const title = frame.parent
      ? make("code", "", frame.label.name)
      : make("span", "", "Click a frame to zoom. Callers are above.");

    byId("frame-details").replaceChildren(title, make("span", "quiet", facts.filter(Boolean).join(" · ")));
  }

  /** @param {Frame} frame @param {number} left @param {number} share Both are fractions of the width. */
  place(frame, left, share) {
    const { name, kind } = frame.label;
    const element = make("button", `frame ${kind}`, share * this.width < PIXELS_TO_NAME ? null : name);

    element.classList.toggle("match", this.matches.has(frame.label));
    element.classList.toggle("above", frame.depth < this.zoomed.depth);
    element.tabIndex = frame === this.zoomed ? 0 : -1;
    element.title = `${name} (${percent(frame.events, this.root.events)})`;
    element.style.left = `${100 * left}%`;
    element.style.width = `${100 * share}%`;
    element.style.top = `${frame.depth * ROW_HEIGHT}px`;
    element.style.setProperty("--shift", String(hueShift(name)));
    this.elements.set(frame, element);
    this.frames.set(element, frame);
    return element;
  }

  draw() {
    const drawn = document.createDocumentFragment();
    const stack = [{ frame: this.zoomed, left: 0, share: 1 }];
    let depth = 0;

    this.width = this.area.clientWidth;
    this.elements.clear();
    for (let above = this.zoomed.parent; above; above = above.parent) {
      drawn.prepend(this.place(above, 0, 1));
    }
    for (let next; (next = stack.pop()); ) {
      let left = next.left;

      drawn.append(this.place(next.frame, left, next.share));
      depth = Math.max(depth, next.frame.depth);
      for (const frame of next.frame.children) {
        const share = frame.events / this.zoomed.events;

        if (share * this.width >= PIXELS_TO_DRAW) stack.push({ frame, left, share });
        left += share;
      }
    }
    this.area.replaceChildren(drawn);
    this.area.style.height = `${(depth + 1) * ROW_HEIGHT}px`;
    this.resetButton.disabled = this.zoomed === this.root;
    this.describe(this.zoomed);
  }
}

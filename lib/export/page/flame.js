// The flame graph. Only frames that are wide enough to see become elements. Stacks may be thousands
// of frames deep, so nothing here recurses.
/* global make, byId, percent, count, amount, newRoot */
/* exported FlameGraph */
"use strict";

const ROW_HEIGHT = 21;
const PIXELS_TO_DRAW = 1;
const PIXELS_TO_NAME = 28;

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
  constructor() {
    this.area = byId("flame");
    this.input = /** @type {HTMLInputElement} */ (byId("search"));
    this.resetButton = /** @type {HTMLButtonElement} */ (byId("reset"));
    this.event = { name: "", isTime: false };
    this.root = newRoot();
    this.zoomed = this.root;
    /** @type {?Comparison} */
    this.comparison = null;
    this.width = 0;
    /** @type {(name: string) => boolean} */
    this.isMatch = () => false;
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

  /**
   * For another range of the same event, the zoom stays on the frame of the same path.
   * @param {Frame} root
   * @param {SampledEvent} event
   * @param {?Comparison} comparison Makes it a differential flame graph.
   */
  show(root, event, comparison) {
    const path = [];

    for (let frame = this.zoomed; frame.parent && event === this.event; frame = frame.parent) {
      path.push(frame.label.name);
    }
    this.root = this.zoomed = root;
    for (const name of path.reverse()) {
      const child = this.zoomed.children.find(({ label }) => label.name === name);

      if (!child) break;
      this.zoomed = child;
    }
    this.event = event;
    this.comparison = comparison;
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

    this.input.value = text;
    this.isMatch = isMatch || (() => false);

    const [before, after] = this.matchedEvents();
    const result = isMatch ? `${this.shareText(before, after)} matched` : "not a valid expression";

    byId("matched").textContent = text.trim() ? result : "";
    this.area.classList.toggle("searching", before + after > 0);
    this.draw();
  }

  /** Of the earlier side and of this one. A stack counts once, however many of its frames match. */
  matchedEvents() {
    const stack = [...this.root.children];
    const events = [0, 0];

    for (let frame; (frame = stack.pop()); ) {
      if (this.isMatch(frame.label.name)) {
        events[0] += frame.before.events;
        events[1] += frame.events;
      } else {
        for (const child of frame.children) stack.push(child);
      }
    }
    return events;
  }

  /** @param {number} before Events, which count only in a comparison. @param {number} after */
  shareText(before, after) {
    const share = percent(after, this.root.events);

    return this.comparison ? `${percent(before, this.root.before.events)} → ${share}` : share;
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
    const { before } = frame;
    const samples = `${count(frame.samples)} ${frame.samples === 1 ? "sample" : "samples"}`;
    const isNoise = this.comparison && frame.parent && !this.comparison.changeOf(before.events, frame.events);
    const facts = [
      `${this.shareText(before.events, frame.events)} of ${this.event.name}`,
      isNoise ? "no change beyond sampling noise" : null,
      this.comparison ? null : amount(frame.events, this.event.isTime),
      this.comparison ? `${count(before.samples)} → ${samples}` : samples,
      frame.own + before.own > 0 ? `${this.shareText(before.own, frame.own)} in itself` : null,
      frame.label.detail,
    ];
    const advice = this.comparison ? "A frame is as wide as its two shares together." : "Callers are above.";
    const title = frame.parent
      ? make("code", "", frame.label.name)
      : make("span", "", `Click a frame to zoom. ${advice}`);

    byId("frame-details").replaceChildren(title, make("span", "quiet", facts.filter(Boolean).join(" · ")));
  }

  /** @param {Frame} frame @param {number} left @param {number} share Both are fractions of the width. */
  place(frame, left, share) {
    const { name, kind } = frame.label;
    const element = make("button", `frame ${kind}`, share * this.width < PIXELS_TO_NAME ? null : name);

    element.classList.toggle("match", frame.parent !== null && this.isMatch(name));
    element.classList.toggle("above", frame.depth < this.zoomed.depth);
    element.tabIndex = frame === this.zoomed ? 0 : -1;
    element.title = `${name} (${this.shareText(frame.before.events, frame.events)})`;
    element.style.left = `${100 * left}%`;
    element.style.width = `${100 * share}%`;
    element.style.top = `${frame.depth * ROW_HEIGHT}px`;
    if (this.comparison) this.colourByChange(element, frame, this.comparison);
    else element.style.setProperty("--shift", String(hueShift(name)));
    this.elements.set(frame, element);
    this.frames.set(element, frame);
    return element;
  }

  /** @param {HTMLElement} element @param {Frame} frame @param {Comparison} comparison */
  colourByChange(element, frame, comparison) {
    const change = comparison.changeOf(frame.before.events, frame.events);
    const larger = Math.max(frame.before.events / this.root.before.events, frame.events / this.root.events);

    element.classList.toggle("grew", change > 0);
    element.classList.toggle("shrank", change < 0);
    element.style.setProperty("--strength", String(Math.abs(change) / larger || 0));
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
        const share = frame.size / this.zoomed.size;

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

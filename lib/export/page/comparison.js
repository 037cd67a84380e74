// Tells a change of a share from sampling noise. A range is chosen in the page, so the page must do
// that itself. The test and its constants are those of pmuctl diff, in cli/diff.
/* exported Comparison */
"use strict";

const FALSE_ALARM_CHANCE = 0.001;
const SHARE_CHANGE_MIN = 0.001;
const ODDS_RATIO_MIN = 1.1;

/**
 * How many times fewer observations the samples are worth, because their periods are unequal.
 * @param {SampledEvent} event
 */
function unevennessOf(event) {
  const rows = event.stacks ? event.stacks.symbols : [];
  const periods = rows.map((row) => row.events / (row.effectiveSamples || row.samples) || 0);

  return Math.max(1, ...periods.map((period) => (period * event.samples) / event.events));
}

/**
 * One cell's term of a G-test, with Yates's correction.
 * @param {number} seen
 * @param {number} expected
 */
function gTerm(seen, expected) {
  const corrected = seen - Math.sign(seen - expected) * Math.min(Math.abs(seen - expected), 0.5);

  return corrected > 0 ? 2 * corrected * Math.log(corrected / expected) : 0;
}

/**
 * An upper bound of the p-value, which is close where that is small.
 * @param {number} statistic
 */
function pValue(statistic) {
  return statistic > 0 ? Math.exp(-statistic / 2) / Math.sqrt((Math.PI * statistic) / 2) : 1;
}

class Comparison {
  /** @param {Frame} root From mergeTrees(). @param {SampledEvent[]} events Of both sides. */
  constructor(root, events) {
    const unevenness = Math.max(...events.map(unevennessOf));
    const stack = [root];

    this.root = root;
    this.observations = [root.before.samples / unevenness, root.samples / unevenness];
    this.frameCount = 0;
    for (let frame; (frame = stack.pop()); this.frameCount++) {
      for (const child of frame.children) stack.push(child);
    }
  }

  /**
   * The change of a share, or 0 if sampling can explain it.
   * @param {number} before Events.
   * @param {number} after
   * @param {number} testCount How many such questions are asked.
   */
  changeOf(before, after, testCount = this.frameCount) {
    const shares = [before / this.root.before.events, after / this.root.events];
    const [less, more] = [Math.min(...shares), Math.max(...shares)];
    const [first, second] = this.observations;
    const pooled = (shares[0] * first + shares[1] * second) / (first + second);
    let statistic = 0;

    if (!(more - less >= SHARE_CHANGE_MIN)) return 0;
    if (more * (1 - less) < ODDS_RATIO_MIN * less * (1 - more)) return 0;
    this.observations.forEach((n, i) => {
      statistic += gTerm(shares[i] * n, pooled * n) + gTerm((1 - shares[i]) * n, (1 - pooled) * n);
    });
    return pValue(statistic) < FALSE_ALARM_CHANCE / testCount ? shares[1] - shares[0] : 0;
  }
}

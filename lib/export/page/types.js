// The types of the JSON that html.c puts in the page. The reports' members are those of io.pmud.reports.

/**
 * @typedef {object} PageData
 * @property {string} version
 * @property {string} name
 * @property {boolean} isLive
 * @property {?string} host
 * @property {?string} cpu
 * @property {?string} architecture
 * @property {?string} kernel
 * @property {number} samples
 * @property {number} lost
 * @property {number} [durationNs]
 * @property {number} [startMs]
 * @property {?string} damage
 * @property {string[]} notes
 * @property {Label[]} labels
 * @property {StoredFrame[]} frames A parent comes before its children.
 * @property {number} framesLeftOut
 * @property {Slice[]} slices Those that have samples, oldest first.
 * @property {SampledEvent[]} events
 * @property {number} defaultEvent
 * @property {?MemoryReport} memory
 * @property {?BranchesReport} branches
 */

/**
 * from and to are milliseconds from the start of the page's time. sums is triples of a frame's index,
 * and the samples and events that end there. ~index is for those that end in a frame below it that
 * was left out.
 * @typedef {{from: number, to: number, sums: number[]}} Slice
 */

/**
 * What pmuctl adds to the page.
 * @typedef {object} Additions
 * @property {PageData} [before] The earlier side of a comparison.
 * @property {[string, string][]} [stableNames] A name, and what it is matched by, where they differ.
 * @property {(?Counters)[]} [counters] For each side.
 */

/**
 * A series has a value and a state for each interval. The state is null where it was not counted.
 * @typedef {{name: string, unit: string, isMetric: boolean, values: (?number)[], states: (?string)[]}} Series
 * @typedef {{intervals: [from: number, to: number][], owners: {name: string, series: Series[]}[]}} Counters
 */

/** @typedef {{name: string, detail: ?string, kind: string}} Label */

/**
 * A root has the parent -1, and its event's index for a label.
 * @typedef {[parent: number, label: number, samples: number, events: number, own: number]} StoredFrame
 */

/**
 * @typedef {object} SampledEvent
 * @property {string} name
 * @property {number} samples
 * @property {number} events
 * @property {boolean} isTime
 * @property {number} precise
 * @property {?string} fallback
 * @property {BaseReport} [stacks]
 */

/** @typedef {{samples: number, events: number, effectiveSamples?: number, meanLatency?: number}} Share */
/** @typedef {Share & {symbol: ?string, file: ?string, start?: string, build?: number, totalEvents?: number}} FunctionRow */

/**
 * @typedef {object} BaseReport
 * @property {number} samples
 * @property {number} events
 * @property {{event: string, samples: number}[]} sources
 * @property {FunctionRow[]} symbols
 * @property {{wholeShare: number, cut: {samples: number, text: string}[]}} [unwinding]
 * @property {{table: string, rows: number}[]} omitted
 * @property {string[]} notes
 */

/**
 * @typedef {object} Code
 * @property {?string} symbol
 * @property {?string} file
 * @property {number} [symbolOffset]
 * @property {string} [address]
 * @property {string} [offset]
 * @property {string} [source]
 * @property {number} [line]
 */

/**
 * @typedef {object} Latency
 * @property {number} events
 * @property {number} p50
 * @property {number} p90
 * @property {number} p99
 * @property {number} max
 * @property {(Share & {from: number, to: number})[]} histogram
 */

/** @typedef {Share & {loads: number, stores: number, hitm: number, remoteHitm: number, peer: number, contendedStores: number}} Traffic */
/** @typedef {Traffic & {offset: number, tid?: number, comm: ?string, code: Code}} Access */
/** @typedef {Traffic & {address: string, mapping: ?string, contendedEvents: number, contendedStoreEvents: number, threads: number, accesses: Access[]}} CacheLine */

/** @typedef {{operation: ?string, event: string, samples: number, minLatency?: number, missesOnly: boolean}} Scope */

/**
 * The tables of one event and operation.
 * @typedef {object} MemoryTables
 * @property {Scope} scope
 * @property {number} events
 * @property {{table: string, rows: number}[]} omitted
 * @property {(Share & {operation: ?string, level: ?string})[]} levels
 * @property {?Latency} latency
 * @property {(Share & {result: ?string})[]} tlb
 * @property {?(Share & {share?: number})} locked
 * @property {?(Share & {share?: number})} contended
 * @property {(Share & {code: Code, latencyShare?: number})[]} instructions
 * @property {(Share & {mapping: ?string})[]} mappings
 */

/** @typedef {BaseReport & MemoryTables & {cacheLines: CacheLine[], others: MemoryTables[]}} MemoryReport */

/** @typedef {{count: number, events: number, mispredicted?: number, mispredictedEvents?: number, mispredictRate?: number}} BranchSums */
/** @typedef {BranchSums & {from: Code, to: Code, type: ?string}} Edge */
/** @typedef {BaseReport & {branches: ?BranchSums, edges: Edge[], mispredictions: Edge[]}} BranchesReport */

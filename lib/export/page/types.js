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
 * @property {SampledEvent[]} events
 * @property {number} defaultEvent
 * @property {?MemoryReport} memory
 * @property {?BranchesReport} branches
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

/** @typedef {{samples: number, events: number, meanLatency?: number}} Share */
/** @typedef {Share & {symbol: ?string, file: ?string, totalEvents?: number}} FunctionRow */

/**
 * @typedef {object} BaseReport
 * @property {number} samples
 * @property {number} events
 * @property {{event: string, samples: number}[]} sources
 * @property {FunctionRow[]} symbols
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

/* The [Daemon] section of pmud.conf. */
#pragma once

#include "lib/config/diagnostics.h"

#include <limits.h>
#include <pmud/error.h>

/*
 * How cgroups are counted. BACKEND_KERNEL opens a perf event for each cgroup, CPU and event.
 * BACKEND_SHARED opens one set on each CPU, and attributes its counts to cgroups with BPF.
 */
enum backend_choice {
	BACKEND_AUTO,
	BACKEND_KERNEL,
	BACKEND_SHARED,
};

struct settings {
	enum backend_choice backend;
	uint32_t max_cgroups;
	/* How long the final totals of a removed cgroup stay readable. */
	uint64_t keep_gone_ns;
	/* Bytes. */
	uint64_t kernel_memory_max;
	uint64_t per_cpu_memory_max;
	/* How long samples are kept. */
	uint64_t history_ns;
	/* Bytes. */
	uint64_t history_memory_max;
	uint64_t symbol_memory_max;
	uint64_t unwind_memory_max;
	/* The history on disk. A retention of 0 turns it off. */
	uint64_t retention_ns;
	uint64_t disk_max;
	uint64_t record_interval_ns;
	/* The share of one CPU that collecting samples may take. */
	double cpu_budget;
	/* The directory of Intel's event tables, or empty for the standard directories. */
	char tables[PATH_MAX];
};

struct settings settings_default(void);

/*
 * Returns false, and leaves *ret unchanged, if the file cannot be used. diagnostics has the
 * reasons.
 */
bool settings_load(const char *path, struct settings *ret, struct diagnostics *diagnostics);

const char *backend_choice_name(enum backend_choice choice);
int backend_choice_parse(const char *text, enum backend_choice *ret, struct pmud_error *error);

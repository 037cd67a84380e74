/* The [Daemon] section of pmud.conf. */
#pragma once

#include "lib/config/diagnostics.h"

#include <limits.h>
#include <pmud/error.h>

enum backend_choice {
	BACKEND_AUTO,
	BACKEND_KERNEL,
	BACKEND_SHARED,
};

struct settings {
	enum backend_choice backend;
	uint32_t max_cgroups;
	uint64_t keep_gone_ns;
	/* Bytes. */
	uint64_t kernel_memory_max;
	uint64_t history_ns;
	/* Bytes. */
	uint64_t history_memory_max;
	uint64_t symbol_memory_max;
	/* The share of one CPU that collecting samples may take. */
	double cpu_budget;
	/* Empty for the standard directories. */
	char tables[PATH_MAX];
};

struct settings settings_default(void);

/* Leaves *ret alone, and returns false, if diagnostics holds a reason not to use the file. */
bool settings_load(const char *path, struct settings *ret, struct diagnostics *diagnostics);

const char *backend_choice_name(enum backend_choice choice);
int backend_choice_parse(const char *text, enum backend_choice *ret, struct pmud_error *error);

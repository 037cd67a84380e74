/*
 * For pmuctl check: checks profiles once more for each CPU model that their CPU= settings name, and
 * merges the results.
 */
#pragma once

#include "cli/check/host.h"

struct check_models {
	/* The main host of the check: this one, or the one that --cpu and --sysfs describe. */
	const struct check_host *own;
	/* One for each model that any file names, except the model of own. */
	struct check_host *hosts;
	size_t count;
	/* For each file, the names of its models. */
	struct text_list *names;
};

int check_models_init(struct check_models *models, const struct check_host *own,
                      const struct text_list *paths);
void check_models_deinit(struct check_models *models);

/* In each of these, file is an index into the paths given to check_models_init(). */

/* The host of the first model that the file names and is usable on, or NULL. */
const struct check_host *check_models_first(const struct check_models *models, size_t file);

/*
 * The problems on own and on all the models. If only some models have a problem, its message names
 * them.
 */
int check_models_problems(const struct check_models *models, size_t file, struct diagnostics *ret);

/* Prints a line for each group of models on which the events fit alike, and for each assumption. */
int check_models_print(const struct check_models *models, size_t file);

/* Writes the members "models" and "assumptions". */
void check_models_write_json(struct buffer *out, const struct check_models *models, size_t file);

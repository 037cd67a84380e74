/*
 * The names and images of Docker's and Podman's containers, from the files of those engines.
 *
 * An engine's directory may be a link, as when it has been moved to another disk. Below it no link
 * is followed, and only a regular file is opened. A child process with no privilege reads it, so
 * nothing else that the file holds is ever in this process.
 */
#pragma once

#include "daemon/names/reader/wanted-names.h"

enum {
	N_PODMAN_FILES = 9
};

struct engine_files {
	struct file_version docker;
	struct file_version podman[N_PODMAN_FILES];
};

/* Reads the files that have changed. files starts as zero. */
void engine_files_read(struct engine_files *files, struct wanted_names *wanted);

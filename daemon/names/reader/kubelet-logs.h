/*
 * The names of pods and of their containers, from the names of the entries in the kubelet's two
 * directories of logs. No entry is opened or followed.
 */
#pragma once

#include "daemon/names/reader/wanted-names.h"

struct kubelet_logs {
	struct file_version pods;
	struct file_version containers;
};

/* Lists the directories that have changed. logs starts as zero. */
void kubelet_logs_read(struct kubelet_logs *logs, struct wanted_names *wanted);

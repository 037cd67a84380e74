/* The format of /proc/PID/maps, which readers pass on to the daemon as text. */
#pragma once

#include "lib/sample/record.h"

enum {
	PROC_MAPS_SIZE_MAX = 16 * 1024 * 1024,
	/* Enough for any path in /proc that is made of numbers and fixed names. */
	PROC_PATH_MAX = 96
};

/*
 * Parses the next well-formed line of *text, and moves *text past it. It overwrites the line, into
 * which ret->path points. Returns false at the end, and if *text is NULL.
 */
bool proc_maps_next(char **text, struct record_mmap *ret);

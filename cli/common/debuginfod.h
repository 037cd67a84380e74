/*
 * Downloads files by build-id from the servers in DEBUGINFOD_URLS, as gdb does. libdebuginfod needs
 * libcurl, which takes longer to load than most verbs take to run, so it is loaded at the first
 * download. pmud itself never uses it.
 */
#pragma once

#include "lib/sample/record-source.h"

bool debuginfod_is_enabled(void);

/*
 * Returns a descriptor of the file in libdebuginfod's cache, or a negative errno. After a failure
 * other than -ENOENT it prints the cause, and tries no more.
 */
int debuginfod_download(const struct build_id *id, bool is_debug_file);

static inline void debuginfod_offer(struct record_source *source)
{
	source->download = debuginfod_is_enabled() ? debuginfod_download : NULL;
}

#include "cli/common/debuginfod.h"

#include "cli/common/output.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#define LIBRARY "libdebuginfod.so.1"

typedef int (*find_function)(void *client, const unsigned char *id, int size, char **ret_path);

/* The library stays loaded, and its client keeps its connections, until pmuctl exits. */
static struct {
	bool has_failed;
	void *client;
	find_function find_debuginfo;
	find_function find_executable;
} library;

bool debuginfod_is_enabled(void)
{
	const char *urls = secure_getenv("DEBUGINFOD_URLS");

	return urls && urls[strspn(urls, " ")] != '\0';
}

static bool load_library(void)
{
	void *handle = dlopen(LIBRARY, RTLD_NOW);
	void *(*begin)(void) = handle ? dlsym(handle, "debuginfod_begin") : NULL;

	if (begin) {
		library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
		library.find_executable = dlsym(handle, "debuginfod_find_executable");
	}
	if (begin && library.find_debuginfo && library.find_executable)
		library.client = begin();
	if (!library.client)
		output_message("DEBUGINFOD_URLS is not used: %s", dlerror() ?: "out of memory");
	return library.client != NULL;
}

int debuginfod_download(const struct build_id *id, bool is_debug_file)
{
	if (!library.client && !library.has_failed)
		library.has_failed = !load_library();
	if (library.has_failed)
		return -ENOENT;

	const find_function find = is_debug_file ? library.find_debuginfo : library.find_executable;
	const int fd = find(library.client, id->bytes, id->size, NULL);

	/* -EFBIG is for one file that is over DEBUGINFOD_MAXSIZE. */
	if (fd < 0 && fd != -ENOENT && fd != -EFBIG) {
		output_message("no more is asked of DEBUGINFOD_URLS: %s", strerror(-fd));
		library.has_failed = true;
	}
	return fd;
}

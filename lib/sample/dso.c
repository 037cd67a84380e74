#include "lib/sample/dso.h"

#include "lib/base/array.h"
#include "lib/base/text.h"

#define MEMFD_PREFIX "/memfd:"

/* The kernel's names for memory that is not backed by a file on disk, and that can hold code. */
static const char *const anonymous_prefixes[] = {
	"//anon", "[anon", "[heap]", "/dev/zero", "/anon_hugepage", "/SYSV", "/memfd:doublemapper",
};

bool dso_is_named_like_library(const char *path)
{
	const char *name = basename(path);

	return text_ends_with(name, ".so") || strstr(name, ".so.") || strstr(name, ".so (deleted)");
}

enum dso_kind dso_kind_of(const struct record_mmap *mmap)
{
	/* A 32-bit process has another vDSO, of which pmud has no copy to read symbols from. */
	if (text_equal(mmap->path, "[vdso]"))
		return mmap->start > UINT32_MAX ? DSO_VDSO : DSO_ANONYMOUS;
	for (size_t i = 0; i < ARRAY_SIZE(anonymous_prefixes); i++)
		if (text_after(mmap->path, anonymous_prefixes[i]))
			return mmap->executable ? DSO_JIT : DSO_ANONYMOUS;
	if (*mmap->path == '[')
		return DSO_ANONYMOUS;

	/*
	 * Loaders map ELF files privately. A JIT shares a file's pages so that it can write them
	 * through a second mapping, and seldom leaves the file a name.
	 */
	if (mmap->executable && mmap->shared && !dso_is_named_like_library(mmap->path) &&
	    (text_after(mmap->path, MEMFD_PREFIX) || text_ends_with(mmap->path, " (deleted)")))
		return DSO_JIT;
	return DSO_FILE;
}

bool dso_may_be_jit(const struct record_mmap *mmap)
{
	return mmap->executable &&
	       (mmap->shared || mmap->writable || text_after(mmap->path, MEMFD_PREFIX)) &&
	       dso_kind_of(mmap) == DSO_FILE;
}

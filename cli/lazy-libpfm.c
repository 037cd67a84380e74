/*
 * libpfm4's functions, as far as lib/event uses them. They load the library at the first call, so
 * pmuctl is not linked with it. Relocating its tables would take a third of the time in which
 * pmuctl and the symbol parser start, and few verbs need them. pmud and libpmud are linked with it
 * as usual.
 */
#include <dlfcn.h>
#include <perfmon/pfmlib.h>

#define LIBRARY "libpfm.so.4"

/* NULL if the library or the function is missing. */
static void *find_function(const char *name)
{
	static void *library;

	if (!library)
		library = dlopen(LIBRARY, RTLD_NOW);
	return library ? dlsym(library, name) : NULL;
}

/* Calls the library's function of that name, or evaluates to if_missing. */
#define FORWARD(function, if_missing, ...)                 \
	({                                                 \
		static __typeof__(function) *real_;        \
		if (!real_)                                \
			real_ = find_function(#function);  \
		real_ ? real_(__VA_ARGS__) : (if_missing); \
	})

pfm_err_t pfm_initialize(void)
{
	return FORWARD(pfm_initialize, PFM_ERR_NOINIT);
}

const char *pfm_strerror(int code)
{
	return FORWARD(pfm_strerror, LIBRARY " cannot be loaded", code);
}

pfm_err_t pfm_get_pmu_info(pfm_pmu_t pmu, pfm_pmu_info_t *output)
{
	return FORWARD(pfm_get_pmu_info, PFM_ERR_NOINIT, pmu, output);
}

int pfm_get_event_next(int idx)
{
	return FORWARD(pfm_get_event_next, -1, idx);
}

pfm_err_t pfm_get_event_info(int idx, pfm_os_t os, pfm_event_info_t *output)
{
	return FORWARD(pfm_get_event_info, PFM_ERR_NOINIT, idx, os, output);
}

pfm_err_t pfm_get_event_attr_info(int eidx, int aidx, pfm_os_t os, pfm_event_attr_info_t *output)
{
	return FORWARD(pfm_get_event_attr_info, PFM_ERR_NOINIT, eidx, aidx, os, output);
}

pfm_err_t pfm_get_os_event_encoding(const char *str, int dfl_plm, pfm_os_t os, void *args)
{
	return FORWARD(pfm_get_os_event_encoding, PFM_ERR_NOINIT, str, dfl_plm, os, args);
}

/*
 * Encodes event text, as pmud.profile(5) describes it, into struct perf_event_attr.
 *
 * Nothing here needs the daemon, a PMU or a privilege. The first name that goes to libpfm4
 * initialises that library and sets an environment variable while it does, so call
 * pmud_encoder_encode() from one thread at a time, and not while another reads the environment.
 */
#pragma once

#include <pmud/error.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct perf_event_attr;
struct pmud_encoder;
struct pmud_event;
struct pmud_event_list;

/*
 * cpu is a model such as "GenuineIntel-6-8F", or NULL for this host's. sysfs is the tree to read
 * PMUs from, or NULL for /sys. The caller owns *ret.
 */
PMUD_EXPORT int pmud_encoder_new(const char *cpu, const char *sysfs, struct pmud_encoder **ret,
                                 struct pmud_error *error);
PMUD_EXPORT void pmud_encoder_free(struct pmud_encoder *encoder);

/*
 * Looks up Intel's event names in this checkout of intel/perfmon. NULL selects the standard
 * directories, which a new encoder uses. Also reads the PMUs from sysfs again. On failure the
 * encoder is unchanged.
 */
PMUD_EXPORT int pmud_encoder_set_tables(struct pmud_encoder *encoder, const char *directory,
                                        struct pmud_error *error);

/*
 * Encodes a list such as "{cycles,instructions},r1c2:u". Fails if any event in it cannot be
 * encoded. The caller owns *ret.
 */
PMUD_EXPORT int pmud_encoder_encode(const struct pmud_encoder *encoder, const char *text,
                                    struct pmud_event_list **ret, struct pmud_error *error);

PMUD_EXPORT void pmud_event_list_free(struct pmud_event_list *list);

/* NULL past the end. The list owns the event, and every string that the event gives out. */
PMUD_EXPORT const struct pmud_event *pmud_event_list_get(const struct pmud_event_list *list,
                                                         size_t index);

/* The value of the event's name= term, or else the event's text. */
PMUD_EXPORT const char *pmud_event_name(const struct pmud_event *event);

/* The index in the list of its group's first event. An event outside braces is its own leader. */
PMUD_EXPORT size_t pmud_event_leader(const struct pmud_event *event);

/* The index-th warning that the event will not count what its text suggests. NULL past the last. */
PMUD_EXPORT const char *pmud_event_warning(const struct pmud_event *event, size_t index);

/* The PMU that counts it, as sysfs names it. */
PMUD_EXPORT const char *pmud_event_pmu(const struct pmud_event *event);

/*
 * The same event on the next PMU that counts it, or NULL: on a hybrid processor there is one for
 * each type of core, and of an uncore PMU one for each instance. Open each on its own PMU's CPUs.
 * Only pmud_event_pmu(), pmud_event_attr(), pmud_event_perfevtsel() and this function are
 * meaningful on the result.
 */
PMUD_EXPORT const struct pmud_event *pmud_event_next_pmu(const struct pmud_event *event);

/*
 * Overwrites *attr. size is the caller's sizeof(struct perf_event_attr). Fails with -ENODEV for a
 * PMU of another host, if Linux numbers it at boot.
 */
PMUD_EXPORT int pmud_event_attr(const struct pmud_event *event, struct perf_event_attr *attr,
                                size_t size);

/*
 * The whole x86 event select register, as the kernel programs it. Fails with -ENODATA if the
 * event's config is not for such a register, or if only a fixed counter can count the event.
 */
PMUD_EXPORT int pmud_event_perfevtsel(const struct pmud_event *event, uint64_t *ret);

#ifdef __cplusplus
}
#endif

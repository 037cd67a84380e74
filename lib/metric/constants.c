#include "lib/metric/constants.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/base/suggestion.h"

#include <inttypes.h>
#include <math.h>

/*
 * Reads from the encoder's sysfs tree. If the file is not there, reads from /sys, unless the
 * encoder is offline (it describes another host).
 */
static char *read_cpu_file(const struct pmud_encoder *encoder, const char *name)
{
	const char *const trees[] = { encoder_has_tree(encoder) ? encoder->sysfs : NULL,
		                      encoder->offline ? NULL : "/sys" };
	char *text = NULL;

	for (size_t i = 0; !text && i < ARRAY_SIZE(trees) && trees[i]; i++)
		file_read_attributef(&text, "%s/devices/system/cpu/%s", trees[i], name);
	return text;
}

static bool read_cpus(const struct pmud_encoder *encoder, const char *name, struct bitmap *ret)
{
	_cleanup_free_ char *list = read_cpu_file(encoder, name);

	return list && bitmap_parse(list, BITMAP_BITS, ret) == 0;
}

static double count_cpus(const struct pmud_encoder *encoder, const char *file)
{
	struct bitmap cpus;
	double count = 0;

	if (!read_cpus(encoder, file, &cpus))
		return NAN;
	for (size_t i = 0; i < ARRAY_SIZE(cpus.words); i++)
		count += __builtin_popcountll(cpus.words[i]);
	return count;
}

/*
 * Counts cores, dies or packages. In each online CPU's topology directory, file lists the CPUs that
 * share one with it.
 */
static double count_sets(const struct pmud_encoder *encoder, const char *file)
{
	struct bitmap left;
	double count = 0;

	if (!read_cpus(encoder, "online", &left))
		return NAN;
	for (uint32_t cpu = 0; cpu < BITMAP_BITS; cpu++) {
		struct bitmap set;
		char name[64];

		if (!bitmap_has(&left, cpu))
			continue;
		snprintf(name, sizeof(name), "cpu%" PRIu32 "/topology/%s", cpu, file);
		if (!read_cpus(encoder, name, &set))
			return NAN;
		for (size_t i = 0; i < ARRAY_SIZE(set.words); i++)
			left.words[i] &= ~set.words[i];
		count++;
	}
	return count;
}

static double smt_on(const struct pmud_encoder *encoder, const char *file)
{
	_cleanup_free_ char *active = read_cpu_file(encoder, file);

	return active ? (double)text_equal(active, "1") : NAN;
}

static double has_file(const struct pmud_encoder *encoder, const char *file)
{
	_cleanup_free_ char *path = text_format("%s/%s", encoder->sysfs, file);

	return path && encoder_has_tree(encoder) ? (double)(access(path, F_OK) == 0) : NAN;
}

static double pmu_capability(const struct pmud_encoder *encoder, const char *file)
{
	_cleanup_free_ char *text = NULL;
	uint64_t value = 0;

	if (sysfs_pmu_read(&encoder->pmus->items[0].sysfs, "caps", file, &text) < 0 ||
	    text_to_u64(text, 0, &value) < 0 || value == 0)
		return NAN;
	return (double)value;
}

#if defined(__x86_64__) || defined(__i386__)

struct tsc_reading {
	uint64_t ticks;
	uint64_t time_ns;
};

/*
 * Reads the TSC and the clock together. Keeps the fastest of several attempts, since any one may be
 * interrupted.
 */
static struct tsc_reading read_tsc(void)
{
	struct tsc_reading best = {};
	uint64_t closest = UINT64_MAX;

	for (size_t i = 0; i < 16; i++) {
		const uint64_t before = __builtin_ia32_rdtsc();
		const uint64_t time_ns = clock_now_ns(CLOCK_MONOTONIC_RAW);
		const uint64_t width = __builtin_ia32_rdtsc() - before;

		if (width < closest) {
			closest = width;
			best = (struct tsc_reading){ before + width / 2, time_ns };
		}
	}
	return best;
}

/* Measured, since Linux does not export it and hypervisors hide CPUID's figure. */
static double tsc_frequency(const struct pmud_encoder *encoder, const char *file)
{
	if (encoder->offline)
		return NAN;

	const struct tsc_reading start = read_tsc();

	usleep(10000);

	const struct tsc_reading end = read_tsc();

	return (double)(end.ticks - start.ticks) * 1e9 / (double)(end.time_ns - start.time_ns);
}

#else

static double tsc_frequency(const struct pmud_encoder *encoder, const char *file)
{
	return NAN;
}

#endif

static const struct constant {
	const char *name;
	/* NULL for a constant that is always 0. */
	double (*find)(const struct pmud_encoder *encoder, const char *file);
	const char *file;
	/*
	 * The value that an offline encoder assumes, for a constant that chooses between formulas.
	 */
	const char *assumed;
} rows[CONSTANTS_COUNT] = {
	{ "#num_cpus", count_cpus, "present", NULL },
	{ "#num_cpus_online", count_cpus, "online", NULL },
	{ "#num_cores", count_sets, "core_cpus_list", NULL },
	{ "#num_dies", count_sets, "die_cpus_list", NULL },
	{ "#num_packages", count_sets, "package_cpus_list", NULL },
	{ "#smt_on", smt_on, "smt/active", "1" },
	/* A cgroup is never counted on whole cores. */
	{ "#core_wide", NULL, NULL, NULL },
	{ "#has_pmem", has_file, "firmware/acpi/tables/NFIT", "0" },
	{ "#slots", pmu_capability, "slots", NULL },
	{ "#system_tsc_freq", tsc_frequency, NULL, NULL },
};

static int look_up(const struct pmud_encoder *encoder, const struct constant *row, double *ret)
{
	*ret = row->find ? row->find(encoder, row->file) : 0;
	if (!encoder->offline || !isnan(*ret))
		return 0;
	if (!row->assumed)
		return encoder_assume(encoder, "%s is not known, and the host will supply it",
		                      row->name);
	*ret = strtod(row->assumed, NULL);
	return encoder_assume(encoder, "%s is %s", row->name, row->assumed);
}

int constants_get(struct constants *constants, const char *name, double *ret,
                  struct pmud_error *error)
{
	struct suggestion suggestion = { .typed = name };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		suggestion_offer(&suggestion, rows[i].name);
		if (!text_equal_fold(rows[i].name, name))
			continue;
		if (!constants->known[i] &&
		    look_up(constants->encoder, &rows[i], &constants->values[i]) < 0)
			return error_oom(error);
		constants->known[i] = true;
		*ret = constants->values[i];
		return 0;
	}
	return error_set(error, -EINVAL, "unknown constant '%.40s'%s", name,
	                 suggestion.hint[0] != '\0' ? suggestion.hint
	                                            : "; give a comment a line of its own");
}

bool constants_are_stale(const struct constants *constants, const struct pmud_encoder *encoder)
{
	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		const bool of_cpus = rows[i].find == count_cpus || rows[i].find == count_sets ||
		                     rows[i].find == smt_on;
		const double now =
			constants->known[i] && of_cpus ? rows[i].find(encoder, rows[i].file) : NAN;

		if (!isnan(now) && now != constants->values[i])
			return true;
	}
	return false;
}

/* pmud.conf. */
#include "tests/unit/support.h"

#include "lib/base/clock.h"
#include "lib/config/settings.h"

#include <sys/mman.h>
#include <unistd.h>

static bool load(const char *text, struct settings *settings, struct diagnostics *diagnostics)
{
	const int fd = memfd_create("pmud.conf", MFD_CLOEXEC);
	char path[32];

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	const bool usable = settings_load(path, settings, diagnostics);

	close(fd);
	return usable;
}

static struct settings load_clean(const char *text)
{
	struct diagnostics diagnostics = {};
	struct settings settings = {};

	assert_true(load(text, &settings, &diagnostics));
	assert_int_equal(diagnostics.count, 0);
	return settings;
}

static void an_empty_file_gives_the_defaults(void **state)
{
	const struct settings settings = load_clean("");

	assert_int_equal(settings.backend, BACKEND_AUTO);
	assert_int_equal(settings.keep_gone_ns, 300 * NS_PER_S);
	assert_int_equal(settings.history_ns, 900 * NS_PER_S);
	assert_int_equal(settings.history_memory_max, 67108864);
}

static void a_size_takes_a_unit_to_the_base_1024(void **state)
{
	assert_int_equal(load_clean("[Daemon]\nKernelMemoryMax=4096").kernel_memory_max, 4096);
	assert_int_equal(load_clean("[Daemon]\nKernelMemoryMax=1.5k").kernel_memory_max, 1536);
	assert_int_equal(load_clean("[Daemon]\nKernelMemoryMax=64 MiB").kernel_memory_max,
	                 67108864);
	assert_int_equal(load_clean("[Daemon]\nKernelMemoryMax=8G").kernel_memory_max, 8589934592);
}

static void each_key_sets_its_value(void **state)
{
	const struct settings settings = load_clean(
		"[daemon]\r\nBackend = Kernel\r\nMaxCGroups=\"12\"\r\nkeepgone=1min 30s");

	assert_int_equal(settings.backend, BACKEND_KERNEL);
	assert_int_equal(settings.max_cgroups, 12);
	assert_int_equal(settings.keep_gone_ns, 90 * NS_PER_S);
}

static void the_history_takes_a_time_a_size_and_a_percentage(void **state)
{
	const struct settings settings =
		load_clean("[Daemon]\nHistory=1h\nHistoryMemoryMax=1M\nCPUBudget=12.5 %");

	assert_int_equal(settings.history_ns, 3600 * NS_PER_S);
	assert_int_equal(settings.history_memory_max, 1048576);
	assert_true(settings.cpu_budget == 0.125);
}

static void the_last_value_wins_and_an_empty_one_resets(void **state)
{
	assert_int_equal(load_clean("[Daemon]\nKeepGone=1\nKeepGone=2\n").keep_gone_ns,
	                 2 * NS_PER_S);
	assert_int_equal(load_clean("[Daemon]\nKeepGone=1\nKeepGone=\n").keep_gone_ns,
	                 300 * NS_PER_S);
}

static void a_fault_is_named_and_nothing_is_applied(void **state)
{
	static const char *const faults[][2] = {
		{ "Backend=kernal", "did you mean 'kernel'" },
		{ "MaxCGroups=0", "from 1 to" },
		{ "MaxCGroups=4294967297", "from 1 to" },
		{ "MaxCGroups=1,000", "whole number" },
		{ "KeepGone=soon", "span of time" },
		{ "History=0", "from 1s to 24h" },
		{ "History=25h", "from 1s to 24h" },
		{ "HistoryMemoryMax=64", "less than 256K" },
		{ "CPUBudget=0.5", "such as 2.5%" },
		{ "CPUBudget=0%", "above 0%" },
		{ "CPUBudget=101%", "up to 100%" },
		{ "KeepGoen=1s", "did you mean 'KeepGone'" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
		struct settings settings = { .max_cgroups = 7 };
		struct diagnostics diagnostics = {};
		char text[128];

		snprintf(text, sizeof(text), "[Daemon]\nMaxCGroups=9\n%s\n", faults[i][0]);
		assert_false(load(text, &settings, &diagnostics));
		assert_int_equal(settings.max_cgroups, 7);
		require(diagnostics.count == 1, "%s: %zu problems", faults[i][0],
		        diagnostics.count);
		assert_int_equal(diagnostics.items[0].line, 3);
		assert_contains(diagnostics.items[0].message, faults[i][1]);
		diagnostics_deinit(&diagnostics);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_empty_file_gives_the_defaults),
		cmocka_unit_test(each_key_sets_its_value),
		cmocka_unit_test(a_size_takes_a_unit_to_the_base_1024),
		cmocka_unit_test(the_history_takes_a_time_a_size_and_a_percentage),
		cmocka_unit_test(the_last_value_wins_and_an_empty_one_resets),
		cmocka_unit_test(a_fault_is_named_and_nothing_is_applied),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}

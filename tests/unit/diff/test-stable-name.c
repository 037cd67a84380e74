/* The names are as GCC, LLVM, rustc, the JVM, V8 and the kernel write them. */
#include "tests/unit/support.h"

#include "cli/diff/stable-name.h"
#include "lib/base/cleanup.h"

static void assert_stable(void (*stabilise)(struct buffer *, const char *), const char *name,
                          const char *expected)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	stabilise(&out, name);
	assert_string_equal(buffer_text(&out), expected);
}

static void what_a_build_adds_to_a_symbol_is_removed(void **state)
{
	static const char *const pairs[][2] = {
		{ "parse.isra.0", "parse" },
		{ "parse.constprop.12.isra.3.cold", "parse" },
		{ "parse.part.0", "parse" },
		{ "parse.cold.1", "parse" },
		{ "parse.lto_priv.0", "parse" },
		{ "parse.llvm.1234567890123456789", "parse" },
		{ "parse.__uniq.2345678901234567890.llvm.42", "parse" },
		{ "ns::parse(int) [clone .isra.0] [clone .cold]", "ns::parse(int)" },
		{ "app::run::h0123456789abcdef", "app::run" },
		{ "app::run::h0123456789abcdef.llvm.99", "app::run" },
		{ "<app[9f2c1e8a7b6d5c43]::T as core[1a2b3c4d5e6f708]::Drop>::drop",
		  "<app::T as core::Drop>::drop" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "pthread_cond_wait@GLIBC_2.2.5", "pthread_cond_wait" },
		{ "bpf_prog_6deef7357e7b4530_sd_fw_egress", "bpf_prog_sd_fw_egress" },
		{ "void App$$Lambda$14/0x0000000800c03000.run()", "void App$$Lambda.run()" },
		{ "JS:*render /srv/app.js:120:16", "JS:render /srv/app.js" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		assert_stable(stable_name_of_symbol, pairs[i][0], pairs[i][1]);
}

static void names_that_only_look_so_are_kept(void **state)
{
	static const char *const names[] = { "sha256",
		                             "main.main.func1.2",
		                             "mime/multipart.part",
		                             "main.coldStart",
		                             "cache::hash",
		                             "malloc@plt",
		                             ".cold",
		                             "Buffer<char[16]>::size",
		                             "operator[]",
		                             "" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		assert_stable(stable_name_of_symbol, names[i], names[i]);
}

static void a_file_loses_its_directory_and_versions(void **state)
{
	static const char *const pairs[][2] = {
		{ "/usr/lib/libssl.so.1.1", "libssl.so" },
		{ "/lib/libc-2.31.so", "libc.so" },
		{ "/opt/app/releases/42/server-v1.4.2 (deleted)", "server" },
		{ "/srv/server-3fa9c01d", "server" },
		{ "/usr/bin/python3.11", "python" },
		{ "/tmp/perf-4711.map", "perf.map" },
		{ "[kernel.kallsyms]", "[kernel.kallsyms]" },
		{ "/bin/7z", "7z" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		assert_stable(stable_name_of_file, pairs[i][0], pairs[i][1]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_a_build_adds_to_a_symbol_is_removed),
		cmocka_unit_test(names_that_only_look_so_are_kept),
		cmocka_unit_test(a_file_loses_its_directory_and_versions),
		cmocka_unit_test(no_descriptor_is_leaked),
	};

	return cmocka_run_group_tests(tests, remember_descriptors, NULL);
}

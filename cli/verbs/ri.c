/* pmuctl ri: prints the s390 runtime instrumentation blocks of a process or a core file. */
#include "cli/common/output.h"
#include "cli/common/registers.h"
#include "cli/common/verb.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/text.h"
#include "lib/codec/ri-block.h"
#include "lib/device/ri-threads.h"

#include <inttypes.h>

#define SYNOPSIS "show (PID | CORE)"

static int print_json(const struct ri_threads *threads)
{
	_cleanup_(buffer_deinit) struct buffer out = {};

	json_begin_object(&out, NULL);
	json_begin_array(&out, "threads");
	for (size_t i = 0; i < threads->count; i++) {
		const struct ri_thread *thread = &threads->items[i];
		const struct register_value block = ri_block_load(thread->block.bytes);
		const struct register_text value = registers_format_value(&ri_layout, &block);

		json_begin_object(&out, NULL);
		json_write_count(&out, "tid", thread->tid);
		json_write_bool(&out, "on", thread->is_on);
		json_write_string(&out, "value", thread->has_block ? value.text : NULL);
		if (thread->has_block)
			registers_write_json(&ri_layout, 0, &block, &out);
		json_end_object(&out);
	}
	json_end_array(&out);
	json_end_object(&out);
	return output_json_text(&out);
}

static int print_text(const struct ri_threads *threads)
{
	int status = EXIT_SUCCESS;

	for (size_t i = 0; status == EXIT_SUCCESS && i < threads->count; i++) {
		const struct ri_thread *thread = &threads->items[i];
		const struct register_value block = ri_block_load(thread->block.bytes);

		if (i > 0 && (thread->has_block || thread[-1].has_block))
			putchar('\n');
		printf("Thread %" PRIu32 ": instrumentation is %s", thread->tid,
		       thread->is_on ? "on" : "off");
		if (!thread->has_block) {
			puts(thread->is_on ? ", but its control block was not saved"
			                   : "; no control block");
			continue;
		}
		printf("\n%s\n\n", registers_format_value(&ri_layout, &block).text);
		status = registers_print(&ri_layout, 0, &block);
	}
	return status;
}

static int read_threads(const char *target, struct ri_threads *threads, struct pmud_error *error)
{
	uint64_t pid = 0;

	if (*target == '\0' || target[strspn(target, "0123456789")] != '\0')
		return ri_threads_read_core(threads, target, error);

	if (ri_cpu_check(&ri_host_cpu, error) < 0) {
		error_prefix(error, "cannot read process %.20s%s", target,
		             access(target, F_OK) == 0 ? " (write ./ before a file's name)" : "");
		return -EOPNOTSUPP;
	}
	if (text_to_u64(target, 10, &pid) < 0 || pid > INT32_MAX)
		return error_set(error, -ESRCH, "there is no process %.80s", target);
	return ri_threads_read_process(threads, (pid_t)pid, error);
}

static int run(const struct invocation *invocation)
{
	_cleanup_(ri_threads_deinit) struct ri_threads threads = {};
	struct pmud_error error;
	int status = EXIT_SUCCESS;

	if (!text_equal(invocation->arguments[0], "show"))
		return output_misuse("ri has no '%s'; usage: pmuctl ri %s",
		                     invocation->arguments[0], SYNOPSIS);

	const int r = read_threads(invocation->arguments[1], &threads, &error);

	if (threads.count > 0)
		status = invocation->json ? print_json(&threads) : print_text(&threads);
	return r < 0 ? output_failure("%s", error.message) : status;
}

const struct verb ri_verb = {
	.name = "ri",
	.synopsis = SYNOPSIS,
	.summary = "show the s390 runtime instrumentation of a process's threads",
	.examples = "pmuctl ri show core.4711\n"
		    "pmuctl ri show 4711 --json",
	.arguments_min = 2,
	.arguments_max = 2,
	.run = run,
};

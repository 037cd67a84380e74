#include "lib/export/perf-host.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"

#include <fcntl.h>

static void put_map(const struct record_source *source, const char *name, uint64_t start,
                    uint64_t length, uint64_t offset, struct buffer *out)
{
	_cleanup_(buffer_deinit) struct buffer body = {};

	/* perf uses the PID -1 for the host's kernel. */
	perf_encode_u32(&body, UINT32_MAX);
	perf_encode_u32(&body, 0);
	perf_encode_u64(&body, start);
	perf_encode_u64(&body, length);
	perf_encode_u64(&body, offset);
	perf_encode_padded(&body, name, strlen(name), perf_encode_string_size(name));
	perf_encode_record(out, source, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, &body);
}

static void put_kernel(const struct record_source *source, struct buffer *out)
{
	_cleanup_(fclosep) FILE *symbols = fopen("/proc/kallsyms", "re");
	_cleanup_free_ char *line = NULL;
	size_t capacity = 0;
	const char *name = NULL;
	uint64_t start = 0;

	/*
	 * arm64 lists no _text. The addresses are 0 if kptr_restrict hides them from this process.
	 */
	while (symbols && getline(&line, &capacity, symbols) > 0) {
		if (text_ends_with(line, " _text\n")) {
			name = "[kernel.kallsyms]_text";
			start = strtoull(line, NULL, 16);
		} else if (!name && text_ends_with(line, " _stext\n")) {
			name = "[kernel.kallsyms]_stext";
			start = strtoull(line, NULL, 16);
		} else if (start != 0 && text_ends_with(line, " _etext\n")) {
			put_map(source, name, start, strtoull(line, NULL, 16) - start, start, out);
			return;
		}
	}
}

/* Each line is NAME SIZE USERS DEPENDENTS STATE ADDRESS. */
static void put_modules(const struct record_source *source, struct buffer *out)
{
	_cleanup_(fclosep) FILE *modules = fopen("/proc/modules", "re");
	_cleanup_free_ char *line = NULL;
	size_t capacity = 0;

	while (modules && getline(&line, &capacity, modules) > 0) {
		const int length = (int)strcspn(line, " ");
		const char *address = strstr(line, " 0x");
		const uint64_t start = address ? strtoull(address, NULL, 16) : 0;
		char name[80];

		snprintf(name, sizeof(name), "[%.*s]", length, line);
		if (start != 0)
			put_map(source, name, start, strtoull(line + length, NULL, 10), 0, out);
	}
}

void perf_host_put_kernel_maps(const struct record_source *source, struct buffer *out)
{
	put_kernel(source, out);
	put_modules(source, out);
}

void perf_host_put_cpu_counts(struct buffer *out)
{
	perf_encode_u32(out, (uint32_t)sysconf(_SC_NPROCESSORS_CONF));
	perf_encode_u32(out, (uint32_t)sysconf(_SC_NPROCESSORS_ONLN));
}

static uint64_t kilobytes(const char *meminfo, const char *label)
{
	const char *found = strstr(meminfo, label);

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static bool put_node(int nodes_fd, const char *name, struct buffer *out)
{
	const char *digits = text_after(name, "node");
	_cleanup_close_ int fd = openat(nodes_fd, name, O_PATH | O_CLOEXEC);
	_cleanup_free_ char *cpus = NULL;
	_cleanup_free_ char *meminfo = NULL;
	uint64_t number = 0;

	if (!digits || text_to_u64(digits, 10, &number) < 0 ||
	    file_read_attribute(fd, "cpulist", &cpus) < 0 ||
	    file_read_attribute(fd, "meminfo", &meminfo) < 0)
		return false;
	perf_encode_u32(out, (uint32_t)number);
	perf_encode_u64(out, kilobytes(meminfo, "MemTotal:"));
	perf_encode_u64(out, kilobytes(meminfo, "MemFree:"));
	perf_encode_string(out, cpus);
	return true;
}

void perf_host_put_nodes(struct buffer *out)
{
	_cleanup_close_ int fd = open("/sys/devices/system/node", O_PATH | O_CLOEXEC);
	_cleanup_(text_list_deinit) struct text_list names = {};
	_cleanup_(buffer_deinit) struct buffer nodes = {};
	uint32_t count = 0;

	if (file_list(fd, ".", &names) < 0)
		return;
	for (size_t i = 0; i < names.count; i++)
		count += put_node(fd, names.items[i], &nodes);
	if (count == 0)
		return;
	perf_encode_u32(out, count);
	buffer_append(out, buffer_text(&nodes), nodes.length);
	if (nodes.failed)
		out->failed = true;
}

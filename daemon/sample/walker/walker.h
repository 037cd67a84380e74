/*
 * The BPF walker, which unwinds a stack in the kernel at the moment of its sample: the loaded
 * program and its maps. layout.h defines their contents.
 *
 * The walker finds the file of each frame by itself, and needs from the daemon only tables, and a
 * binding from each file to its table. Where it lacks one, it hands the daemon a copy of the rest
 * of the stack. So nothing here has to be up to date for a stack to be right.
 */
#pragma once

#include "daemon/sample/walker/layout.h"
#include "lib/perf/sampling-event.h"

#include <pmud/error.h>

struct bpf_object;
struct walker;

/* Connects one sampling event to the walker. walker is NULL if it is not connected. */
struct walker_link {
	struct walker *walker;
	int fd;
	uint32_t output_index;
};

/* It needs Linux 6.1, on x86-64 or arm64. */
int walker_new(struct walker **ret, struct pmud_error *error);
/* No link may be left. */
void walker_free(struct walker *walker);

/* Prepares another object that includes walk.bpf.h, before it is loaded, to use the same tables. */
int walker_share_tables(const struct walker *walker, struct bpf_object *object);

/* The bits of a user address on this host: see struct unwind_regs. */
uint64_t walker_address_mask(void);

/* The event to open for the samples of one sampling event, on the same CPU. */
struct perf_event_attr walker_output_attr(void);

/* Tests whether the walker can be attached to such an event. Returns 0 or a negative errno. */
int walker_probe(const struct walker *walker, const struct sampling_spec *spec, int cpu);

/* From now on the event writes no samples, and the walker writes them to the output event. */
int walker_link_init(struct walker_link *link, struct walker *walker, int event_fd,
                     const struct sampling_event *output);
void walker_link_deinit(struct walker_link *link);

/* Tells the walker that its rings have been drained, and have room for copies again. */
void walker_note_drain(struct walker *walker);

/*
 * The descriptor is readable once there is a sample that cannot wait, because it is the first of
 * its process or comes with a copy. walker_take_wakeups() returns whether it was, and resets it.
 */
int walker_wakeup_fd(const struct walker *walker);
bool walker_take_wakeups(struct walker *walker);

/* The next sample of every process then counts as its first. */
void walker_forget_processes(const struct walker *walker);

/* Drops the cgroup's samples in the kernel, until walker_ignore_none(). */
void walker_ignore(struct walker *walker, uint64_t cgroup_id);
void walker_ignore_none(struct walker *walker);

/* The same for any map of cgroups' IDs, by its descriptor. A map that is full is emptied. */
void walker_id_set_add(int fd, uint64_t cgroup_id);
void walker_id_set_clear(int fd);

/* Copies a table into the kernel. *ret_table is its number for a struct walker_binding. */
int walker_load_table(struct walker *walker, const struct walker_chunk *chunks, size_t n_chunks,
                      uint32_t *ret_table);
void walker_unload_table(const struct walker *walker, uint32_t table, size_t n_chunks);

int walker_bind(const struct walker *walker, const struct walker_file *file,
                const struct walker_binding *binding);
void walker_unbind(const struct walker *walker, const struct walker_file *file);

/* Whether a walk has used the file's binding since the last call. */
bool walker_take_use(const struct walker *walker, const struct walker_file *file);

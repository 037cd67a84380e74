/*
 * What blocks of samples refer to: events, tasks, files, and the locations in those files with
 * their functions and source lines. Each is held once, and is known by its index. Nothing is ever
 * removed, so a table of names lasts for one job, such as a query, and all its blocks share it.
 *
 * A file is "unnamed" while its locations have only offsets. sample-resolver.h gives each of those
 * locations a named twin, which takes its place when a block is next copied.
 */
#pragma once

#include "lib/base/string-pool.h"
#include "lib/sample/stored-names.h"

/* In place of an index. */
#define KEPT_NONE UINT32_MAX

/* In place of the key of a file's symbols: it must be named before its block is encoded. */
#define KEPT_SYMBOLS_NOW UINT64_C(1)

/*
 * In each struct below, two entries are the same if the members after the key have the same bytes.
 * So there is no padding, and every string is from sample_names_text(), or NULL.
 */

/* The events of one sampler, as they were taken in one cgroup. Equal names can be added up. */
struct kept_set {
	struct hash_key key;
	const char *name;
	const char *description;
	/* The profiles that asked for it, each followed by a slash. */
	const char *profiles;
	/* The length of the path of the outermost sampled ancestor, which may be the cgroup. */
	uint64_t subtree_length;
	/* See struct record_source. */
	const char *cpu;
	const char *architecture;
	const char *kernel_release;
	const char *hostname;
};

/* The members of perf_event_attr that say what a sample means. These numbers are stored. */
enum kept_attr {
	KEPT_ATTR_TYPE,
	KEPT_ATTR_CONFIG,
	KEPT_ATTR_CONFIG1,
	KEPT_ATTR_CONFIG2,
	KEPT_ATTR_SAMPLE_TYPE,
	KEPT_ATTR_BRANCH_SAMPLE_TYPE,
	KEPT_ATTR_PRECISE_IP,
	KEPT_ATTR_EXCLUDE_USER,
	KEPT_ATTR_EXCLUDE_KERNEL,
	N_KEPT_ATTRS
};

struct kept_event {
	struct hash_key key;
	const char *name;
	const char *fallback;
	uint64_t attr[N_KEPT_ATTRS];
};

struct kept_task {
	struct hash_key key;
	uint32_t pid;
	uint32_t tid;
	const char *comm;
	const char *process_comm;
};

/* These numbers are stored. */
enum {
	/* Nothing was mapped. An offset is then an address. */
	KEPT_FILE_UNMAPPED = 1 << 0,
	/* Its locations are of data, and have no names. */
	KEPT_FILE_DATA = 1 << 1,
	KEPT_FILE_SHARED = 1 << 2,
	KEPT_FILE_HAS_CODE = 1 << 3,
	/* An ELF file was read, which build_id and text_address are from. */
	KEPT_FILE_ELF = 1 << 4,
};

struct kept_file {
	struct hash_key key;
	const char *path;
	/* The key of what names it (see sample-resolver.h), or 0 if it is named. */
	uint64_t symbols;
	/* Tells files without a build-id apart. */
	uint64_t version;
	uint64_t text_address;
	/* Not 0 for a copy that holds addresses which have meant two functions, as in a JIT. */
	uint32_t generation;
	/* An enum dso_kind. */
	uint8_t kind;
	uint8_t flags;
	struct build_id build_id;
	uint8_t padding[5];

	/* These two are not compared. The first is a sentence on what its names lack. */
	const char *note;
	/* With KEPT_SYMBOLS_NOW. */
	const struct dso *origin;
};

/* See struct symbol. A stripped function has only an address, and an inlined one has none. */
struct kept_function {
	struct hash_key key;
	const char *name;
	const char *signature;
	const char *linkage_name;
	uint64_t address;
};

/* A source line in a function, and the frame that this function is inlined into. */
struct kept_frame {
	struct hash_key key;
	const char *source;
	uint32_t line;
	uint32_t function;
	uint32_t outer;
	/* The number of frames, with this one. */
	uint32_t depth;
};

/* These numbers are stored. See struct location. */
enum {
	KEPT_LOCATION_HAS_ADDRESS = 1 << 0,
	KEPT_LOCATION_ENTRY = 1 << 1,
};

/* The key is the file and the offset. */
struct kept_location {
	struct hash_key key;
	uint64_t address;
	/* The innermost frame, or KEPT_NONE. */
	uint32_t frame;
	/* Its named twin, or its own index. */
	uint32_t twin;
	uint8_t flags;
};

struct sample_names {
	struct string_pool strings;
	struct hashmap sets;
	struct hashmap events;
	struct hashmap tasks;
	struct hashmap files;
	struct hashmap functions;
	struct hashmap frames;
	struct hashmap locations;
	/* Memory has run out. The functions here then return index 0, which may not exist. */
	bool failed;
};

void sample_names_init(struct sample_names *names);
void sample_names_deinit(struct sample_names *names);

/* NULL stays NULL. */
const char *sample_names_text(struct sample_names *names, const char *text);

/* Each finds or adds the entry, and returns its index. The entry's key is ignored. */
uint32_t sample_names_add_set(struct sample_names *names, const struct kept_set *set);
uint32_t sample_names_add_event(struct sample_names *names, const struct kept_event *event);
uint32_t sample_names_add_task(struct sample_names *names, const struct kept_task *task);
uint32_t sample_names_add_file(struct sample_names *names, const struct kept_file *file);
uint32_t sample_names_add_function(struct sample_names *names,
                                   const struct kept_function *function);
uint32_t sample_names_add_frame(struct sample_names *names, const struct kept_frame *frame);

/* If another function is known at that offset, it goes into another generation of the file. */
uint32_t sample_names_add_location(struct sample_names *names,
                                   const struct kept_location *location);

/* The same for a location with no more than an offset. */
uint32_t sample_names_add_offset(struct sample_names *names, uint32_t file, uint64_t offset);

uint32_t sample_names_add_evsel(struct sample_names *names, const struct evsel *evsel);
struct evsel kept_event_to_evsel(const struct kept_event *event);

/*
 * Finds or adds the entry of a table whose first compared_size bytes, after the key, are the same.
 * Those must be whole words. NULL if out of memory.
 */
void *kept_table_ensure(struct hashmap *table, const void *entry, size_t compared_size);

static inline const struct kept_location *sample_names_location(const struct sample_names *names,
                                                                uint32_t index)
{
	return hashmap_at(&names->locations, index);
}

static inline const struct kept_file *sample_names_file_of(const struct sample_names *names,
                                                           uint32_t location)
{
	return hashmap_at(&names->files, sample_names_location(names, location)->key.a);
}

/* Lists a location's frames, outermost first, and returns how many there are. */
size_t sample_names_list_frames(const struct sample_names *names,
                                const struct kept_location *location,
                                const struct kept_frame *ret[static STORED_FRAMES_MAX]);

/* Whether the location is in the kernel, or is an unmapped address that may be. */
bool sample_names_is_kernel(const struct sample_names *names, uint32_t location);

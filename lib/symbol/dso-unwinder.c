#include "lib/symbol/dso-unwinder.h"

#include "lib/base/array.h"
#include "lib/base/string-pool.h"
#include "lib/unwind/unwinder.h"

#include <elf.h>
#include <sys/stat.h>

enum {
	/* A window is the part of a file that one table is for. It is aligned to its size. */
	WINDOW_BITS_MIN = 12,
	WINDOW_BITS_MAX = 24,
	/* A file's windows double in size after this many, which bounds the calls of the parser. */
	WINDOWS_OF_EACH_SIZE = 256,
	/* They also double after one that took longer than these allow. */
	WINDOW_NS_USUAL = 5 * 1000 * 1000,
	BYTE_NS_USUAL = 100,
	TABLES_SIZE_MAX = 256 * 1024 * 1024,
	OPEN_FILES_MAX = 64,
	RECENT_RULE_BITS = 12
};

/* The key is the DSO's index. */
struct unwound_dso {
	struct hash_key key;
	struct dso_files files;
	/* The same for all DSOs of one build. 0 until the file has been found. */
	uintptr_t build;
	uint32_t n_windows;
	/* Why it has no more tables. */
	enum stack_end lack;
};

/* The key is the build, and an offset in units of the smallest window. */
struct window_slot {
	struct hash_key key;
	struct unwind_table table;
};

/* The same return addresses come again and again. Only a rule other than UNWIND_NO_RULE is kept. */
struct recent_rule {
	uint64_t maps_version;
	uint64_t address;
	const struct unwind_rule *rule;
};

struct dso_unwinder {
	struct dso_finder finder;
	struct parser_client parser;
	struct hashmap dsos;
	size_t n_open;
	struct string_pool build_ids;
	struct hashmap windows;
	/* The bytes of every table. */
	char **tables;
	size_t n_tables;
	size_t tables_size;
	struct recent_rule recent[1 << RECENT_RULE_BITS];

	/* For the sample that is being unwound. */
	struct maps *maps;
	uint32_t pid;
	uint64_t maps_version;
	bool is_out_of_memory;
	uint64_t callchain[UNWINDER_CALLCHAIN_MAX];
};

int dso_unwinder_new(const struct dso_finder *finder, struct dso_unwinder **ret)
{
	struct dso_unwinder *unwinder = calloc(1, sizeof(*unwinder));

	if (!unwinder)
		return -ENOMEM;
	unwinder->finder = (struct dso_finder){ finder->source, finder->binary, &unwinder->parser };
	unwinder->dsos = (struct hashmap)HASHMAP_OF(struct unwound_dso);
	unwinder->windows = (struct hashmap)HASHMAP_OF(struct window_slot);
	*ret = unwinder;
	return 0;
}

static void close_files(struct dso_unwinder *unwinder)
{
	for (size_t i = 0; i < unwinder->dsos.count; i++)
		dso_files_deinit(&((struct unwound_dso *)hashmap_at(&unwinder->dsos, i))->files);
	unwinder->n_open = 0;
}

void dso_unwinder_free(struct dso_unwinder *unwinder)
{
	if (!unwinder)
		return;
	close_files(unwinder);
	for (size_t i = 0; i < unwinder->n_tables; i++)
		free(unwinder->tables[i]);
	free(unwinder->tables);
	hashmap_deinit(&unwinder->dsos);
	hashmap_deinit(&unwinder->windows);
	string_pool_deinit(&unwinder->build_ids);
	parser_client_deinit(&unwinder->parser);
	free(unwinder);
}

bool dso_unwinder_is_needed(const struct record *sample)
{
	const uint64_t fields = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

	if ((sample->fields & fields) != fields)
		return false;
	if (sample->sample.stack_size > 0)
		return true;
	for (size_t i = 0; i < sample->sample.n_callchain; i++)
		if (sample->sample.callchain[i] == (uint64_t)PERF_CONTEXT_USER)
			return false;
	return true;
}

/*
 * The header's build-id for a path is that of the last file there. If the path was replaced during
 * the recording, the DSO may be an earlier file, which the rest of the replay has yet to show.
 */
static bool open_files(struct dso_unwinder *unwinder, const struct dso *dso, struct dso_files *ret)
{
	const struct record_source *source = unwinder->finder.source;
	struct dso identified = *dso;
	struct stat status;

	for (size_t i = 0; identified.build_id.size == 0 && i < source->n_build_ids; i++)
		if (text_equal(source->build_ids[i].path, dso->path))
			identified.build_id = source->build_ids[i].build_id;
	if (unwinder->n_open == OPEN_FILES_MAX)
		close_files(unwinder);
	if (dso_finder_open(&unwinder->finder, &identified, ret, NULL) < 0)
		return false;
	unwinder->n_open++;
	return !ret->is_unverified || dso->build_id.size > 0 || dso->inode == 0 ||
	       (fstat(ret->fd, &status) == 0 && (uint32_t)status.st_ino == (uint32_t)dso->inode);
}

static int open_dso(struct dso_unwinder *unwinder, const struct dso *dso, struct unwound_dso *entry)
{
	const struct build_id *id = &entry->files.info.build_id;

	if (!open_files(unwinder, dso, &entry->files)) {
		entry->lack = STACK_CUT_FILE_NOT_FOUND;
		return 0;
	}

	/* Some linkers give every file one build-id, so the path must be the same too. */
	uint8_t key[sizeof(id->bytes) + sizeof(dso->path)];

	memcpy(mempcpy(key, id->bytes, sizeof(id->bytes)), (const void *)&dso->path,
	       sizeof(dso->path));
	entry->build =
		id->size > 0 ? (uintptr_t)string_pool_intern(&unwinder->build_ids, key, sizeof(key))
			     : (uintptr_t)dso;
	return entry->build != 0 ? 0 : -ENOMEM;
}

/* Returns STACK_END_NONE, the reason why there is no table, or -ENOMEM. */
static int make_table(struct dso_unwinder *unwinder, const struct dso_files *files,
                      const uint64_t window[static 2], struct unwind_table *ret)
{
	const struct parser_request request = { .op = PARSER_UNWIND_TABLE, .n_offsets = 2 };
	_cleanup_(buffer_deinit) struct buffer reply = {};
	const int r = parser_client_call(&unwinder->parser, &request, files->fd, files->debug_fd,
	                                 window, &reply, NULL);

	if (r == -ENOMEM)
		return r;
	if (r == -ETIMEDOUT || (r >= 0 && (reply.length == 0 ||
	                                   unwinder->tables_size + reply.length > TABLES_SIZE_MAX)))
		return STACK_CUT_TABLE_TOO_LARGE;
	if (r < 0 || unwind_table_init(ret, reply.data, reply.length) < 0)
		return STACK_CUT_TABLE_DAMAGED;

	char **bytes = ARRAY_APPEND(unwinder->tables, unwinder->n_tables);

	if (!bytes)
		return -ENOMEM;
	unwinder->tables_size += reply.length;
	*bytes = buffer_take(&reply);
	return STACK_END_NONE;
}

static int load_window(struct dso_unwinder *unwinder, struct unwound_dso *entry, uint64_t offset)
{
	const uint32_t bits =
		MIN(WINDOW_BITS_MIN + entry->n_windows / WINDOWS_OF_EACH_SIZE, WINDOW_BITS_MAX);
	const uint64_t start = offset >> bits << bits;
	const uint64_t window[] = { start, start + (1ULL << bits) };
	const uint64_t spent_ns = unwinder->parser.spent_ns;
	struct unwind_table table;
	const int r = make_table(unwinder, &entry->files, window, &table);

	entry->n_windows++;
	/* Without an index, as in .debug_frame, each call reads all of the file's entries. */
	if (unwinder->parser.spent_ns - spent_ns >
	    WINDOW_NS_USUAL + ((uint64_t)BYTE_NS_USUAL << bits))
		entry->n_windows += WINDOWS_OF_EACH_SIZE;
	if (r != STACK_END_NONE) {
		entry->lack = r > 0 ? (enum stack_end)r : STACK_END_NONE;
		return MIN(r, 0);
	}
	for (uint64_t i = 0; i < 1ULL << (bits - WINDOW_BITS_MIN); i++) {
		struct window_slot *slot = hashmap_ensure(&unwinder->windows, entry->build,
		                                          (start >> WINDOW_BITS_MIN) + i);

		if (!slot)
			return -ENOMEM;
		slot->table = table;
	}
	return 0;
}

static int find_table(struct dso_unwinder *unwinder, const struct dso *dso,
                      struct unwind_code *code)
{
	const size_t n_known = unwinder->dsos.count;
	struct unwound_dso *entry = hashmap_ensure(&unwinder->dsos, dso->index, 0);

	if (!entry)
		return -ENOMEM;
	if (unwinder->dsos.count > n_known)
		entry->files = (struct dso_files)DSO_FILES_EMPTY;
	for (int r = 0; r >= 0;) {
		const struct window_slot *slot = hashmap_get(&unwinder->windows, entry->build,
		                                             code->offset >> WINDOW_BITS_MIN);

		if (slot || entry->lack != STACK_END_NONE) {
			code->table = slot ? &slot->table : NULL;
			code->lack = slot ? STACK_END_NONE : entry->lack;
			return 0;
		}
		r = entry->files.fd < 0 ? open_dso(unwinder, dso, entry)
		                        : load_window(unwinder, entry, code->offset);
	}
	return -ENOMEM;
}

static bool find_code(void *context, uint64_t address, struct unwind_code *ret)
{
	struct dso_unwinder *unwinder = context;
	const uint64_t hash = (address ^ unwinder->maps_version) * UINT64_C(0x9e3779b97f4a7c15);
	struct recent_rule *recent = &unwinder->recent[hash >> (64 - RECENT_RULE_BITS)];

	if (recent->rule && recent->address == address &&
	    recent->maps_version == unwinder->maps_version) {
		ret->rule = recent->rule;
		return true;
	}

	const struct map *map = maps_find(unwinder->maps, unwinder->pid, address, CPUMODE_USER);

	if (!map || map->is_data)
		return false;
	ret->offset = map_resolve(map, address).offset;
	if (map->dso->kind <= DSO_VDSO && find_table(unwinder, map->dso, ret) < 0)
		unwinder->is_out_of_memory = true;
	if (ret->table)
		ret->rule = unwind_table_find(ret->table, ret->offset);
	if (ret->rule && ret->rule->kind != UNWIND_NO_RULE)
		*recent = (struct recent_rule){ unwinder->maps_version, address, ret->rule };
	return true;
}

/* Only arm64 has a 33rd register, which tells the two apart if the recording does not. */
static uint16_t machine_of(const struct record_source *source, const struct evsel *event)
{
	const char *name = source->architecture;

	if (!name)
		return event->attr.sample_regs_user >> 32 & 1 ? EM_AARCH64 : EM_X86_64;
	if (text_equal(name, "aarch64") || text_equal(name, "arm64"))
		return EM_AARCH64;
	return text_equal(name, "x86_64") ? EM_X86_64 : EM_NONE;
}

int dso_unwinder_unwind(struct dso_unwinder *unwinder, struct maps *maps, struct record *sample)
{
	struct unwinder walk = { .machine = machine_of(unwinder->finder.source, sample->event),
		                 .find_code = find_code,
		                 .context = unwinder };

	/* Kernels have 39 to 52 bits of address, and no code is above the highest that is mapped.
	 */
	if (walk.machine == EM_AARCH64)
		walk.address_mask =
			UINT64_MAX >> __builtin_clzll(maps_highest_address(maps, sample->pid) | 1);
	unwinder->maps = maps;
	unwinder->pid = sample->pid;
	unwinder->maps_version = maps_version(maps, sample->pid);
	sample->sample.n_callchain = unwinder_unwind(&walk, sample, unwinder->callchain);
	sample->sample.callchain = unwinder->callchain;
	return unwinder->is_out_of_memory ? -ENOMEM : 0;
}

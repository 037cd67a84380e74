#include "daemon/sample/unwind/bindings.h"

#include "lib/base/cleanup.h"
#include "lib/base/hash.h"
#include "lib/base/list.h"

/* A binding without a table ends at its first check, since a table may be had by then. */
#define CHECK_NS (30 * NS_PER_S)
#define IDLE_NS (600 * NS_PER_S)

enum {
	CHECKS_AT_ONCE = 1024
};

struct loaded_table {
	struct symbol_entry *entry;
	uint32_t number;
	size_t n_bindings;
};

struct binding {
	TAILQ_ENTRY(binding) link;
	struct walker_file file;
	struct cgroup_key cgroup;
	/* NULL if the file has none. */
	struct loaded_table *table;
	/* CLOCK_MONOTONIC. */
	uint64_t checked_ns;
	uint64_t used_ns;
};

void bindings_init(struct bindings *bindings)
{
	*bindings = (struct bindings){};
	TAILQ_INIT(&bindings->list);
}

static uint64_t key_of(const struct walker_file *file)
{
	return hash_add_text(0, (const char *)file, sizeof(*file));
}

static size_t count_chunks(const struct symbol_entry *entry)
{
	return entry->size / sizeof(struct walker_chunk);
}

static void table_unref(struct bindings *bindings, struct loaded_table *table)
{
	if (!table || --table->n_bindings > 0)
		return;
	walker_unload_table(bindings->walker, table->number, count_chunks(table->entry));
	id_map_remove(&bindings->tables, (uintptr_t)table->entry);
	bindings->bytes -= table->entry->size;
	symbol_entry_unref(table->entry);
	free(table);
}

/* Loads it if need be. Returns NULL if that fails. */
static struct loaded_table *table_ref(struct bindings *bindings, struct symbol_entry *entry)
{
	struct loaded_table *table = id_map_get(&bindings->tables, (uintptr_t)entry);

	if (table) {
		table->n_bindings++;
		return table;
	}
	table = malloc(sizeof(*table));
	if (!table)
		return NULL;
	*table = (struct loaded_table){ .entry = entry, .n_bindings = 1 };
	entry->references++;
	bindings->bytes += entry->size;
	if (id_map_put(&bindings->tables, (uintptr_t)entry, table) < 0 ||
	    walker_load_table(bindings->walker, (const void *)entry->bytes, count_chunks(entry),
	                      &table->number) < 0)
		table_unref(bindings, TAKE(table));
	return table;
}

static void binding_free(struct bindings *bindings, struct binding *binding)
{
	walker_unbind(bindings->walker, &binding->file);
	table_unref(bindings, binding->table);
	id_map_remove(&bindings->by_file, key_of(&binding->file));
	TAILQ_REMOVE(&bindings->list, binding, link);
	free(binding);
}

void bindings_clear(struct bindings *bindings)
{
	TAILQ_FOREACH_SAFE(binding, &bindings->list, link)
		binding_free(bindings, binding);
	id_map_deinit(&bindings->by_file);
	id_map_deinit(&bindings->tables);
}

/*
 * The daemon and the walker may see different device and inode numbers, as on an overlay, and the
 * ctime changes when a file is unlinked. So size, mtime and offset are compared.
 */
static bool is_same_code(const struct raw_stack *stack, const struct code_lookup *lookup)
{
	const struct walker_file *file = &stack->file;

	if (!lookup->vma || lookup->is_pending || file->cgroup_id == 0)
		return false;
	if (lookup->vma->is_jit)
		return file->inode != 0 && file->inode == lookup->vma->inode;
	if (!lookup->part || lookup->code.offset != stack->offset)
		return false;
	if (!lookup->dso)
		return file->inode == 0 && file->size == 0;
	return file->size == lookup->dso->id.size && file->mtime_ns == lookup->dso->id.mtime_ns;
}

static int bind_file(struct bindings *bindings, struct binding *binding,
                     const struct code_lookup *lookup)
{
	struct walker_binding value = { .lack = lookup->code.lack };

	if (lookup->code.table) {
		const struct unwind_header *header = &lookup->code.table->header;

		binding->table = table_ref(bindings, lookup->part->entry);
		if (!binding->table)
			return -ENOMEM;
		value = (struct walker_binding){
			.table = binding->table->number,
			.lack = header->is_damaged ? STACK_CUT_TABLE_DAMAGED : STACK_END_NONE,
			.first_page = header->first_page,
			.n_pages = header->n_pages,
			.n_rows = header->n_rows,
		};
	}
	return walker_bind(bindings->walker, &binding->file, &value);
}

void bindings_add(struct bindings *bindings, const struct raw_stack *stack,
                  const struct code_lookup *lookup, struct cgroup_key cgroup)
{
	if (!bindings->walker || !is_same_code(stack, lookup) ||
	    id_map_get(&bindings->by_file, key_of(&stack->file)))
		return;

	/* One is left free, since an update needs room for the new entry beside the old. */
	if (id_map_count(&bindings->by_file) >= WALKER_BINDINGS_MAX - 1)
		binding_free(bindings, TAILQ_FIRST(&bindings->list));

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	struct binding *binding = malloc(sizeof(*binding));

	if (!binding)
		return;
	*binding = (struct binding){
		.file = stack->file, .cgroup = cgroup, .checked_ns = now_ns, .used_ns = now_ns
	};
	TAILQ_INSERT_TAIL(&bindings->list, binding, link);
	if (id_map_put(&bindings->by_file, key_of(&binding->file), binding) < 0 ||
	    bind_file(bindings, binding, lookup) < 0)
		binding_free(bindings, binding);
}

void bindings_drop_evicted(struct bindings *bindings)
{
	TAILQ_FOREACH_SAFE(binding, &bindings->list, link)
		if (binding->table && !symbol_entry_is_kept(binding->table->entry))
			binding_free(bindings, binding);
}

void bindings_expire(struct bindings *bindings, uint64_t now_ns)
{
	for (size_t i = 0; i < CHECKS_AT_ONCE; i++) {
		struct binding *binding = TAILQ_FIRST(&bindings->list);

		if (!binding || now_ns < binding->checked_ns + CHECK_NS)
			return;
		binding->checked_ns = now_ns;
		if (binding->table && walker_take_use(bindings->walker, &binding->file)) {
			binding->used_ns = now_ns;
			symbol_entry_claim(binding->table->entry, binding->cgroup);
		}
		TAILQ_REMOVE(&bindings->list, binding, link);
		TAILQ_INSERT_TAIL(&bindings->list, binding, link);
		if (!binding->table || now_ns > binding->used_ns + IDLE_NS)
			binding_free(bindings, binding);
	}
}

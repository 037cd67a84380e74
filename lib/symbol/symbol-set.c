#include "lib/symbol/symbol-set.h"

#include "lib/base/cleanup.h"

#include <string.h>

void symbol_set_deinit(struct symbol_set *set)
{
	for (uint32_t i = 0; i < set->by_signature.count; i++)
		free((void *)symbol_set_at(set, i));
	string_pool_deinit(&set->strings);
	hashmap_deinit(&set->by_signature);
	hashmap_deinit(&set->by_name);
	hashmap_deinit(&set->builds_by_dso);
	hashmap_deinit(&set->builds_by_id);
	hashmap_deinit(&set->builds_by_path);
}

static const char *intern(struct symbol_set *set, const char *text)
{
	return string_pool_intern(&set->strings, text, strlen(text));
}

/* Kept samples may have the kernel of several boots, or a JIT's code at several times. */
static const void *identity_of(struct symbol_set *set, const struct dso *dso,
                               const struct build_id *id)
{
	if (id->size > 0 || dso->kind >= DSO_JIT)
		return string_pool_intern(&set->strings, id->bytes, sizeof(id->bytes));
	/* Without a build-id, each file counts as a build of its own. */
	return dso;
}

/* A build-id can be false, or fixed by a build system, so files of another layout are another
 * build. */
static struct build_slot *ensure_build(struct symbol_set *set, uintptr_t path, const void *identity,
                                       uint64_t layout)
{
	struct build_slot *first = hashmap_ensure(&set->builds_by_id, path, (uintptr_t)identity);

	if (!first || layout == 0)
		return first;
	first->layout = first->layout ?: layout;
	return first->layout == layout
	               ? first
	               : hashmap_ensure(&set->builds_by_id, path, (uintptr_t)identity ^ layout);
}

int symbol_set_add_build(struct symbol_set *set, const struct dso *dso, const struct build_id *id,
                         uint64_t layout)
{
	const uintptr_t path = (uintptr_t)intern(set, dso->path);
	const void *identity = identity_of(set, dso, id);
	struct build_slot *build = ensure_build(set, path, identity, layout);
	struct build_slot *last = hashmap_ensure(&set->builds_by_path, path, 0);
	struct build_slot *of_dso = hashmap_ensure(&set->builds_by_dso, (uintptr_t)dso, 0);

	if (!path || !identity || !build || !last || !of_dso)
		return -ENOMEM;
	if (!build->dso)
		*build = (struct build_slot){ build->key, dso, *id, ++last->number, layout };
	*of_dso = (struct build_slot){ of_dso->key, build->dso, build->id, build->number,
		                       build->layout };
	return 0;
}

/* If another symbol of the DSO has the same name, both are named with their parameters. */
static int name_overloads(struct symbol_set *set, struct symbol *symbol)
{
	struct symbol_slot *first =
		hashmap_ensure(&set->by_name, (uintptr_t)symbol->dso, (uintptr_t)symbol->name);

	if (!first)
		return -ENOMEM;
	if (first->symbol) {
		first->symbol->name = first->symbol->signature;
		symbol->name = symbol->signature;
	} else {
		first->symbol = symbol;
	}
	return 0;
}

/* No string is at an odd address. */
static uint64_t signature_key(const struct symbol *symbol)
{
	return symbol->name ? (uintptr_t)symbol->signature : symbol->start << 1 | 1;
}

static struct symbol *find_equal(const struct symbol_set *set, const struct symbol *wanted)
{
	const struct symbol_slot *slot =
		hashmap_get(&set->by_signature, (uintptr_t)wanted->dso, signature_key(wanted));

	/* DWARF has only the bare name of a static C++ function. */
	if (!slot && wanted->is_inlined && wanted->linkage_name == wanted->name)
		slot = hashmap_get(&set->by_name, (uintptr_t)wanted->dso, (uintptr_t)wanted->name);
	return slot ? slot->symbol : NULL;
}

const struct symbol *symbol_set_add(struct symbol_set *set, struct symbol wanted)
{
	const struct build_slot *build = hashmap_get(&set->builds_by_dso, (uintptr_t)wanted.dso, 0);

	if (build) {
		wanted.dso = build->dso;
		wanted.build_id = build->id;
	}
	if (wanted.name) {
		wanted.name = intern(set, wanted.name);
		wanted.signature = intern(set, wanted.signature);
		wanted.linkage_name = intern(set, wanted.linkage_name);
		if (!wanted.name || !wanted.signature || !wanted.linkage_name)
			return NULL;
	}

	struct symbol *known = find_equal(set, &wanted);

	if (known) {
		known->is_inlined &= wanted.is_inlined;
		return known;
	}
	wanted.index = (uint32_t)set->by_signature.count;

	_cleanup_free_ struct symbol *symbol = malloc(sizeof(*symbol));
	struct symbol_slot *slot =
		symbol ? hashmap_ensure(&set->by_signature, (uintptr_t)wanted.dso,
	                                signature_key(&wanted))
		       : NULL;

	if (!slot)
		return NULL;
	*symbol = wanted;
	slot->symbol = TAKE(symbol);
	return wanted.name && name_overloads(set, slot->symbol) < 0 ? NULL : slot->symbol;
}

void symbol_set_number_builds(struct symbol_set *set)
{
	/* Then every path has one build. */
	if (set->builds_by_id.count == set->builds_by_path.count)
		return;
	for (size_t i = 0; i < set->by_signature.count; i++) {
		struct symbol *symbol =
			((struct symbol_slot *)hashmap_at(&set->by_signature, i))->symbol;
		const struct build_slot *build =
			hashmap_get(&set->builds_by_dso, (uintptr_t)symbol->dso, 0);

		if (!build)
			continue;

		const char *path = string_pool_find(&set->strings, symbol->dso->path);
		const struct build_slot *last =
			hashmap_get(&set->builds_by_path, (uintptr_t)path, 0);

		symbol->build = last->number > 1 ? build->number : 0;
	}
}

#include "lib/event/uncore-units.h"

#include "lib/base/array.h"
#include "lib/base/error.h"

#include <ctype.h>
#include <inttypes.h>

enum {
	NAMES_MAX = 4,
	/* occ_sel is the top two bits of where a unit mask would be. */
	OCC_SEL_SHIFT = 6,
};

/* Any other unit is uncore_ and its name in lower case. */
static const struct unit_row {
	const char *unit;
	const char *pmus[NAMES_MAX];
} unit_rows[] = {
	{ "CBO", { "uncore_cbox" } },
	{ "HAC_CBO", { "uncore_hac_cbox" } },
	{ "SBO", { "uncore_sbox" } },
	{ "QPI LL", { "uncore_qpi" } },
	{ "UPI LL", { "uncore_upi" } },
	{ "iMPH-U", { "uncore_arb" } },
	{ "iMC_DCLK", { "uncore_imc" } },
	{ "MDF", { "uncore_mdf", "uncore_mdf_sbo" } },
	/* Before Ice Lake, the socket's clock is the fixed counter of the first cache box. */
	{ "NCU", { "uncore_clock", "uncore_cncu", "uncore_sncu", "uncore_cbox_0" } },
	/* A kernel that has no name for a unit shows the number of its type. */
	{ "MCHBM", { "uncore_hbm", "uncore_type_14" } },
	{ "CXLCM", { "uncore_cxlcm", "uncore_type_12" } },
	{ "CXLDP", { "uncore_cxldp", "uncore_type_13" } },
	{ "L3PMC", { "amd_l3" } },
	{ "DFPMC", { "amd_df" } },
	{ "UMCPMC", { "amd_umc" } },
};

/*
 * Each row lists the names that PMUs have for one term. The first is the one that struct
 * table_event uses.
 */
static const char *const term_names[][NAMES_MAX] = {
	{ "cmask", "thresh", "threshold" },
	{ "umask", "chmask", "occ_sel" },
};

static bool set_has(const struct pmu_set *pmus, const char *kind)
{
	for (size_t i = pmus->n_cores; i < pmus->count; i++)
		if (pmu_is_instance_of(&pmus->items[i], kind))
			return true;
	return false;
}

static const char *choose_pmu(const struct pmu_set *pmus, const struct unit_row *row)
{
	for (size_t i = 0; i < NAMES_MAX && row->pmus[i]; i++)
		if (set_has(pmus, row->pmus[i]))
			return row->pmus[i];
	return row->pmus[0];
}

struct unit_pmu uncore_unit_pmu(const struct pmu_set *pmus, const char *unit)
{
	struct unit_pmu pmu;

	snprintf(pmu.name, sizeof(pmu.name), "uncore_%s", unit);
	for (char *p = pmu.name; *p != '\0'; p++)
		*p = (char)tolower((uint8_t)*p);
	for (size_t i = 0; i < ARRAY_SIZE(unit_rows); i++)
		if (text_equal_fold(unit_rows[i].unit, unit))
			snprintf(pmu.name, sizeof(pmu.name), "%s", choose_pmu(pmus, &unit_rows[i]));
	return pmu;
}

const char *uncore_unit_term(const struct sysfs_pmu *pmu, const char *key)
{
	for (size_t row = 0; row < ARRAY_SIZE(term_names); row++) {
		const char *const *names = term_names[row];

		for (size_t i = 0; text_equal(names[0], key) && i < NAMES_MAX && names[i]; i++)
			if (sysfs_pmu_has_term(pmu, names[i]))
				return names[i];
	}
	return key;
}

int uncore_unit_apply(const struct sysfs_pmu *pmu, const char *terms, struct pmud_event *event,
                      struct pmud_error *error)
{
	_cleanup_free_ char *copy = strdup(terms);
	struct syntax_terms all = {};
	int r = copy ? syntax_terms_split(copy, &all, error) : error_oom(error);

	for (size_t i = 0; r >= 0 && i < all.count; i++) {
		struct syntax_term term = { uncore_unit_term(pmu, all.items[i].key),
			                    all.items[i].value };
		uint64_t mask = 0;
		char shifted[24];

		if (text_equal(term.key, "occ_sel") && text_to_u64(term.value, 0, &mask) == 0) {
			snprintf(shifted, sizeof(shifted), "%" PRIu64, mask >> OCC_SEL_SHIFT);
			term.value = shifted;
		}
		r = sysfs_pmu_apply_term(pmu, &term, event, error);
	}
	return r;
}

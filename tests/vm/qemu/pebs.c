/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The layouts are those that Linux reads in arch/x86/events/intel/ds.c. */
#include "qemu/osdep.h"

#include "pmu.h"

#include "msr-log.h"

enum {
	INTEL_PEBS_ENABLE = 0x3f1,
	INTEL_PEBS_DATA_CFG = 0x3f2,
	INTEL_PEBS_LD_LAT = 0x3f6,
	INTEL_DS_AREA = 0x600,
};

/* Offsets in the debug store area. */
enum {
	DS_INDEX = 0x28,
	DS_MAXIMUM = 0x30,
	DS_THRESHOLD = 0x38,
	/* One for each general-purpose counter, then one for each fixed counter. */
	DS_RESET_VALUES = 0x40,
};

/* The record format is a field of IA32_PERF_CAPABILITIES. Format 0 has the registers alone. */
enum {
	FORMAT_SHIFT = 8,
	FORMAT_SKYLAKE = 3,
	FORMAT_ADAPTIVE = 4
};

/* The fields of INTEL_PEBS_DATA_CFG, which an adaptive record repeats beside its size. */
enum {
	GROUP_MEMORY = 1 << 0,
	GROUP_REGISTERS = 1 << 1,
	GROUP_XMM = 1 << 2,
	GROUP_LBR = 1 << 3,
	LAST_LBR_SHIFT = 24,
	RECORD_SIZE_SHIFT = 48,
};

/* The bits of a record's data source beside the source's code. Atoms have them the other way. */
enum {
	SOURCE_MISSED_TLB = 1 << 4,
	SOURCE_LOCKED = 1 << 5
};

enum {
	/* The hardware times a random few of the loads. Intel does not say how many. */
	LOADS_PER_TIMED_LOAD = 8,
	/* What an instruction takes beyond its access to the cache. */
	PIPELINE_CYCLES = 5,
	/* Stores of this event tell only whether they hit the L1. */
	CODE_ALL_STORES = 0x82d0,
	XMM_WORDS = 32,
	MAX_RECORD_WORDS = 4 + 4 + 18 + XMM_WORDS + 3 * MAX_LBR_DEPTH,
};

struct record {
	uint64_t words[MAX_RECORD_WORDS];
	size_t n_words;
};

static unsigned record_format(const struct pmu *pmu)
{
	return extract64(pmu->model->capabilities, FORMAT_SHIFT, 4);
}

static void put(struct record *record, uint64_t word)
{
	record->words[record->n_words++] = cpu_to_le64(word);
}

static uint64_t ds_read(struct pmu *pmu, unsigned offset)
{
	uint64_t word = 0;

	cpu_memory_rw_debug(env_cpu(pmu->env), pmu->pebs.ds_area + offset, &word, sizeof(word),
	                    false);
	return le64_to_cpu(word);
}

static void ds_write(struct pmu *pmu, unsigned offset, uint64_t value)
{
	uint64_t word = cpu_to_le64(value);

	cpu_memory_rw_debug(env_cpu(pmu->env), pmu->pebs.ds_area + offset, &word, sizeof(word),
	                    true);
}

static uint64_t encode_source(const struct pmu *pmu, const struct access *access)
{
	static const struct {
		uint8_t core, atom;
	} codes[N_SOURCES] = {
		[SOURCE_L1] = { 0x01, 0x01 },          [SOURCE_L2] = { 0x03, 0x03 },
		[SOURCE_L3] = { 0x04, 0x04 },          [SOURCE_HITM] = { 0x07, 0x06 },
		[SOURCE_DRAM] = { 0x0a, 0x0a },        [SOURCE_REMOTE_HITM] = { 0x0d, 0x09 },
		[SOURCE_REMOTE_DRAM] = { 0x0b, 0x0b },
	};
	const bool locked = access->type == ACCESS_LOCKED;

	if (pmu_is_atom(pmu))
		return codes[access->source].atom | (locked ? SOURCE_MISSED_TLB : 0) |
		       (access->missed_tlb ? SOURCE_LOCKED : 0);
	return codes[access->source].core | (locked ? SOURCE_LOCKED : 0) |
	       (access->missed_tlb ? SOURCE_MISSED_TLB : 0);
}

/* The address, the data source and the latency, which every format has in this order. */
static void put_access(struct record *record, const struct pmu *pmu, uint64_t select,
                       const struct access *access)
{
	uint64_t source = 0, latency = 0;

	if (access && (select & SELECT_CODE) == CODE_ALL_STORES) {
		source = access->source == SOURCE_L1;
	} else if (access) {
		source = encode_source(pmu, access);
		latency = data_source_latency(access->source);
		if (pmu->model->has_instruction_latency)
			latency = latency << 32 | (latency + PIPELINE_CYCLES);
	}
	put(record, access ? access->address : 0);
	put(record, source);
	put(record, latency);
}

static void build_fixed_record(struct record *record, struct pmu *pmu, int counter, uint64_t ip,
                               const struct access *access)
{
	static const int order[] = { R_EAX, R_EBX, R_ECX, R_EDX, R_ESI, R_EDI, R_EBP, R_ESP };

	put(record, pmu->env->eflags);
	put(record, ip);
	for (size_t i = 0; i < CPU_NB_REGS; i++)
		put(record, pmu->env->regs[i < ARRAY_SIZE(order) ? order[i] : i]);
	if (record_format(pmu) < FORMAT_SKYLAKE)
		return;

	put(record, BIT_ULL(counter));
	put_access(record, pmu, pmu->counters.all[counter].select, access);
	put(record, ip);
	put(record, 0); /* About transactions. */
	put(record, pmu_timestamp(pmu));
}

static void build_adaptive_record(struct record *record, struct pmu *pmu, int counter, uint64_t ip,
                                  const struct access *access)
{
	const uint64_t select = pmu->counters.all[counter].select;
	const uint64_t groups = select & SELECT_ADAPTIVE_PEBS ? pmu->pebs.data_config : 0;

	put(record, groups);
	put(record, ip);
	put(record, BIT_ULL(counter));
	put(record, pmu_timestamp(pmu));
	if (groups & GROUP_MEMORY) {
		put_access(record, pmu, select, access);
		put(record, 0); /* About transactions. */
	}
	if (groups & GROUP_REGISTERS) {
		put(record, pmu->env->eflags);
		put(record, ip);
		for (size_t i = 0; i < CPU_NB_REGS; i++)
			put(record, pmu->env->regs[i]);
	}
	for (int i = 0; groups & GROUP_XMM && i < XMM_WORDS; i++)
		put(record, pmu->env->xmm_regs[i / 2].ZMM_Q(i % 2));
	for (unsigned i = 0; groups & GROUP_LBR && i <= extract64(groups, LAST_LBR_SHIFT, 5); i++) {
		const struct lbr_entry *entry = lbr_entry_by_age(pmu, i);

		put(record, entry->from);
		put(record, entry->to);
		put(record, entry->info);
	}
	record->words[0] |= cpu_to_le64(record->n_words * sizeof(uint64_t) << RECORD_SIZE_SHIFT);
}

bool pebs_is_enabled(const struct pmu *pmu, int counter)
{
	/* Before adaptive PEBS, the fixed counters' bits turn load latency on for the others. */
	if (counter >= FIRST_FIXED_COUNTER && record_format(pmu) < FORMAT_ADAPTIVE)
		return false;
	return pmu->pebs.enable & BIT_ULL(counter);
}

bool pebs_write_record(struct pmu *pmu, int counter, uint64_t ip, const struct access *access)
{
	struct record record = {};
	uint64_t index = ds_read(pmu, DS_INDEX);

	if (record_format(pmu) >= FORMAT_ADAPTIVE)
		build_adaptive_record(&record, pmu, counter, ip, access);
	else
		build_fixed_record(&record, pmu, counter, ip, access);

	const size_t size = record.n_words * sizeof(uint64_t);

	if (index + size <= ds_read(pmu, DS_MAXIMUM)) {
		cpu_memory_rw_debug(env_cpu(pmu->env), index, record.words, size, true);
		index += size;
		ds_write(pmu, DS_INDEX, index);
	}
	return index >= ds_read(pmu, DS_THRESHOLD);
}

uint64_t pebs_reset_value(struct pmu *pmu, int counter)
{
	if (counter >= FIRST_FIXED_COUNTER)
		counter += N_GENERAL_COUNTERS - FIRST_FIXED_COUNTER;
	return ds_read(pmu, DS_RESET_VALUES + counter * sizeof(uint64_t));
}

bool pebs_is_slow_load(struct pmu *pmu, const struct access *load)
{
	return data_source_latency(load->source) > pmu->pebs.latency_threshold &&
	       pmu_random(pmu, LOADS_PER_TIMED_LOAD) == 0;
}

bool pebs_msr(struct pmu *pmu, struct msr_access *msr)
{
	if (pmu->model->vendor != VENDOR_INTEL)
		return false;

	switch (msr->number) {
	case INTEL_PEBS_ENABLE:
		return msr_logged(msr, &pmu->pebs.enable);
	case INTEL_PEBS_DATA_CFG:
		return msr_plain(msr, &pmu->pebs.data_config);
	case INTEL_PEBS_LD_LAT:
		return msr_logged(msr, &pmu->pebs.latency_threshold);
	case INTEL_DS_AREA:
		return msr_plain(msr, &pmu->pebs.ds_area);
	default:
		return false;
	}
}

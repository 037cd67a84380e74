/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What QEMU's translator calls, so that the code it generates tells the model what the guest does.
 */
#pragma once

#include "retired.h"

static void gen_pmu_init(void);
/* Called before each instruction is translated. The others are about that instruction. */
static void gen_pmu_instruction(DisasContextBase *base, CPUState *cpu);
static void gen_pmu_relative_jump(int displacement);
static void gen_pmu_indirect_jump(TCGv target);
static void gen_pmu_access(TCGv address, enum access_type type);
static void gen_pmu_rdpmc(void);

/* QEMU's own RDPMC always faults. */
#define gen_helper_rdpmc(env) gen_pmu_rdpmc()

/*
 * The translator emits loads and stores in a hundred places, so the functions that it uses are
 * wrapped. A macro is not expanded within itself, so each of these calls the real function.
 */
#define WITH_ACCESS(type, function, value, address, ...) \
	(gen_pmu_access(address, type), function(value, address, __VA_ARGS__))
#define WITH_LOCK(...) WITH_ACCESS(ACCESS_LOCKED, __VA_ARGS__)

#define tcg_gen_qemu_ld_i32(...) WITH_ACCESS(ACCESS_LOAD, tcg_gen_qemu_ld_i32, __VA_ARGS__)
#define tcg_gen_qemu_ld_i64(...) WITH_ACCESS(ACCESS_LOAD, tcg_gen_qemu_ld_i64, __VA_ARGS__)
#define tcg_gen_qemu_st_i32(...) WITH_ACCESS(ACCESS_STORE, tcg_gen_qemu_st_i32, __VA_ARGS__)
#define tcg_gen_qemu_st_i64(...) WITH_ACCESS(ACCESS_STORE, tcg_gen_qemu_st_i64, __VA_ARGS__)
#define tcg_gen_atomic_add_fetch_i64(...) WITH_LOCK(tcg_gen_atomic_add_fetch_i64, __VA_ARGS__)
#define tcg_gen_atomic_and_fetch_i64(...) WITH_LOCK(tcg_gen_atomic_and_fetch_i64, __VA_ARGS__)
#define tcg_gen_atomic_cmpxchg_i64(...) WITH_LOCK(tcg_gen_atomic_cmpxchg_i64, __VA_ARGS__)
#define tcg_gen_atomic_fetch_add_i64(...) WITH_LOCK(tcg_gen_atomic_fetch_add_i64, __VA_ARGS__)
#define tcg_gen_atomic_fetch_and_i64(...) WITH_LOCK(tcg_gen_atomic_fetch_and_i64, __VA_ARGS__)
#define tcg_gen_atomic_fetch_or_i64(...) WITH_LOCK(tcg_gen_atomic_fetch_or_i64, __VA_ARGS__)
#define tcg_gen_atomic_fetch_xor_i64(...) WITH_LOCK(tcg_gen_atomic_fetch_xor_i64, __VA_ARGS__)
#define tcg_gen_atomic_or_fetch_i64(...) WITH_LOCK(tcg_gen_atomic_or_fetch_i64, __VA_ARGS__)
#define tcg_gen_atomic_xchg_i64(...) WITH_LOCK(tcg_gen_atomic_xchg_i64, __VA_ARGS__)
#define tcg_gen_atomic_xor_fetch_i64(...) WITH_LOCK(tcg_gen_atomic_xor_fetch_i64, __VA_ARGS__)

/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Generates the code that counts instructions and reports branches, loads and stores. It is
 * included at the end of QEMU's translator, whose static functions it uses.
 */

enum {
	OPCODE_ESCAPE = 0x0f,
	/* Several instructions, told apart by the reg field of the next byte. */
	OPCODE_GROUP_5 = 0xff,
	GROUP_5_CALL = 2,
	GROUP_5_JUMP = 4,
	NO_BRANCH = -1,
};

static TCGv_i64 pmu_instructions[N_MODES];

/* Each virtual CPU translates in its own thread. */
static __thread DisasContext *pmu_context;
static __thread CPUX86State *pmu_env;

static void gen_pmu_init(void)
{
	for (int mode = 0; mode < N_MODES; mode++)
		pmu_instructions[mode] = tcg_global_mem_new_i64(
			cpu_env, offsetof(CPUX86State, pmu_instructions[mode]), "pmu_instructions");
}

static void gen_pmu_instruction(DisasContextBase *base, CPUState *cpu)
{
	pmu_context = container_of(base, DisasContext, base);
	pmu_env = cpu->env_ptr;

	TCGv_i64 count = pmu_instructions[CPL(pmu_context) == 0 ? MODE_KERNEL : MODE_USER];

	tcg_gen_addi_i64(count, count, 1);
}

static bool pmu_is_prefix(uint8_t byte)
{
	static const uint8_t legacy[] = {
		0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2, 0xf3
	};
	const bool rex = CODE64(pmu_context) && byte >> 4 == 4;

	return rex || memchr(legacy, byte, sizeof(legacy));
}

/* A byte of the instruction, or 0 past its end. */
static uint8_t pmu_code_byte(target_ulong pc)
{
	return pc < pmu_context->pc ? translator_ldub(pmu_env, &pmu_context->base, pc) : 0;
}

/*
 * The translator also jumps to repeat a string instruction, to end a long block, and for far
 * branches, which are not modelled. So the opcode decides.
 */
static int pmu_branch_type(void)
{
	target_ulong pc = pmu_context->base.pc_next;

	while (pmu_is_prefix(pmu_code_byte(pc)))
		pc++;

	const uint8_t next = pmu_code_byte(pc + 1);

	switch (pmu_code_byte(pc)) {
	case 0x70 ... 0x7f: /* Jcc */
	case 0xe0 ... 0xe3: /* LOOPcc and JRCXZ */
		return BRANCH_CONDITIONAL;
	case OPCODE_ESCAPE: /* 0x80 to 0x8f are Jcc with a long displacement. */
		return next >> 4 == 8 ? BRANCH_CONDITIONAL : NO_BRANCH;
	case 0xc2:
	case 0xc3:
		return BRANCH_RETURN;
	case 0xe8:
		return BRANCH_CALL;
	case 0xe9:
	case 0xeb:
		return BRANCH_JUMP;
	case OPCODE_GROUP_5:
		if (extract32(next, 3, 3) == GROUP_5_CALL)
			return BRANCH_INDIRECT_CALL;
		return extract32(next, 3, 3) == GROUP_5_JUMP ? BRANCH_INDIRECT_JUMP : NO_BRANCH;
	default:
		return NO_BRANCH;
	}
}

static void gen_pmu_branch(TCGv target, int type)
{
	TCGv ip = eip_cur_tl(pmu_context);

	gen_helper_pmu_branch(cpu_env, ip, target, tcg_constant_i32(type));
	tcg_temp_free(ip);
}

static void gen_pmu_relative_jump(int displacement)
{
	const int type = pmu_branch_type();

	if (type == NO_BRANCH)
		return;

	const bool falls_through = type == BRANCH_CONDITIONAL && displacement == 0;
	TCGv next = eip_next_tl(pmu_context);
	TCGv target = tcg_temp_new();

	tcg_gen_addi_tl(target, next, displacement);
	gen_pmu_branch(target, falls_through ? BRANCH_NOT_TAKEN : type);
	tcg_temp_free(target);
	tcg_temp_free(next);
}

static void gen_pmu_indirect_jump(TCGv target)
{
	const int type = pmu_branch_type();

	if (type != NO_BRANCH)
		gen_pmu_branch(target, type);
}

static void gen_pmu_access(TCGv address, enum access_type type)
{
	if (!qatomic_read(&pmu_reports_accesses))
		return;

	TCGv ip = eip_cur_tl(pmu_context);

	gen_helper_pmu_access(cpu_env, ip, address, tcg_constant_i32(type));
	tcg_temp_free(ip);
}

/* The translator takes it that RDPMC does not return, so the block is ended here. */
static void gen_pmu_rdpmc(void)
{
	gen_helper_pmu_rdpmc(cpu_env);
	gen_update_eip_next(pmu_context);
	gen_eob(pmu_context);
}

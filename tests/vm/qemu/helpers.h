/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The functions that translated code calls. QEMU includes this several times, so it has no guard.
 */

/* The branch's address, its target, and its enum branch_type. */
DEF_HELPER_FLAGS_4(pmu_branch, TCG_CALL_NO_WG, void, env, tl, tl, i32)
/* The instruction's address, the data's, and an enum access_type. */
DEF_HELPER_FLAGS_4(pmu_access, TCG_CALL_NO_WG, void, env, tl, tl, i32)
DEF_HELPER_1(pmu_rdpmc, void, env)

/* The registers of one frame, as far as unwinding follows them. BPF programs include this too. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

/* Start with pc, sp, fp, extra, address_mask and is_arm64 set, and zeros in the rest. */
struct unwind_regs {
	__u64 pc;
	__u64 sp;
	/* These two are 0 if their values are lost. */
	__u64 fp;
	__u64 extra;
	/* The bits of a user address. arm64's pointer authentication signs with the others. */
	__u64 address_mask;
	bool is_arm64;
	/* It is not the innermost frame. */
	bool is_caller;
	/* The registers other than these four may differ from those of the innermost frame. */
	bool has_lost_others;
	/* pc follows a call. Otherwise it is where the thread was interrupted. */
	bool is_after_call;
	/* sp is only a lower bound, because arm64's frame pointer may point anywhere in a frame. */
	bool is_sp_vague;
};

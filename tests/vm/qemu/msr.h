/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One RDMSR or WRMSR, which is offered to each part of the PMU until one knows the register. */
#pragma once

struct msr_access {
	uint32_t number;
	bool write;
	/* What is written, or where the result of a read goes. */
	uint64_t value;
};

/* These two return true, for the caller to return in turn. */

/* A register that keeps what is written to it. */
static inline bool msr_plain(struct msr_access *msr, uint64_t *content)
{
	if (msr->write)
		*content = msr->value;
	else
		msr->value = *content;
	return true;
}

/* A register that ignores what is written to it. */
static inline bool msr_constant(struct msr_access *msr, uint64_t content)
{
	return msr_plain(msr, &content);
}

/* Which of `count` registers, `stride` apart, is accessed, or -1. A `first` of 0 means none. */
static inline int msr_index(const struct msr_access *msr, uint32_t first, unsigned count,
                            unsigned stride)
{
	const uint32_t offset = msr->number - first;

	return first != 0 && offset < count * stride && offset % stride == 0 ? offset / stride : -1;
}

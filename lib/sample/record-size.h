/*
 * How long the body of a record other than a sample is, going by its content. Kernels and recorders
 * differ in what they write, so the size in its header does not always tell where its trailer is.
 * The cursors start after the header.
 */
#pragma once

#include "lib/sample/cursor.h"

/*
 * Whether a PERF_RECORD_MMAP2 has its path where prot and flags should be, as those of RHEL 7.0 and
 * of the first perfs with that type have.
 */
bool record_lacks_prot(const struct cursor *body);

/* What the record has between its header and its trailer. 0 for a type of no interest. */
size_t record_body_size(uint32_t type, const struct cursor *body);

/*
 * Finds the running time that is part of a wait, in a stacks report. The kernel runs to submit the
 * I/O that it then waits for, and a contended lock runs before it sleeps. That is not more work.
 */
#pragma once

#include "lib/sample/wait-rules.h"

#include <jansson.h>

/* These take NULL for a report without samples, and return a share of the running time. */

/* The kernel's part in waits of that kind. Where its functions have no names, it is all of it. */
double wait_work_in_kernel(const json_t *report, enum wait_kind kind);

/* In the functions that Go runs only when a lock is contended. 0 if there are too few samples. */
double wait_work_in_go_locks(const json_t *report);

/* Whether a program was sampled whose waits for locks the kernel does not show. */
bool wait_work_has_go(const json_t *report);
bool wait_work_has_postgres(const json_t *report);

/* For a row of a report, or of the difference of two. */
bool wait_work_is_kernel_row(const json_t *row);

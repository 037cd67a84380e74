/* Which system calls sleep for what, by their numbers on this architecture. */
#pragma once

#include "lib/sample/wait-rules.h"

#include <stdint.h>

/* The number is that of a struct task_syscall. */
enum syscall_class syscall_class_of(int64_t number);

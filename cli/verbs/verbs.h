/* The list of pmuctl's verbs, in the order of --help. Each is defined in the file of its name. */
#pragma once

#include "cli/common/verb.h"

/* clang-format off */
#define FOR_EACH_VERB(X) \
	X(status) X(read) X(watch) X(top) X(why) X(history) X(diff) X(stat) X(topdown) X(reload) X(hold) X(serve) X(report) \
	X(export) X(dump) X(check) X(list) X(encode) X(decode) X(compose) X(import) X(selftest) \
	X(ri) X(log_level)
/* clang-format on */

#define DECLARE_VERB(name) extern const struct verb name##_verb;
FOR_EACH_VERB(DECLARE_VERB)

/* The list of pmuctl's verbs, in the order of --help. Each is defined in the file of its name. */
#pragma once

#include "cli/common/verb.h"

/* clang-format off */
#define FOR_EACH_VERB(X) \
	X(top) X(why) X(report) X(history) X(diff) X(stat) X(topdown) X(read) X(watch) X(export) \
	X(serve) X(status) X(check) X(reload) X(hold) X(selftest) X(log_level) X(list) X(encode) \
	X(decode) X(compose) X(import) X(dump) X(ri)
/* clang-format on */

#define DECLARE_VERB(name) extern const struct verb name##_verb;
FOR_EACH_VERB(DECLARE_VERB)

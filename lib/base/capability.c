#include "lib/base/capability.h"

#include "lib/base/error.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct capability_sets {
	struct __user_cap_header_struct header;
	struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

static int sets_get(struct capability_sets *sets)
{
	*sets = (struct capability_sets){ .header.version = _LINUX_CAPABILITY_VERSION_3 };
	return syscall(SYS_capget, &sets->header, sets->words) < 0 ? error_errno() : 0;
}

static int update_sets(uint32_t capability, bool effective, bool keep_permitted)
{
	const uint32_t bit = UINT32_C(1) << capability % 32;
	struct capability_sets sets;
	struct __user_cap_data_struct *word = &sets.words[capability / 32];
	const int r = sets_get(&sets);

	if (r < 0)
		return r;
	word->effective = effective ? word->effective | bit : word->effective & ~bit;
	if (!keep_permitted) {
		word->permitted &= ~bit;
		word->inheritable &= ~bit;
	}
	return syscall(SYS_capset, &sets.header, sets.words) < 0 ? error_errno() : 0;
}

bool capability_held(uint32_t capability)
{
	struct capability_sets sets;

	return sets_get(&sets) == 0 &&
	       (sets.words[capability / 32].effective >> capability % 32 & 1);
}

int capability_set_effective(uint32_t capability, bool effective)
{
	return update_sets(capability, effective, true);
}

int capability_drop(uint32_t capability)
{
	return update_sets(capability, false, false);
}

int capability_keep_through_exec(uint32_t capability)
{
	const uint32_t bit = UINT32_C(1) << capability % 32;
	struct capability_sets sets;
	struct __user_cap_data_struct *word = &sets.words[capability / 32];
	const int r = sets_get(&sets);

	if (r < 0 || !(word->permitted & bit))
		return r < 0 ? r : -EPERM;
	word->inheritable |= bit;
	if (syscall(SYS_capset, &sets.header, sets.words) < 0 ||
	    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) < 0)
		return error_errno();
	return 0;
}

#include "lib/event/breakpoint.h"

#include "lib/base/error.h"

#include <linux/hw_breakpoint.h>

/* What each architecture's kernel wants for an instruction. */
#ifdef __aarch64__
#define EXECUTE_LENGTH HW_BREAKPOINT_LEN_4
#else
#define EXECUTE_LENGTH sizeof(long)
#endif

static uint32_t access_bits(const char *letters)
{
	return (strchr(letters, 'r') ? HW_BREAKPOINT_R : 0U) |
	       (strchr(letters, 'w') ? HW_BREAKPOINT_W : 0U) |
	       (strchr(letters, 'x') ? HW_BREAKPOINT_X : 0U);
}

int breakpoint_encode(const char *text, struct pmud_event *event, struct modifiers *modifiers,
                      struct pmud_error *error)
{
	_cleanup_free_ char *copy = strdup(text);
	char *rest = copy;
	char *length_text = strsep(&rest, ":");
	const char *address_text = strsep(&length_text, "/");
	uint32_t access = HW_BREAKPOINT_RW;
	uint64_t address = 0;

	if (!copy)
		return error_oom(error);
	if (text_to_u64(address_text, 0, &address) < 0)
		return error_set(error, -EINVAL,
		                 "'%.40s' is not an address; write it as in mem:0x1000/8:w",
		                 address_text);

	if (rest && *rest != ':' && *rest != '\0' && strspn(rest, "rwx") == strcspn(rest, ":"))
		access = access_bits(strsep(&rest, ":"));
	if ((access & HW_BREAKPOINT_X) && access != HW_BREAKPOINT_X)
		return error_set(error, -EINVAL,
		                 "a breakpoint watches data (r, w) or code (x), not both");

	uint64_t length = access == HW_BREAKPOINT_X ? EXECUTE_LENGTH : HW_BREAKPOINT_LEN_4;

	if (length_text && (text_to_u64(length_text, 0, &length) < 0 || length == 0))
		return error_set(error, -EINVAL, "'%.40s' is not a length in bytes", length_text);

	event_set_pmu(event, "breakpoint", PERF_TYPE_BREAKPOINT);
	event->attr.bp_type = access;
	event->attr.bp_addr = address;
	event->attr.bp_len = length;
	return rest ? modifiers_add(modifiers, rest, error) : 0;
}

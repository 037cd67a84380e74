#include "lib/event/modifiers.h"

#include "lib/base/array.h"
#include "lib/base/error.h"

enum {
	PRECISE_MAX = 3
};

bool modifiers_recognise(const char *text)
{
	struct modifiers scratch = {};

	return *text != '\0' && modifiers_add(&scratch, text, NULL) == 0;
}

static int set_flag(struct modifiers *modifiers, char letter)
{
	const struct {
		char letter;
		bool *flag;
	} flags[] = {
		{ 'u', &modifiers->user },       { 'k', &modifiers->kernel },
		{ 'h', &modifiers->hypervisor }, { 'G', &modifiers->guest },
		{ 'H', &modifiers->host },       { 'I', &modifiers->not_idle },
		{ 'D', &modifiers->pinned },     { 'e', &modifiers->exclusive },
		{ 'W', &modifiers->weak },
	};

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		if (flags[i].letter == letter) {
			*flags[i].flag = true;
			return 0;
		}
	}
	return -EINVAL;
}

int modifiers_add(struct modifiers *modifiers, const char *text, struct pmud_error *error)
{
	for (const char *p = text; *p != '\0'; p++) {
		if (*p == 'p' && modifiers->precise == PRECISE_MAX)
			return error_set(error, -EINVAL, "the most precise is ppp");
		if (*p == 'p')
			modifiers->precise++;
		else if (*p == 'P')
			modifiers->precise = PRECISE_MAX;
		else if (*p == 'S' || *p == 'b')
			modifiers->ignored = *p;
		else if (*p != ':' && set_flag(modifiers, *p) < 0)
			return error_set(
				error, -EINVAL,
				"'%.40s' is not a modifier; the letters are u k h G H I D e W p P",
				text);
	}
	return 0;
}

int modifiers_apply(const struct modifiers *modifiers, struct pmud_event *event,
                    struct pmud_error *error)
{
	struct perf_event_attr *attr = &event->attr;

	if (modifiers->user || modifiers->kernel || modifiers->hypervisor) {
		/* An event that names no mode of its own takes the modifiers' modes. */
		if (attr->exclude_user && attr->exclude_kernel)
			attr->exclude_user = attr->exclude_kernel = attr->exclude_hv = false;
		attr->exclude_user |= !modifiers->user;
		attr->exclude_kernel |= !modifiers->kernel;
		attr->exclude_hv |= !modifiers->hypervisor;
	}
	if (modifiers->guest || modifiers->host) {
		attr->exclude_guest |= !modifiers->guest;
		attr->exclude_host |= !modifiers->host;
	}
	attr->exclude_idle |= modifiers->not_idle;
	attr->pinned |= modifiers->pinned;
	attr->exclusive |= modifiers->exclusive;
	event->weak = modifiers->weak;
	if (modifiers->precise > 0)
		attr->precise_ip = modifiers->precise & 3U;

	if (attr->exclude_user && attr->exclude_kernel && !modifiers->hypervisor)
		return error_set(
			error, -EINVAL,
			"it would count in neither user nor kernel mode: set USR (0x10000) or OS "
			"(0x20000), and use no modifier that contradicts them");
	if (attr->exclude_guest && attr->exclude_host)
		return error_set(error, -EINVAL,
		                 "it would count neither on the host nor in guests");
	if (modifiers->ignored != '\0' &&
	    event_warn(event, "the modifier %c is for the perf tool, and has no effect here",
	               modifiers->ignored) < 0)
		return error_oom(error);
	return 0;
}

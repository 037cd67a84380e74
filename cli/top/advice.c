#include "cli/top/advice.h"

#include "lib/base/array.h"
#include "lib/base/text.h"

static bool needs_command_line(const char *clause, size_t length)
{
	static const char *const signs[] = { "'pmuctl ", " --for",   " --event",  " --binary",
		                             " --input", " --since", " ask for '" };

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (memmem(clause, length, signs[i], strlen(signs[i])))
			return true;
	return false;
}

/* A clause begins with its punctuation. The sentence's full stop belongs to none. */
static size_t clause_length(const char *clause)
{
	const char *next = strstr(clause + 1, "; ") ?: strstr(clause + 1, ": ask for '");
	const size_t length = strlen(clause);

	if (next)
		return (size_t)(next - clause);
	return length > 1 && clause[length - 1] == '.' ? length - 1 : length;
}

void advice_remove(struct buffer *out, const char *text)
{
	for (const char *clause = text; *clause != '\0';) {
		const size_t length = clause_length(clause);

		/* The first clause says what is wrong. */
		if (clause == text || !needs_command_line(clause, length))
			buffer_append(out, clause, length);
		clause += length;
	}
}

const char *advice_for_command(const char *command)
{
	if (strstr(command, " --by process"))
		return "To see what that cgroup ran, go back with q and open it with Enter.";
	if (text_after(command, "pmuctl report stacks ") ||
	    text_after(command, "pmuctl diff stacks "))
		return "The key 3 shows its functions.";
	return NULL;
}

#include "cli/common/time-window.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/json-writer.h"

struct time_window time_window_last(uint64_t span_ns)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);

	return (struct time_window){ .from_ns = now_ns - MIN(span_ns, now_ns - 1),
		                     .span_ns = span_ns };
}

void time_window_write(const struct time_window *window, struct buffer *call)
{
	if (window->from_ns > 0)
		json_write_count(call, "fromNs", window->from_ns);
	if (window->to_ns > 0)
		json_write_count(call, "toNs", window->to_ns);
}

void time_window_write_for_samples(const struct time_window *window, struct buffer *call)
{
	if (window->span_ns > 0)
		json_write_count(call, "sinceMs", (window->span_ns - 1) / NS_PER_MS + 1);
	else
		time_window_write(window, call);
}

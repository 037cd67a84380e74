#include "daemon/count/hermon/monitor.h"

#include "lib/base/error.h"
#include "lib/codec/hermon.h"

#include <inttypes.h>

#define FAULT_ALL_ONES "the registers read as all ones, as those of a card that does not answer"
#define FAULT_REPROGRAMMED                                                                     \
	"the control word was changed by a reset or by another program; reload to program it " \
	"again"
#define CAUSE_RESET "the counter fell without an overflow, so something else has reset it"
#define CAUSE_NARROW                                                                          \
	"the counter overflowed without having been seen above 24 bits, so its width is not " \
	"known, and the least is assumed"
#define CAUSE_STUCK "the overflow flag does not clear, so overflows may be missed"
#define CAUSE_GAP "pmud did not poll for over 1 s, and the counter may have overflowed twice"

enum {
	WORD_CONTROL,
	WORD_FIRST_COUNTER
};

enum {
	NARROW_MAX = 0xffffff
};

/* A value at the place of one of the control word's fields. */
static uint32_t field_value(size_t field, uint32_t value)
{
	return value << hermon_layout.fields[field].shift;
}

static uint32_t mask_of(size_t field)
{
	return field_value(field, (1U << hermon_layout.fields[field].width) - 1);
}

/*
 * The enable (e), reset (r), interrupt (i) or overflow flag (f) bits of the first count counters.
 */
static uint32_t counter_bits(enum pmud_hermon_field first, size_t count)
{
	return field_value(first, (1U << count) - 1);
}

/* Writing back a reset bit or an overflow flag would reset a counter, or lose an overflow. */
static uint32_t without_actions(uint32_t control)
{
	return control & ~(counter_bits(PMUD_HERMON_R0, HERMON_COUNTERS) |
	                   counter_bits(PMUD_HERMON_F0, HERMON_COUNTERS));
}

static uint32_t settings_of(uint32_t control)
{
	return control & (counter_bits(PMUD_HERMON_E0, HERMON_COUNTERS) |
	                  counter_bits(PMUD_HERMON_I0, HERMON_COUNTERS) |
	                  mask_of(PMUD_HERMON_EV_CNT1) | mask_of(PMUD_HERMON_EV_CNT2));
}

static uint32_t read_word(const struct hermon_monitor *monitor, size_t word)
{
	return monitor->registers->read(monitor->registers, word);
}

static void write_control(const struct hermon_monitor *monitor, uint32_t control)
{
	monitor->registers->write(monitor->registers, WORD_CONTROL, control);
}

static const char *fault_of(const struct hermon_monitor *monitor, uint32_t control)
{
	if (control == UINT32_MAX)
		return FAULT_ALL_ONES;
	return settings_of(control) != settings_of(monitor->programmed) ? FAULT_REPROGRAMMED : NULL;
}

int hermon_monitor_start(struct hermon_monitor *monitor, struct hermon_registers *registers,
                         const uint32_t *events, size_t n_events, uint64_t now_ns,
                         struct pmud_error *error)
{
	const uint32_t found = registers->read(registers, WORD_CONTROL);
	const size_t count = n_events + 1;
	const uint32_t idle = (without_actions(found) ^ settings_of(found)) |
	                      field_value(PMUD_HERMON_EV_CNT1, events[0]) |
	                      field_value(PMUD_HERMON_EV_CNT2, n_events > 1 ? events[1] : 0);

	*monitor = (struct hermon_monitor){};
	if (found == UINT32_MAX)
		return error_set(error, -ENODEV, FAULT_ALL_ONES);
	*monitor = (struct hermon_monitor){
		.registers = registers,
		.n_counters = count,
		.original = without_actions(found),
		.programmed = idle | counter_bits(PMUD_HERMON_E0, count),
		.polled_ns = now_ns,
	};

	/* Stopped first, so that the old events can neither count nor overflow after the reset. */
	write_control(monitor, idle);
	write_control(monitor, idle | counter_bits(PMUD_HERMON_R0, count) |
	                               counter_bits(PMUD_HERMON_F0, count));
	for (size_t i = 0; i < count; i++)
		monitor->counters[i].last = read_word(monitor, WORD_FIRST_COUNTER + i);
	write_control(monitor, monitor->programmed);

	const uint32_t read_back = read_word(monitor, WORD_CONTROL);

	if (!fault_of(monitor, read_back))
		return 0;
	write_control(monitor, monitor->original);
	monitor->registers = NULL;
	return error_set(error, -EIO,
	                 "the control word reads 0x%08" PRIx32 " after 0x%08" PRIx32
	                 " was written, so this is no monitor block; check Offset=",
	                 read_back, monitor->programmed);
}

static void extend_counter(struct hermon_counter *counter, uint32_t value, bool flagged, bool stuck,
                           uint64_t gap_ns)
{
	const bool fell = value < counter->last;
	const bool overflowed = flagged && (!counter->stuck || fell);
	const char *cause = NULL;

	counter->wide |= value > NARROW_MAX || counter->last > NARROW_MAX;
	if (overflowed)
		counter->total += (counter->wide ? UINT32_MAX : NARROW_MAX) + UINT64_C(1) + value -
		                  counter->last;
	else
		counter->total += fell ? value : value - counter->last;

	if (fell && !overflowed)
		cause = CAUSE_RESET;
	else if (stuck)
		cause = CAUSE_STUCK;
	else if (overflowed && gap_ns > HERMON_SAFE_GAP_NS)
		cause = CAUSE_GAP;
	else if (overflowed && !counter->wide)
		cause = CAUSE_NARROW;
	if (cause) {
		counter->missed_ns += gap_ns;
		counter->missed_cause = cause;
	}
	counter->last = value;
	counter->stuck = stuck;
}

/*
 * The counters are read before the flags. If a flag is clear, its counter had not overflowed when
 * it was read, and an overflow after that leaves the flag set for the next poll. If it is set, the
 * counter is read again, to be sure of a value from after the overflow. Only the flags that were
 * seen are cleared.
 */
void hermon_monitor_poll(struct hermon_monitor *monitor, uint64_t now_ns)
{
	uint32_t values[HERMON_COUNTERS] = {};

	/*
	 * A fault is permanent: even if the word were restored, the counters would hold other
	 * events.
	 */
	if (monitor->fault)
		return;
	for (size_t i = 0; i < monitor->n_counters; i++)
		values[i] = read_word(monitor, WORD_FIRST_COUNTER + i);

	uint32_t control = read_word(monitor, WORD_CONTROL);
	const uint32_t flags = control & counter_bits(PMUD_HERMON_F0, monitor->n_counters);

	if (!fault_of(monitor, control) && flags != 0) {
		write_control(monitor, monitor->programmed | flags);
		for (size_t i = 0; i < monitor->n_counters; i++)
			if (flags & mask_of(PMUD_HERMON_F0 + i))
				values[i] = read_word(monitor, WORD_FIRST_COUNTER + i);
		control = read_word(monitor, WORD_CONTROL);
	}

	monitor->fault = fault_of(monitor, control);
	if (monitor->fault)
		return;

	for (size_t i = 0; i < monitor->n_counters; i++) {
		const uint32_t flag = flags & mask_of(PMUD_HERMON_F0 + i);

		extend_counter(&monitor->counters[i], values[i], flag, flag & control,
		               now_ns - monitor->polled_ns);
	}
	monitor->polled_ns = now_ns;
}

void hermon_monitor_stop(struct hermon_monitor *monitor)
{
	if (monitor->registers && !fault_of(monitor, read_word(monitor, WORD_CONTROL)))
		write_control(monitor, monitor->original);
	monitor->registers = NULL;
}

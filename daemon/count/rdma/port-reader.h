/*
 * Reads the counter files of one RDMA port in threads, since each read is a query to the firmware,
 * which may take any time and cannot be interrupted.
 *
 * A thread lasts only while there is something to read. It reads the files in rotation, so one pass
 * serves any number of requests. It blocks all signals and takes no lock but its reader's, which
 * makes it safe for the daemon to fork.
 */
#pragma once

#include "lib/base/clock.h"
#include "lib/event/event.h"

/* How long a request waits for the firmware. */
#define PORT_READER_TIMEOUT_NS NS_PER_S

enum port_answer {
	PORT_ANSWER_NUMBER,
	PORT_ANSWER_NO_PMA,
	PORT_ANSWER_MALFORMED,
	PORT_ANSWER_FAILURE,
};

struct port_sample {
	/* CLOCK_MONOTONIC: when the read began. 0 if none has ended yet. */
	uint64_t began_ns;
	uint64_t took_ns;
	enum port_answer answer;
	uint64_t number;
	/*
	 * The 64-bit file gave no number, so this is from its twin: the same counter's 32-bit file.
	 */
	bool narrow;
	/* A negative errno, with PORT_ANSWER_FAILURE. */
	int code;
};

struct port_reader;

/*
 * The reader reads the sysfs file that each event's origin names, if any, and signals the eventfd
 * after each pass.
 */
int port_reader_new(const struct pmud_event_list *events, int event_fd, struct port_reader **ret);

/* Never waits: a thread that is in a read frees the reader when that returns. */
void port_reader_free(struct port_reader *reader);

/* Starts to read the files not read since that time. Fails if no thread can be started. */
int port_reader_ask(struct port_reader *reader, uint64_t since_ns);

/* Whether every file has been read since then, except those whose read has timed out. */
bool port_reader_is_done(struct port_reader *reader, uint64_t since_ns);

/* The latest sample of each event. */
void port_reader_samples(struct port_reader *reader, struct port_sample *ret);

DEFINE_CLEANUP(struct port_reader *, port_reader_free)

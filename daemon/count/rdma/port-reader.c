#include "daemon/count/rdma/port-reader.h"

#include "daemon/base/thread.h"
#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/device/rdma-counter.h"

#include <fcntl.h>
#include <sys/eventfd.h>

/* After this long in one read, another thread takes over the rest of the files. */
#define STUCK_NS (200 * NS_PER_MS)

enum {
	THREADS_MAX = 4
};

struct slot {
	/* Neither changes. The first is NULL if there is nothing to read. */
	char *path;
	char *twin_path;
	/* When the read that is under way began, or 0. */
	uint64_t busy_ns;
	struct port_sample sample;
};

struct port_reader {
	pthread_mutex_t lock;
	/* -1 once the owner has let go. */
	int event_fd;
	size_t n_threads;
	uint64_t wanted_ns;
	size_t next;
	size_t count;
	struct slot slots[];
};

static void destroy(struct port_reader *reader)
{
	for (size_t i = 0; i < reader->count; i++) {
		free(reader->slots[i].path);
		free(reader->slots[i].twin_path);
	}
	pthread_mutex_destroy(&reader->lock);
	free(reader);
}

static void unlock_and_leave(struct port_reader *reader)
{
	const bool last = reader->event_fd < 0 && reader->n_threads == 0;

	pthread_mutex_unlock(&reader->lock);
	if (last)
		destroy(reader);
}

void port_reader_free(struct port_reader *reader)
{
	if (!reader)
		return;
	pthread_mutex_lock(&reader->lock);
	reader->event_fd = -1;
	unlock_and_leave(reader);
}

int port_reader_new(const struct pmud_event_list *events, int event_fd, struct port_reader **ret)
{
	_cleanup_(port_reader_freep) struct port_reader *reader =
		calloc(1, sizeof(*reader) + events->count * sizeof(struct slot));

	if (!reader)
		return -ENOMEM;
	pthread_mutex_init(&reader->lock, NULL);
	reader->event_fd = event_fd;
	reader->count = events->count;

	for (size_t i = 0; i < events->count; i++) {
		const char *path = events->events[i].origin;
		struct slot *slot = &reader->slots[i];

		slot->path = path ? strdup(path) : NULL;
		if (path && (!slot->path || rdma_path_of_twin(path, &slot->twin_path) < 0))
			return -ENOMEM;
	}
	*ret = TAKE(reader);
	return 0;
}

static struct port_sample read_file(const char *path)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	char text[64] = "";
	struct port_sample sample = { .answer = PORT_ANSWER_NONSENSE };

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return (struct port_sample){ .answer = PORT_ANSWER_FAILURE, .code = error_errno() };
	if (text_after(text, "N/A (no PMA)"))
		sample.answer = PORT_ANSWER_NO_PMA;
	else if (text_to_u64(text_trim(text), 10, &sample.number) == 0)
		sample.answer = PORT_ANSWER_NUMBER;
	return sample;
}

static struct port_sample read_slot(const struct slot *slot)
{
	struct port_sample sample = read_file(slot->path);

	if (sample.answer == PORT_ANSWER_NUMBER || !slot->twin_path)
		return sample;

	const struct port_sample twin = read_file(slot->twin_path);

	sample.narrow = twin.answer == PORT_ANSWER_NUMBER;
	sample.number = twin.number;
	return sample;
}

static struct slot *find_work(struct port_reader *reader)
{
	for (size_t i = 0; reader->event_fd >= 0 && i < reader->count; i++) {
		struct slot *slot = &reader->slots[(reader->next + i) % reader->count];

		if (slot->path && slot->busy_ns == 0 && slot->sample.began_ns < reader->wanted_ns)
			return slot;
	}
	return NULL;
}

static void notify(const struct port_reader *reader)
{
	if (reader->event_fd >= 0)
		eventfd_write(reader->event_fd, 1);
}

static void *run(void *userdata)
{
	struct port_reader *reader = userdata;
	struct slot *slot = NULL;

	pthread_mutex_lock(&reader->lock);
	for (size_t n_read = 0; (slot = find_work(reader)); n_read++) {
		if (n_read > 0 && n_read % reader->count == 0)
			notify(reader);
		reader->next = (size_t)(slot - reader->slots) + 1;
		slot->busy_ns = clock_now_ns(CLOCK_MONOTONIC);
		pthread_mutex_unlock(&reader->lock);

		const struct port_sample sample = read_slot(slot);

		pthread_mutex_lock(&reader->lock);
		slot->sample = sample;
		slot->sample.began_ns = slot->busy_ns;
		slot->sample.took_ns = clock_now_ns(CLOCK_MONOTONIC) - slot->busy_ns;
		slot->busy_ns = 0;
	}
	notify(reader);
	reader->n_threads--;
	unlock_and_leave(reader);
	return NULL;
}

static bool has_taken(const struct slot *slot, uint64_t span_ns, uint64_t now_ns)
{
	return slot->busy_ns != 0 && slot->busy_ns + span_ns <= now_ns;
}

int port_reader_ask(struct port_reader *reader, uint64_t since_ns)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	size_t n_stuck = 0;

	pthread_mutex_lock(&reader->lock);
	reader->wanted_ns = MAX(reader->wanted_ns, since_ns);
	for (size_t i = 0; i < reader->count; i++)
		n_stuck += has_taken(&reader->slots[i], STUCK_NS, now_ns);

	const bool needed =
		reader->n_threads == n_stuck && n_stuck < THREADS_MAX && find_work(reader);

	reader->n_threads += needed;
	pthread_mutex_unlock(&reader->lock);

	const int r = needed ? thread_start(run, reader) : 0;

	if (r < 0) {
		pthread_mutex_lock(&reader->lock);
		reader->n_threads--;
		pthread_mutex_unlock(&reader->lock);
	}
	return r;
}

bool port_reader_is_done(struct port_reader *reader, uint64_t since_ns)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	size_t n_overdue = 0;
	size_t n_awaited = 0;

	pthread_mutex_lock(&reader->lock);
	for (const struct slot *slot = reader->slots; slot < reader->slots + reader->count;
	     slot++) {
		if (has_taken(slot, PORT_READER_TIMEOUT_NS, now_ns))
			n_overdue++;
		else if (slot->path && slot->sample.began_ns < since_ns)
			n_awaited++;
	}
	pthread_mutex_unlock(&reader->lock);
	return n_awaited == 0 || n_overdue == THREADS_MAX;
}

void port_reader_samples(struct port_reader *reader, struct port_sample *ret)
{
	pthread_mutex_lock(&reader->lock);
	for (size_t i = 0; i < reader->count; i++)
		ret[i] = reader->slots[i].sample;
	pthread_mutex_unlock(&reader->lock);
}

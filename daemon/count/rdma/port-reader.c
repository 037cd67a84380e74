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

struct port_file {
	/*
	 * Both are constant. path is NULL if there is nothing to read, and twin_path if it has no
	 * twin.
	 */
	char *path;
	char *twin_path;
	/* When the read that is under way began, or 0. */
	uint64_t busy_ns;
	struct port_sample sample;
};

struct port_reader {
	pthread_mutex_t lock;
	/* -1 after port_reader_free(). */
	int event_fd;
	size_t n_threads;
	uint64_t wanted_ns;
	size_t next;
	size_t count;
	struct port_file files[];
};

static void reader_destroy(struct port_reader *reader)
{
	for (size_t i = 0; i < reader->count; i++) {
		free(reader->files[i].path);
		free(reader->files[i].twin_path);
	}
	pthread_mutex_destroy(&reader->lock);
	free(reader);
}

static void unlock_and_release(struct port_reader *reader)
{
	const bool last = reader->event_fd < 0 && reader->n_threads == 0;

	pthread_mutex_unlock(&reader->lock);
	if (last)
		reader_destroy(reader);
}

void port_reader_free(struct port_reader *reader)
{
	if (!reader)
		return;
	pthread_mutex_lock(&reader->lock);
	reader->event_fd = -1;
	unlock_and_release(reader);
}

int port_reader_new(const struct pmud_event_list *events, int event_fd, struct port_reader **ret)
{
	_cleanup_(port_reader_freep) struct port_reader *reader =
		calloc(1, sizeof(*reader) + events->count * sizeof(struct port_file));

	if (!reader)
		return -ENOMEM;
	pthread_mutex_init(&reader->lock, NULL);
	reader->event_fd = event_fd;
	reader->count = events->count;

	for (size_t i = 0; i < events->count; i++) {
		const char *path = events->events[i].origin;
		struct port_file *file = &reader->files[i];

		file->path = path ? strdup(path) : NULL;
		if (path && (!file->path || rdma_path_of_twin(path, &file->twin_path) < 0))
			return -ENOMEM;
	}
	*ret = TAKE(reader);
	return 0;
}

static struct port_sample read_number(const char *path)
{
	_cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	char text[64] = "";
	struct port_sample sample = { .answer = PORT_ANSWER_MALFORMED };

	if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
		return (struct port_sample){ .answer = PORT_ANSWER_FAILURE, .code = error_errno() };
	if (text_after(text, "N/A (no PMA)"))
		sample.answer = PORT_ANSWER_NO_PMA;
	else if (text_to_u64(text_trim(text), 10, &sample.number) == 0)
		sample.answer = PORT_ANSWER_NUMBER;
	return sample;
}

static struct port_sample read_counter(const struct port_file *file)
{
	struct port_sample sample = read_number(file->path);

	if (sample.answer == PORT_ANSWER_NUMBER || !file->twin_path)
		return sample;

	const struct port_sample twin = read_number(file->twin_path);

	sample.narrow = twin.answer == PORT_ANSWER_NUMBER;
	sample.number = twin.number;
	return sample;
}

static struct port_file *find_work(struct port_reader *reader)
{
	for (size_t i = 0; reader->event_fd >= 0 && i < reader->count; i++) {
		struct port_file *file = &reader->files[(reader->next + i) % reader->count];

		if (file->path && file->busy_ns == 0 && file->sample.began_ns < reader->wanted_ns)
			return file;
	}
	return NULL;
}

static void notify(const struct port_reader *reader)
{
	if (reader->event_fd >= 0)
		eventfd_write(reader->event_fd, 1);
}

static void *reader_thread(void *userdata)
{
	struct port_reader *reader = userdata;
	struct port_file *file = NULL;

	pthread_mutex_lock(&reader->lock);
	for (size_t n_read = 0; (file = find_work(reader)); n_read++) {
		if (n_read > 0 && n_read % reader->count == 0)
			notify(reader);
		reader->next = (size_t)(file - reader->files) + 1;
		file->busy_ns = clock_now_ns(CLOCK_MONOTONIC);
		pthread_mutex_unlock(&reader->lock);

		const struct port_sample sample = read_counter(file);

		pthread_mutex_lock(&reader->lock);
		file->sample = sample;
		file->sample.began_ns = file->busy_ns;
		file->sample.took_ns = clock_now_ns(CLOCK_MONOTONIC) - file->busy_ns;
		file->busy_ns = 0;
	}
	notify(reader);
	reader->n_threads--;
	unlock_and_release(reader);
	return NULL;
}

static bool is_busy_for(const struct port_file *file, uint64_t span_ns, uint64_t now_ns)
{
	return file->busy_ns != 0 && file->busy_ns + span_ns <= now_ns;
}

int port_reader_ask(struct port_reader *reader, uint64_t since_ns)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
	size_t n_stuck = 0;

	pthread_mutex_lock(&reader->lock);
	reader->wanted_ns = MAX(reader->wanted_ns, since_ns);
	for (size_t i = 0; i < reader->count; i++)
		n_stuck += is_busy_for(&reader->files[i], STUCK_NS, now_ns);

	const bool needed =
		reader->n_threads == n_stuck && n_stuck < THREADS_MAX && find_work(reader);

	reader->n_threads += needed;
	pthread_mutex_unlock(&reader->lock);

	const int r = needed ? thread_start(reader_thread, reader) : 0;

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
	for (const struct port_file *file = reader->files; file < reader->files + reader->count;
	     file++) {
		if (is_busy_for(file, PORT_READER_TIMEOUT_NS, now_ns))
			n_overdue++;
		else if (file->path && file->sample.began_ns < since_ns)
			n_awaited++;
	}
	pthread_mutex_unlock(&reader->lock);
	return n_awaited == 0 || n_overdue == THREADS_MAX;
}

void port_reader_samples(struct port_reader *reader, struct port_sample *ret)
{
	pthread_mutex_lock(&reader->lock);
	for (size_t i = 0; i < reader->count; i++)
		ret[i] = reader->files[i].sample;
	pthread_mutex_unlock(&reader->lock);
}

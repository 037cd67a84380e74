#include "daemon/sample/collect/offcpu-sweep.h"

#include "daemon/base/thread.h"
#include "daemon/sample/collect/offcpu-sample.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/loop.h"

#include <sys/socket.h>

#define INTERVAL_NS NS_PER_S
/* However many reports are asked for. A sweep that ended longer ago than this is also stale. */
#define INTERVAL_MIN_NS (100 * NS_PER_MS)
/* A report goes ahead without a sweep that has taken longer. */
#define STUCK_NS NS_PER_S

enum {
	RECEIVE_SIZE = 64 * 1024,
	/* Then the event loop has its turn. */
	RECEIVES_PER_RUN = 16
};

/* The thread owns it. */
struct sweep_job {
	int iterator_fd;
	int socket_fd;
};

static void sweep_job_free(struct sweep_job *job)
{
	if (!job)
		return;
	closep(&job->iterator_fd);
	closep(&job->socket_fd);
	free(job);
}

DEFINE_CLEANUP(struct sweep_job *, sweep_job_free)

static void *run_job(void *userdata)
{
	_cleanup_(sweep_job_freep) struct sweep_job *job = userdata;
	uint8_t bytes[OFFCPU_SWEEP_READ_SIZE];

	for (;;) {
		const ssize_t n = read(job->iterator_fd, bytes, sizeof(bytes));

		/* The kernel pauses like this after a million tasks without a sample. */
		if (n < 0 && errno == EAGAIN)
			continue;
		if (n <= 0 || send(job->socket_fd, bytes, (size_t)n, MSG_NOSIGNAL) != n)
			break;
	}
	/* A worker that has just been forked may have the socket open too. */
	shutdown(job->socket_fd, SHUT_WR);
	return NULL;
}

static void end_sweep(struct offcpu_sweep *sweep)
{
	_cleanup_close_ int fd = sweep->readable ? event_get_fd(sweep->readable) : -1;

	loop_remove(TAKE(sweep->readable));
	buffer_deinit(&sweep->received);
	sweep->received = (struct buffer){};
	sweep->ended_ns = clock_now_ns(CLOCK_MONOTONIC);
}

void offcpu_sweep_deinit(struct offcpu_sweep *sweep)
{
	end_sweep(sweep);
	*sweep = (struct offcpu_sweep){};
}

static int include_cgroups(struct offcpu_hook *hook, const struct cgroup_filter *filter,
                           uint32_t sampler_bit)
{
	const struct sampled_cgroup *cgroup = NULL;
	int r = 0;

	TAILQ_FOREACH(cgroup, &filter->cgroups, link)
		if (r >= 0 && (cgroup->covered.samplers & sampler_bit))
			r = offcpu_hook_include(hook, cgroup->key.id);
	return r;
}

static int start_sweep(struct offcpu_sweep *sweep, const struct cgroup_filter *filter,
                       const struct sampler *sampler)
{
	const struct sampler_context *context = sampler->context;
	struct offcpu_hook *hook = context->walker_state.offcpu;
	int fds[2];

	/* Most of a full map's cgroups are gone. */
	if (include_cgroups(hook, filter, sampler->bit) == -E2BIG) {
		offcpu_hook_forget_cgroups(hook);
		include_cgroups(hook, filter, sampler->bit);
	}
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) < 0)
		return error_errno();

	_cleanup_close_ int own_fd = fds[0];
	_cleanup_(sweep_job_freep) struct sweep_job *job = malloc(sizeof(*job));

	if (!job) {
		close(fds[1]);
		return -ENOMEM;
	}
	*job = (struct sweep_job){ offcpu_hook_open_sweep(hook), fds[1] };
	if (job->iterator_fd < 0)
		return job->iterator_fd;
	sweep->readable = loop_add(context->base, own_fd, EV_READ | EV_PERSIST, 0,
	                           context->on_readable, context->userdata);
	if (!sweep->readable)
		return -ENOMEM;
	take_fd(&own_fd);

	const int r = thread_start(run_job, job);

	if (r >= 0)
		job = NULL;
	return r;
}

static void store_whole_samples(struct buffer *received, const struct collector *collector,
                                struct sampler *sampler)
{
	struct cursor rest = { .at = (uint8_t *)received->data, .left = received->length };
	struct offcpu_header header;

	if (!rest.at)
		return;
	while (rest.left >= sizeof(header)) {
		memcpy(&header, rest.at, sizeof(header));
		if (header.size > rest.left || header.size < sizeof(header))
			break;

		struct cursor sample = { .at = rest.at, .left = header.size };

		cursor_take(&rest, 1, header.size);
		sampler->counts.received++;
		if (offcpu_sample_store(collector, sampler, &sample, NULL) < 0)
			collector_count_loss(collector, sampler, 1, header.time_ns);
	}
	memmove(received->data, rest.at, rest.left);
	/* These were copies of stacks. */
	explicit_bzero(received->data + rest.left, received->length - rest.left);
	received->length = rest.left;
}

static void receive(struct offcpu_sweep *sweep, const struct collector *collector,
                    struct sampler *sampler)
{
	char bytes[RECEIVE_SIZE];

	for (size_t i = 0; sweep->readable && i < RECEIVES_PER_RUN; i++) {
		const ssize_t n =
			recv(event_get_fd(sweep->readable), bytes, sizeof(bytes), MSG_DONTWAIT);

		if (n < 0 && errno == EAGAIN)
			return;
		if (n > 0) {
			buffer_append(&sweep->received, bytes, (size_t)n);
			explicit_bzero(bytes, (size_t)n);
		}
		if (sweep->received.failed)
			collector_count_loss(collector, sampler, 1, sweep->started_ns);
		if (n <= 0 || sweep->received.failed)
			end_sweep(sweep);
		else
			store_whole_samples(&sweep->received, collector, sampler);
	}
}

void offcpu_sweep_run(struct offcpu_sweep *sweep, const struct collector *collector,
                      struct sampler *sampler)
{
	receive(sweep, collector, sampler);
	offcpu_sample_store_losses(collector, sampler);
	offcpu_hook_set_backlog(sampler->context->walker_state.offcpu,
	                        collector->unwinder->pending_bytes, PENDING_STACKS_BYTES_MAX);

	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (sweep->readable ||
	    now_ns < sweep->started_ns + (sweep->is_wanted ? INTERVAL_MIN_NS : INTERVAL_NS))
		return;
	/* It would copy the same stacks again, to wait for the same tables. */
	if (!sweep->is_wanted && live_unwinder_is_behind(collector->unwinder, sweep->ended_ns) &&
	    collector->unwinder->pending_bytes > PENDING_STACKS_BYTES_MAX / 4)
		return;
	sweep->started_ns = now_ns;
	sweep->is_wanted = false;
	if (start_sweep(sweep, collector->filter, sampler) < 0)
		end_sweep(sweep);
}

bool offcpu_sweep_catch_up(struct offcpu_sweep *sweep, uint64_t time_ns)
{
	const uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);

	if (sweep->readable)
		return now_ns > sweep->started_ns + STUCK_NS;
	if (sweep->started_ns >= time_ns && now_ns < sweep->ended_ns + INTERVAL_MIN_NS)
		return true;
	sweep->is_wanted = true;
	return false;
}

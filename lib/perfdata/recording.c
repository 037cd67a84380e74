/* Opens the file or files of a recording, merges their records, and says what was wrong. */
#include "lib/perfdata/recording.h"

#include "lib/base/array.h"
#include "lib/base/clock.h"
#include "lib/base/error.h"
#include "lib/base/file.h"
#include "lib/perfdata/file-layout.h"
#include "lib/perfdata/record-reader.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

enum {
	/* How much of one file is read before the others have their turn. */
	TURN_SIZE = 64 * 1024,
	/* The scheduler's clock is not steered by NTP, and drifts by less than one part in this. */
	CLOCK_DRIFT_PARTS = 1000,
	CLOCK_OFFSET_MAX_S = 10
};

/* One of the files data.N, in which 'perf record --threads' keeps the records of one CPU. */
struct part {
	char *name;
	struct data_input input;
};

struct recording {
	/* First, and it starts with the record_source. */
	struct data_header header;
	struct data_input input;
	struct part *parts;
	size_t n_parts;
	char *name;
	char *damage;
	bool was_replayed;
};

struct pass {
	struct data_replay replay;
	/* That of the file with the header, and then one for each part. */
	struct data_stream *streams;
	size_t n_streams;
};

static void pass_deinit(struct pass *pass)
{
	for (size_t i = 0; i < pass->n_streams; i++)
		data_stream_deinit(&pass->streams[i]);
	free(pass->streams);
	data_replay_deinit(&pass->replay);
}

static int add_streams(struct pass *pass, struct recording *recording)
{
	pass->streams = calloc(1 + recording->n_parts, sizeof(*pass->streams));
	if (!pass->streams)
		return -ENOMEM;
	pass->streams[pass->n_streams++] = (struct data_stream){
		.replay = &pass->replay,
		.input = &recording->input,
		.origin = { .part = recording->n_parts > 0 ? "data" : NULL,
		            .offset = recording->header.start },
		.end = recording->header.end,
		.takes_descriptions = !recording->was_replayed,
		.has_siblings = recording->n_parts > 0,
	};
	for (size_t i = 0; i < recording->n_parts; i++)
		pass->streams[pass->n_streams++] = (struct data_stream){
			.replay = &pass->replay,
			.input = &recording->parts[i].input,
			.origin.part = recording->parts[i].name,
			.end = UINT64_MAX,
			.has_siblings = true,
		};
	return 0;
}

/* The stream whose records have come least far in time, or NULL once all have ended. */
static struct data_stream *furthest_behind(const struct pass *pass)
{
	struct data_stream *found = NULL;

	for (size_t i = 0; i < pass->n_streams; i++) {
		struct data_stream *stream = &pass->streams[i];

		if (!stream->has_ended &&
		    (!found || stream->origin.newest_ns < found->origin.newest_ns))
			found = stream;
	}
	return found;
}

/* A part is in time order and has no rounds, so a round ends at a time that all have reached. */
static int read_streams(struct pass *pass)
{
	int r = data_stream_advance(&pass->streams[0], UINT64_MAX);
	struct data_stream *stream = NULL;

	for (size_t turn = 1; r >= 0 && (stream = furthest_behind(pass)); turn++) {
		if (turn % pass->n_streams == 0)
			r = data_replay_end_round(&pass->replay, stream->origin.newest_ns);
		if (r >= 0)
			r = data_stream_advance(stream, TURN_SIZE);
	}
	return r < 0 ? r : data_replay_finish(&pass->replay);
}

static void begin_flaw(struct buffer *text, const struct recording *recording, const char *part)
{
	buffer_printf(text, "%s%s", text->length > 0 ? "" : recording->name,
	              text->length > 0 ? "; " : ": ");
	if (part)
		buffer_printf(text, "%s: ", part);
}

static int describe_damage(struct recording *recording, const struct pass *pass)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const struct data_replay *replay = &pass->replay;
	const char *end = recording->header.flaw;
	const char *part = pass->streams[0].origin.part;

	for (size_t i = pass->n_streams; i-- > 0;)
		if (pass->streams[i].stop.message[0] != '\0') {
			end = pass->streams[i].stop.message;
			part = pass->streams[i].origin.part;
		}
	if (replay->n_flaws == 0 && !end)
		return 0;
	if (replay->n_flaws > 0) {
		begin_flaw(&text, recording, replay->flaw_origin.part);
		buffer_printf(&text,
		              "damaged at offset %" PRIu64 ": %s (records left out: %" PRIu64 ")",
		              replay->flaw_origin.offset, replay->flaw.message, replay->n_flaws);
	}
	if (end) {
		begin_flaw(&text, recording, part);
		buffer_puts(&text, end);
	}
	recording->header.source.damage = recording->damage = buffer_take(&text);
	return recording->damage ? 0 : -ENOMEM;
}

static int add_notes(struct record_source *source, const struct data_replay *replay)
{
	int r = 0;

	if (replay->overflowed)
		r = record_source_note(
			source, "More than 256 MiB of records waited to be put in order, so some "
				"samples may be matched with the wrong mappings.");
	if (r >= 0 && replay->deferred.n_incomplete > 0)
		r = record_source_note(source,
		                       "The deferred part of %" PRIu64
		                       " call chains never came, so those "
		                       "samples lack their callers in user space.",
		                       replay->deferred.n_incomplete);
	if (r >= 0 && replay->has_trace)
		r = record_source_note(source, "Its hardware trace (AUX data) is left out; "
		                               "'perf inject --itrace' makes samples of it.");
	if (r >= 0 && replay->lacks_ids)
		r = record_source_note(
			source,
			"The samples do not say which event took them, so all count for %s.",
			source->events[0]->name);
	return r;
}

/*
 * A copy or a pipe is younger than its recording. But a record's time counts from a boot, which was
 * this host's last or an earlier one, so the recording cannot have begun after that time.
 */
static void bound_beginning(struct record_source *source, uint64_t first_ns)
{
	const struct perf_event_attr *attr = &source->events[0]->attr;
	struct utsname host;

	/* No recorder runs in a kernel's first second: such times count from something else. */
	if (first_ns < NS_PER_S || first_ns > INT64_MAX / 2 ||
	    (attr->use_clockid && attr->clockid != CLOCK_MONOTONIC &&
	     attr->clockid != CLOCK_MONOTONIC_RAW) ||
	    !source->hostname || uname(&host) < 0 || !text_equal(host.nodename, source->hostname))
		return;

	const uint64_t boot_ns = clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t error_ns = first_ns / CLOCK_DRIFT_PARTS + CLOCK_OFFSET_MAX_S * NS_PER_S;

	source->begun_ns = MIN(source->begun_ns, boot_ns + first_ns + error_ns);
}

static int replay(struct record_source *source, record_consumer consumer, void *context,
                  struct pmud_error *error)
{
	struct recording *recording = (struct recording *)source;
	_cleanup_(pass_deinit) struct pass pass = {};
	const bool is_first = !recording->was_replayed;

	data_replay_init(&pass.replay, &recording->header, &recording->input, consumer, context,
	                 error);
	if (!is_first && !source->repeatable)
		return error_set(error, -ESPIPE, "%s: a pipe cannot be read twice", source->name);
	if (add_streams(&pass, recording) < 0)
		return error_oom(error);

	const int r = read_streams(&pass);

	recording->was_replayed = true;
	if (r < 0 || !is_first)
		return r;
	if (source->n_events > 0)
		bound_beginning(source, pass.replay.first_ns);
	if (describe_damage(recording, &pass) < 0 || add_notes(source, &pass.replay) < 0)
		return error_oom(error);
	return 0;
}

static uint64_t stamp_ns(struct statx_timestamp stamp)
{
	return (uint64_t)stamp.tv_sec * NS_PER_S + stamp.tv_nsec;
}

/* Records are stamped by a clock that cannot be compared with a file's. A pipe is taken as live. */
static void take_times(struct record_source *source, const struct data_input *input)
{
	struct statx status;

	source->begun_ns = clock_now_ns(CLOCK_REALTIME);
	source->ended_ns = UINT64_MAX;
	if (!input->seekable ||
	    statx(input->fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME, &status) < 0)
		return;
	source->begun_ns = source->ended_ns = stamp_ns(status.stx_mtime);
	if (status.stx_mask & STATX_BTIME)
		source->begun_ns = MIN(source->ended_ns, stamp_ns(status.stx_btime));
}

static int open_in(struct data_input *input, const char *directory, const char *name,
                   struct pmud_error *error)
{
	_cleanup_free_ char *path = text_format("%s/%s", directory, name);
	struct stat status;
	int r = 0;

	if (!path)
		return error_oom(error);
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		r = error_set(error, -EBADFD, "is not a regular file");
	else
		r = data_input_init(input, path, error);
	if (r < 0)
		error_prefix(error, "%s", name);
	return r;
}

static bool is_part(const struct dirent *entry)
{
	const char *number = text_after(entry->d_name, "data.");

	return number && *number != '\0' && number[strspn(number, "0123456789")] == '\0';
}

/* There is a part for each CPU, which can be more than the soft limit lets a process open. */
static void allow_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int open_parts(struct recording *recording, const char *directory, struct pmud_error *error)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	const int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int r = fd < 0 ? error_errno() : file_list_if(fd, is_part, &names);

	if (r < 0)
		return error_set(error, r, "cannot list its directory: %s", strerror(-r));
	recording->parts = calloc(names.count + 1, sizeof(*recording->parts));
	if (!recording->parts)
		return error_oom(error);
	allow_descriptors();
	for (size_t i = 0; r >= 0 && i < names.count; i++) {
		struct part *part = &recording->parts[recording->n_parts++];

		part->name = TAKE(names.items[i]);
		part->input.fd = -1;
		r = open_in(&part->input, directory, part->name, error);
		part->input.is_sequential = true;
	}
	return r;
}

/* A directory has the header in its file 'data', and may be named by either. */
static int open_files(struct recording *recording, const char *path, struct pmud_error *error)
{
	struct stat status;
	const bool is_directory =
		!text_equal(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	int r = is_directory ? open_in(&recording->input, path, "data", error)
	                     : data_input_init(&recording->input, path, error);

	if (r < 0)
		return r;
	take_times(&recording->header.source, &recording->input);
	r = data_layout_read(&recording->header, &recording->input, error);
	if (r >= 0 && is_directory) {
		r = open_parts(recording, path, error);
	} else if (r >= 0 && recording->header.has_parts && text_equal(basename(path), "data")) {
		_cleanup_free_ char *directory =
			text_format("%.*s.", (int)(basename(path) - path), path);

		r = directory ? open_parts(recording, directory, error) : error_oom(error);
	}
	if (r >= 0 && recording->header.has_parts && recording->n_parts == 0 &&
	    record_source_note(
		    &recording->header.source,
		    "This is the header of a directory from 'perf record --threads'. The "
		    "samples are in the files data.0 and up, which are not here.") < 0)
		return error_oom(error);
	return r;
}

int recording_open(const char *path, struct record_source **ret, struct pmud_error *error)
{
	struct recording *recording = calloc(1, sizeof(*recording));
	const char *name = text_equal(path, "-") ? "standard input" : path;

	if (!recording)
		return error_oom(error);

	_cleanup_(recording_freep) struct record_source *source = &recording->header.source;

	recording->input.fd = -1;

	const int r = open_files(recording, path, error);

	if (r < 0) {
		error_prefix(error, "%s", name);
		return r;
	}
	source->name = recording->name = strdup(name);
	if (!source->name)
		return error_oom(error);
	source->replay = replay;
	source->repeatable = recording->input.seekable;
	*ret = TAKE(source);
	return 0;
}

void recording_free(struct record_source *source)
{
	struct recording *recording = (struct recording *)source;

	if (!recording)
		return;
	data_header_deinit(&recording->header);
	data_input_deinit(&recording->input);
	for (size_t i = 0; i < recording->n_parts; i++) {
		data_input_deinit(&recording->parts[i].input);
		free(recording->parts[i].name);
	}
	free(recording->parts);
	free(recording->name);
	free(recording->damage);
	free(recording);
}

bool recording_has_file(const struct record_source *source, const char *path)
{
	const struct recording *recording = (const struct recording *)source;
	struct stat named;
	struct stat own;

	if (stat(path, &named) < 0)
		return false;
	for (size_t i = 0; i <= recording->n_parts; i++) {
		const struct data_input *input =
			i < recording->n_parts ? &recording->parts[i].input : &recording->input;

		if (fstat(input->fd, &own) == 0 && own.st_dev == named.st_dev &&
		    own.st_ino == named.st_ino)
			return true;
	}
	return false;
}

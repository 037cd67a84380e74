/* Opens the files of a recording, merges their records, and describes any damage. */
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
	/* How many bytes of one file are read before the next file is chosen. */
	CHUNK_SIZE = 64 * 1024,
	/*
	 * The clock in records is not adjusted by NTP. It drifts by less than 1 part in
	 * CLOCK_DRIFT_PARTS.
	 */
	CLOCK_DRIFT_PARTS = 1000,
	CLOCK_OFFSET_MAX_S = 10
};

/* One of the files data.N, in which 'perf record --threads' keeps the records of one CPU. */
struct data_file {
	char *name;
	struct input_file input;
};

struct recording {
	/* Must be first: it starts with the record_source, which is cast to a recording. */
	struct perf_header header;
	struct input_file input;
	struct data_file *files;
	size_t n_files;
	bool was_replayed;
};

/* The state of one replay. */
struct recording_pass {
	struct file_replay replay;
	/* The reader of the file with the header, and then one for each data file. */
	struct record_reader *readers;
	size_t n_readers;
};

static void recording_pass_deinit(struct recording_pass *pass)
{
	for (size_t i = 0; i < pass->n_readers; i++)
		record_reader_deinit(&pass->readers[i]);
	free(pass->readers);
	file_replay_deinit(&pass->replay);
}

static int add_readers(struct recording_pass *pass, struct recording *recording)
{
	pass->readers = calloc(1 + recording->n_files, sizeof(*pass->readers));
	if (!pass->readers)
		return -ENOMEM;
	pass->readers[pass->n_readers++] = (struct record_reader){
		.replay = &pass->replay,
		.input = &recording->input,
		.origin = { .file_name = recording->n_files > 0 ? "data" : NULL,
		            .offset = recording->header.start },
		.end = recording->header.end,
		.reads_header_records = !recording->was_replayed,
		.is_one_of_many = recording->n_files > 0,
	};
	for (size_t i = 0; i < recording->n_files; i++)
		pass->readers[pass->n_readers++] = (struct record_reader){
			.replay = &pass->replay,
			.input = &recording->files[i].input,
			.origin.file_name = recording->files[i].name,
			.end = UINT64_MAX,
			.is_one_of_many = true,
		};
	return 0;
}

/* The reader that is furthest behind in time, or NULL once all have ended. */
static struct record_reader *furthest_behind(const struct recording_pass *pass)
{
	struct record_reader *found = NULL;

	for (size_t i = 0; i < pass->n_readers; i++) {
		struct record_reader *reader = &pass->readers[i];

		if (!reader->has_ended &&
		    (!found || reader->origin.max_time_ns < found->origin.max_time_ns))
			found = reader;
	}
	return found;
}

/*
 * A data file is in time order and has no rounds, so a round is ended at a time that all files have
 * reached.
 */
static int read_files(struct recording_pass *pass)
{
	int r = record_reader_advance(&pass->readers[0], UINT64_MAX);
	struct record_reader *reader = NULL;

	for (size_t chunk = 1; r >= 0 && (reader = furthest_behind(pass)); chunk++) {
		if (chunk % pass->n_readers == 0)
			r = file_replay_end_round(&pass->replay, reader->origin.max_time_ns);
		if (r >= 0)
			r = record_reader_advance(reader, CHUNK_SIZE);
	}
	return r < 0 ? r : file_replay_finish(&pass->replay);
}

static void begin_damage_message(struct buffer *text, const struct recording *recording,
                                 const char *file_name)
{
	if (text->length > 0)
		buffer_puts(text, "; ");
	else
		buffer_printf(text, "%s: ", recording->header.source.name);
	if (file_name)
		buffer_printf(text, "%s: ", file_name);
}

static int describe_damage(struct recording *recording, const struct recording_pass *pass)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const struct file_replay *replay = &pass->replay;
	const char *end = recording->header.feature_error;
	const char *file_name = pass->readers[0].origin.file_name;

	for (size_t i = pass->n_readers; i-- > 0;)
		if (pass->readers[i].damage.message[0] != '\0') {
			end = pass->readers[i].damage.message;
			file_name = pass->readers[i].origin.file_name;
		}
	if (replay->n_skipped == 0 && !end)
		return 0;
	if (replay->n_skipped > 0) {
		begin_damage_message(&text, recording, replay->skip_origin.file_name);
		buffer_printf(
			&text, "damaged at offset %" PRIu64 ": %s (records left out: %" PRIu64 ")",
			replay->skip_origin.offset, replay->skip_reason.message, replay->n_skipped);
	}
	if (end) {
		begin_damage_message(&text, recording, file_name);
		buffer_puts(&text, end);
	}
	recording->header.source.damage = buffer_take(&text);
	return recording->header.source.damage ? 0 : -ENOMEM;
}

static int add_notes(struct record_source *source, const struct file_replay *replay)
{
	const uint64_t n = replay->deferred.n_incomplete;
	int r = 0;

	if (replay->overflowed)
		r = record_source_note(
			source, "More than 256 MiB of records waited to be put in order, so some "
				"samples may be matched with the wrong mappings.");
	if (r >= 0 && n > 0)
		r = record_source_note(
			source,
			"The deferred part of %" PRIu64
			" call chain%s never came, so callers in user space are missing there.",
			n, n == 1 ? "" : "s");
	if (r >= 0 && replay->has_auxtrace)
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
 * Moves begun_ns earlier for a copied or piped recording, whose file is younger than its records. A
 * record's time counts from a boot of this host, either the last or an earlier one. So the
 * recording began no later than the last boot plus the time of its first record.
 */
static void bound_start_time(struct record_source *source, uint64_t first_ns)
{
	const struct perf_event_attr *attr = &source->events[0]->attr;
	struct utsname host;

	/* No recorder runs in a kernel's first second, so such a time does not count from boot. */
	if (first_ns < NS_PER_S || first_ns > INT64_MAX / 2 ||
	    (attr->use_clockid && attr->clockid != CLOCK_MONOTONIC &&
	     attr->clockid != CLOCK_MONOTONIC_RAW) ||
	    !source->hostname || uname(&host) < 0 || !text_equal(host.nodename, source->hostname))
		return;

	const uint64_t boot_ns = clock_now_ns(CLOCK_REALTIME) - clock_now_ns(CLOCK_MONOTONIC);
	const uint64_t error_ns = first_ns / CLOCK_DRIFT_PARTS + CLOCK_OFFSET_MAX_S * NS_PER_S;

	source->begun_ns = MIN(source->begun_ns, boot_ns + first_ns + error_ns);
}

static int replay_recording(struct record_source *source, record_consumer consumer, void *context,
                            struct pmud_error *error)
{
	struct recording *recording = (struct recording *)source;
	_cleanup_(recording_pass_deinit) struct recording_pass pass = {};
	const bool is_first = !recording->was_replayed;

	file_replay_init(&pass.replay, &recording->header, &recording->input, consumer, context,
	                 error);
	if (!is_first && !source->repeatable)
		return error_set(error, -ESPIPE, "%s: a pipe cannot be read twice", source->name);
	if (add_readers(&pass, recording) < 0)
		return error_oom(error);

	const int r = read_files(&pass);

	recording->was_replayed = true;
	if (r == -ENOMEM)
		return error_oom(error);
	if (r < 0 || !is_first)
		return r;
	if (source->n_events > 0)
		bound_start_time(source, pass.replay.first_ns);
	if (describe_damage(recording, &pass) < 0 || add_notes(source, &pass.replay) < 0)
		return error_oom(error);
	return 0;
}

static uint64_t timestamp_ns(struct statx_timestamp stamp)
{
	return (uint64_t)stamp.tv_sec * NS_PER_S + stamp.tv_nsec;
}

/*
 * Takes the recording's start and end from its file, because the clock in records cannot be
 * compared with the times of files. A recording from a pipe is assumed to be in progress.
 */
static void read_file_times(struct record_source *source, const struct input_file *input)
{
	struct statx status;

	source->begun_ns = clock_now_ns(CLOCK_REALTIME);
	source->ended_ns = UINT64_MAX;
	if (!input->seekable ||
	    statx(input->fd, "", AT_EMPTY_PATH, STATX_BTIME | STATX_MTIME, &status) < 0)
		return;
	source->begun_ns = source->ended_ns = timestamp_ns(status.stx_mtime);
	if (status.stx_mask & STATX_BTIME)
		source->begun_ns = MIN(source->ended_ns, timestamp_ns(status.stx_btime));
}

static int open_in_directory(struct input_file *input, const char *directory, const char *name,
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
		r = input_file_init(input, path, error);
	if (r < 0)
		error_prefix(error, "%s", name);
	return r;
}

static bool is_data_file(const struct dirent *entry)
{
	const char *number = text_after(entry->d_name, "data.");

	return number && *number != '\0' && number[strspn(number, "0123456789")] == '\0';
}

/* There is a data file for each CPU, which can exceed the soft limit on open files. */
static void raise_nofile_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
}

static int open_data_files(struct recording *recording, const char *directory,
                           struct pmud_error *error)
{
	_cleanup_(text_list_deinit) struct text_list names = {};
	const int fd = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int r = fd < 0 ? error_errno() : file_list_if(fd, is_data_file, &names);

	if (r < 0)
		return error_set(error, r, "cannot list its directory: %s", strerror(-r));
	recording->files = calloc(names.count + 1, sizeof(*recording->files));
	if (!recording->files)
		return error_oom(error);
	raise_nofile_limit();
	for (size_t i = 0; r >= 0 && i < names.count; i++) {
		struct data_file *file = &recording->files[recording->n_files++];

		file->name = TAKE(names.items[i]);
		file->input.fd = -1;
		r = open_in_directory(&file->input, directory, file->name, error);
		file->input.n_blocks = 1;
	}
	return r;
}

/* A directory has the header in its file 'data'. The path may name either of the two. */
static int open_files(struct recording *recording, const char *path, struct pmud_error *error)
{
	struct stat status;
	const bool is_directory =
		!text_equal(path, "-") && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
	int r = is_directory ? open_in_directory(&recording->input, path, "data", error)
	                     : input_file_init(&recording->input, path, error);

	if (r < 0)
		return r;
	read_file_times(&recording->header.source, &recording->input);
	r = file_layout_read(&recording->header, &recording->input, error);
	if (r >= 0 && is_directory) {
		r = open_data_files(recording, path, error);
	} else if (r >= 0 && recording->header.is_dir_format &&
	           text_equal(basename(path), "data")) {
		_cleanup_free_ char *directory =
			text_format("%.*s.", (int)(basename(path) - path), path);

		r = directory ? open_data_files(recording, directory, error) : error_oom(error);
	}
	if (r >= 0 && recording->header.is_dir_format && recording->n_files == 0 &&
	    record_source_note(
		    &recording->header.source,
		    "This is the header of a directory from 'perf record --threads'. The "
		    "samples are in the files data.0 and up, which are not here.") < 0)
		return error_oom(error);
	return r;
}

int recording_open_as(const char *path, const char *name, struct record_source **ret,
                      struct pmud_error *error)
{
	struct recording *recording = calloc(1, sizeof(*recording));

	if (!recording)
		return error_oom(error);

	_cleanup_(recording_freep) struct record_source *source = &recording->header.source;

	recording->input.fd = -1;

	const int r = open_files(recording, path, error);

	if (r < 0) {
		error_prefix(error, "%s", name);
		return r;
	}
	source->name = strdup(name);
	if (!source->name)
		return error_oom(error);
	source->replay = replay_recording;
	source->repeatable = recording->input.seekable;
	*ret = TAKE(source);
	return 0;
}

int recording_open(const char *path, struct record_source **ret, struct pmud_error *error)
{
	return recording_open_as(path, text_equal(path, "-") ? RECORDING_STDIN_NAME : path, ret,
	                         error);
}

void recording_free(struct record_source *source)
{
	struct recording *recording = (struct recording *)source;

	if (!recording)
		return;
	perf_header_deinit(&recording->header);
	input_file_deinit(&recording->input);
	for (size_t i = 0; i < recording->n_files; i++) {
		input_file_deinit(&recording->files[i].input);
		free(recording->files[i].name);
	}
	free(recording->files);
	free((void *)source->name);
	free((void *)source->damage);
	free(recording);
}

bool recording_has_file(const struct record_source *source, const char *path)
{
	const struct recording *recording = (const struct recording *)source;
	struct stat named;
	struct stat own;

	if (stat(path, &named) < 0)
		return false;
	for (size_t i = 0; i <= recording->n_files; i++) {
		const struct input_file *input =
			i < recording->n_files ? &recording->files[i].input : &recording->input;

		if (fstat(input->fd, &own) == 0 && own.st_dev == named.st_dev &&
		    own.st_ino == named.st_ino)
			return true;
	}
	return false;
}

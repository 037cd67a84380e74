#include "cli/history/history-client.h"

#include "lib/base/error.h"
#include "lib/base/json-writer.h"
#include "lib/base/timestamp.h"
#include "lib/history/counter-query.h"

enum {
	/* How much JSON a file's query makes before it is decoded. */
	PART_SIZE = 256 * 1024
};

struct answer_decoder {
	struct history_answer *answer;
	history_interval_fn on_interval;
	void *userdata;
	/* The interval that is being read. It may go on in the next reply. */
	struct pmud_snapshot *interval;
	/* What on_interval has failed with. */
	int failure;
};

static void answer_decoder_deinit(struct answer_decoder *decoder)
{
	pmud_snapshot_free(decoder->interval);
}

void history_answer_deinit(struct history_answer *answer)
{
	text_list_deinit(&answer->notes);
	*answer = (struct history_answer){};
}

struct history_request history_request_from(const struct invocation *invocation, const char *cgroup)
{
	return (struct history_request){
		.socket = invocation->socket,
		.input = invocation->input,
		.cgroup = cgroup,
		.profile = invocation->profile,
		.window = invocation->window,
		.step_ns = invocation->step_ns,
	};
}

static int read_interval(struct answer_decoder *decoder, struct json_reader *reader)
{
	struct history_answer *answer = decoder->answer;

	decoder->interval = decoder->interval ?: snapshot_new();
	if (!decoder->interval)
		return -ENOMEM;
	snapshot_add_reply(decoder->interval, reader);
	if (reader->failure != 0 || decoder->interval->decoder.incomplete)
		return 0;

	_cleanup_(pmud_snapshot_freep) struct pmud_snapshot *interval = TAKE(decoder->interval);
	const struct reading_decoder *times = &interval->decoder;

	if (times->from_ns < 0 || times->time_ns <= times->from_ns || times->elapsed_ns <= 0 ||
	    (uint64_t)times->time_ns <= answer->to_ns)
		return -EBADMSG;
	if (answer->n_intervals++ == 0)
		answer->from_ns = (uint64_t)times->from_ns;
	answer->to_ns = (uint64_t)times->time_ns;
	answer->n_readings += interval->n_readings;
	if (decoder->on_interval)
		decoder->failure = decoder->on_interval(decoder->userdata, interval);
	return decoder->failure;
}

static void read_intervals(struct answer_decoder *decoder, struct json_reader *reader)
{
	for (json_enter_array(reader); json_next_item(reader);) {
		const int r = read_interval(decoder, reader);

		if (r < 0)
			json_reader_fail(reader, r);
	}
}

static void read_notes(struct text_list *notes, struct json_reader *reader)
{
	struct json_text note;

	for (json_enter_array(reader); json_next_item(reader);)
		if (json_read_string(reader, &note) &&
		    text_list_add_once(notes, "%.*s", (int)note.length, note.data) < 0)
			json_reader_fail(reader, -ENOMEM);
}

static void read_reply(void *userdata, struct json_reader *reader)
{
	struct answer_decoder *decoder = userdata;
	struct history_answer *answer = decoder->answer;

	for (json_enter_object(reader); json_next_member(reader);)
		if (json_at_key(reader, "intervals"))
			read_intervals(decoder, reader);
		else if (json_at_key(reader, "stepNs"))
			json_read_count(reader, &answer->step_ns);
		else if (json_at_key(reader, "oldestNs"))
			json_read_count(reader, &answer->oldest_ns);
		else if (json_at_key(reader, "newestNs"))
			json_read_count(reader, &answer->newest_ns);
		else if (json_at_key(reader, "known"))
			answer->is_known = json_read_bool(reader);
		else if (json_at_key(reader, "notes"))
			read_notes(&answer->notes, reader);
		else
			json_skip_member(reader);
}

static void write_parameters(const struct history_request *request, struct buffer *out)
{
	json_begin_object(out, NULL);
	json_write_string(out, "cgroup", request->cgroup);
	json_write_string(out, "profile", request->profile);
	time_window_write(&request->window, out);
	if (request->whole)
		json_write_bool(out, "whole", true);
	else if (request->step_ns > 0)
		json_write_count(out, "stepNs", request->step_ns);
	else if (request->intervals_max > 0)
		json_write_count(out, "maxIntervals", request->intervals_max);
	if (request->with_waits)
		json_write_bool(out, "waits", true);
	json_end_object(out);
}

static int ask_daemon(const struct history_request *request, struct answer_decoder *decoder,
                      struct pmud_error *error)
{
	_cleanup_(varlink_deinit) struct varlink connection = VARLINK_EMPTY;
	_cleanup_(buffer_deinit) struct buffer parameters = {};

	write_parameters(request, &parameters);

	int r = varlink_start_call(&connection, request->socket, "io.pmud.history.Query",
	                           &parameters, true, error);

	while (r == 0 && connection.n_pending > 0)
		r = varlink_receive_with(&connection, read_reply, decoder, error);
	return r;
}

static int take_file_reply(void *decoder, const struct buffer *json, bool continues)
{
	_cleanup_(json_reader_deinit) struct json_reader reader = {};

	json_reader_init(&reader, buffer_text(json), json->length);
	read_reply(decoder, &reader);
	return json_reader_finish(&reader);
}

static int ask_file(const struct history_request *request, struct answer_decoder *decoder,
                    struct pmud_error *error)
{
	_cleanup_(history_db_freep) struct history_db *db = NULL;
	const struct counter_query query = {
		.scope = { .cgroup = request->cgroup,
		           .profile = request->profile,
		           .from_ns = request->window.from_ns,
		           .to_ns = request->window.to_ns },
		.step_ns = request->whole ? COUNTER_STEP_WHOLE : request->step_ns,
		.intervals_max = request->intervals_max,
		.with_waits = request->with_waits,
		.part_size = PART_SIZE,
		.reply = take_file_reply,
		.userdata = decoder,
	};

	if (access(request->input, R_OK) < 0)
		return error_set(error, error_errno(), "%s: %m", request->input);
	if (!history_db_is_file(request->input))
		return error_set(
			error, -EINVAL,
			"%s has no counters: it is not a file that 'pmuctl export history' wrote",
			request->input);

	int r = history_db_open(request->input, HISTORY_READ_FILE, &db, error);

	if (r < 0)
		return r;
	r = counter_query_run(db, &query);
	if (r < 0)
		return error_set(error, r, "%s: %s", request->input,
		                 db->error.message[0] != '\0' ? db->error.message : strerror(-r));
	return 0;
}

int history_ask(const struct history_request *request, history_interval_fn on_interval,
                void *userdata, struct history_answer *ret, struct pmud_error *error)
{
	_cleanup_(answer_decoder_deinit) struct answer_decoder decoder = { ret, on_interval,
		                                                           .userdata = userdata };

	history_answer_deinit(ret);

	const int r = request->input ? ask_file(request, &decoder, error)
	                             : ask_daemon(request, &decoder, error);

	if (decoder.failure < 0)
		return error_set(error, decoder.failure, "%s", strerror(-decoder.failure));
	return r;
}

int history_explain_empty(const struct history_request *request,
                          const struct history_answer *answer, struct pmud_error *error)
{
	const struct time_window *window = &request->window;
	const struct timestamp_text kept =
		timestamp_format_range(answer->oldest_ns, answer->newest_ns);
	const bool is_too_old = window->to_ns > 0 && window->to_ns <= answer->oldest_ns;
	const char *profile = request->profile;

	if (answer->newest_ns == 0)
		return error_set(error, -ENODATA, "%s has no counters %s",
		                 request->input ?: "the history", request->input ? "in it" : "yet");
	if (request->input && (is_too_old || window->from_ns >= answer->newest_ns))
		return error_set(error, -ERANGE, "that time is not in %s, which covers %s",
		                 request->input, kept.text);
	if (is_too_old)
		return error_set(error, -ERANGE,
		                 "that time is no longer kept, or was never recorded: the history "
		                 "begins at %s; Retention= and DiskMax= in pmud.conf limit it",
		                 timestamp_format(answer->oldest_ns).text);
	if (request->cgroup && !answer->is_known)
		return error_set(error, -ENODATA, "nothing that you may read in %s matches '%s'",
		                 request->input ?: "the history", request->cgroup);
	return error_set(error, -ENODATA, "nothing%s%s%s%s was recorded from %s; %s covers %s",
	                 request->cgroup ? " of " : "", request->cgroup ?: "",
	                 profile ? " in profile " : "", profile ?: "",
	                 timestamp_format_range(window->from_ns ?: answer->oldest_ns,
	                                        window->to_ns ?: clock_now_ns(CLOCK_REALTIME))
	                         .text,
	                 request->input ?: "the history", kept.text);
}

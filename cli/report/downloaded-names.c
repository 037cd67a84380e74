#include "cli/report/downloaded-names.h"

#include "cli/common/debuginfod.h"
#include "cli/common/member.h"
#include "lib/base/cleanup.h"
#include "lib/client/varlink.h"
#include "lib/sample/cursor.h"
#include "lib/symbol/build-id.h"
#include "lib/symbol/parser-client.h"

#define STRIPPED_NOTE "No symbols for parts of "

/* Adds each stripped function's row to the array of its build-id. Returns false without memory. */
/* NOLINTNEXTLINE(misc-no-recursion): jansson limits the depth of what it parses. */
static bool find_rows(json_t *value, json_t *by_build)
{
	const char *id = member_string(value, "buildId");
	const char *key = NULL;
	json_t *child = NULL;
	size_t index = 0;

	if (*id != '\0' && *member_string(value, "start") != '\0') {
		if (!json_object_get(by_build, id))
			json_object_set_new(by_build, id, json_array());
		return json_array_append(json_object_get(by_build, id), value) == 0;
	}
	json_object_foreach(value, key, child) {
		if (!find_rows(child, by_build))
			return false;
	}
	json_array_foreach(value, index, child) {
		if (!find_rows(child, by_build))
			return false;
	}
	return true;
}

static bool has_build_id(struct parser_client *parser, int fd, const struct build_id *id)
{
	const struct parser_request request = { .op = PARSER_IDENTIFY };
	_cleanup_(buffer_deinit) struct buffer reply = {};

	return parser_client_call(parser, &request, fd, -1, NULL, &reply, NULL) >= 0 &&
	       reply.length == sizeof(struct elf_identity) &&
	       build_id_equal(id, &((const struct elf_identity *)reply.data)->info.build_id);
}

/* Returns how many rows it has named. A symbol that begins elsewhere is not the same function. */
static size_t apply_results(const json_t *rows, const uint64_t *starts, struct cursor reply)
{
	const char *name = "";
	size_t n_named = 0;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		json_t *row = json_array_get(rows, i);
		struct parser_result result = {};

		cursor_number(&reply, &result, sizeof(result));
		if (result.flags & RESULT_NEW_SYMBOL) {
			cursor_sized_string(&reply);
			name = cursor_sized_string(&reply);
			cursor_sized_string(&reply);
		}
		if (!reply.failed && (result.flags & (RESULT_NEW_SYMBOL | RESULT_SAME_SYMBOL)) &&
		    result.symbol_address == starts[i] &&
		    json_object_set_new(row, "symbol", json_string(name)) == 0) {
			json_object_del(row, "start");
			n_named++;
		}
	}
	return n_named;
}

static size_t name_rows(struct parser_client *parser, const char *id_text, const json_t *rows)
{
	const struct parser_request request = { .op = PARSER_DEBUG_SYMBOLS,
		                                .n_offsets = (uint32_t)json_array_size(rows) };
	_cleanup_free_ uint64_t *starts = calloc(request.n_offsets, sizeof(*starts));
	_cleanup_(buffer_deinit) struct buffer reply = {};
	struct build_id id;
	_cleanup_close_ int fd =
		build_id_parse(id_text, &id) == 0 ? debuginfod_download(&id, true) : -1;

	if (!starts || fd < 0 || !has_build_id(parser, fd, &id))
		return 0;
	for (size_t i = 0; i < request.n_offsets; i++)
		starts[i] = strtoull(member_string(json_array_get(rows, i), "start"), NULL, 16);
	if (parser_client_call(parser, &request, fd, -1, starts, &reply, NULL) < 0)
		return 0;
	return apply_results(rows, starts,
	                     (struct cursor){ .at = (uint8_t *)reply.data, .left = reply.length });
}

static void update_notes(json_t *notes, bool has_named_all)
{
	for (size_t i = json_array_size(notes); has_named_all && i-- > 0;)
		if (text_after(json_string_value(json_array_get(notes, i)) ?: "", STRIPPED_NOTE))
			json_array_remove(notes, i);
	json_array_append_new(notes, json_string("Stripped functions were named with debuginfod."));
}

void downloaded_names_apply(struct buffer *report)
{
	_cleanup_(parser_client_deinit) struct parser_client parser = {};
	_cleanup_json_ json_t *parsed = json_loadb(buffer_text(report), report->length, 0, NULL);
	_cleanup_json_ json_t *by_build = json_object();
	const char *id = NULL;
	json_t *rows = NULL;
	size_t n_rows = 0;
	size_t n_named = 0;

	report->failed |= !find_rows(parsed, by_build);
	json_object_foreach(by_build, id, rows) {
		n_rows += json_array_size(rows);
		n_named += name_rows(&parser, id, rows);
	}
	if (n_named == 0 || report->failed)
		return;
	update_notes(json_object_get(parsed, "notes"), n_named == n_rows);

	_cleanup_free_ char *text = json_dumps(parsed, JSON_COMPACT);

	buffer_clear(report);
	buffer_puts(report, text ?: "");
	report->failed |= !text;
}

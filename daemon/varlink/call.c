#include "daemon/varlink/call.h"

#include "lib/base/array.h"
#include "lib/base/cleanup.h"
#include "lib/base/json-writer.h"
#include "lib/base/text.h"

#define SERVICE_ERROR(name) "org.varlink.service." name

static int send_message(const struct call *call, const char *head, const struct buffer *parameters,
                        bool urgent)
{
	const struct iovec parts[] = {
		{ (void *)head, strlen(head) },
		{ parameters ? parameters->data : "{}", parameters ? parameters->length : 2 },
		{ "}", sizeof("}") },
	};

	if (parameters && buffer_status(parameters) < 0)
		return -ENOMEM;
	return call->oneway ? 0
	                    : connection_send(call->connection, parts, ARRAY_SIZE(parts), urgent);
}

int call_error_with(const struct call *call, const char *error, const struct buffer *parameters)
{
	char head[128];

	snprintf(head, sizeof(head), "{\"error\":\"%s\",\"parameters\":", error);

	const int r = send_message(call, head, parameters, true);

	return r < 0 ? r : 1;
}

int call_error(const struct call *call, const char *error, const char *key, const char *value)
{
	_cleanup_(buffer_deinit) struct buffer parameters = {};

	json_begin_object(&parameters, NULL);
	if (key)
		json_write_string(&parameters, key, value);
	json_end_object(&parameters);
	return call_error_with(call, error, &parameters);
}

int call_deny(const struct call *call)
{
	return call_error(call, SERVICE_ERROR("PermissionDenied"), NULL, NULL);
}

int call_invalid_parameter(const struct call *call, const char *name)
{
	return call_error(call, SERVICE_ERROR("InvalidParameter"), "parameter", name);
}

int call_limit_exceeded(const struct call *call, const char *limit, uint64_t maximum)
{
	_cleanup_(buffer_deinit) struct buffer parameters = {};

	json_begin_object(&parameters, NULL);
	json_write_string(&parameters, "limit", limit);
	json_write_count(&parameters, "maximum", maximum);
	json_end_object(&parameters);
	return call_error_with(call, call->connection->owner->limit_error, &parameters);
}

int call_spend(const struct call *call, enum quota_rate rate)
{
	const struct quota_limit limit = quota_spend(call->connection->account, rate);

	return limit.name ? call_limit_exceeded(call, limit.name, limit.maximum) : 0;
}

bool call_check_stream_access(struct connection *connection)
{
	if (connection->owner->access_ops->renew(connection->access))
		return true;
	connection_end_stream(connection, call_deny(&(struct call){ .connection = connection }));
	return false;
}

static const char *reply_head(bool continues)
{
	return continues ? "{\"continues\":true,\"parameters\":" : "{\"parameters\":";
}

int call_reply_piece(const struct call *call, const struct buffer *piece, bool first, bool last)
{
	const char *head = first ? reply_head(call->more) : "";
	const struct iovec parts[] = {
		{ (void *)head, strlen(head) },
		{ piece->data, piece->length },
		{ "}", last ? sizeof("}") : 0 },
	};

	if (buffer_status(piece) < 0)
		return -ENOMEM;
	return call->oneway ? 0 : connection_send(call->connection, parts, ARRAY_SIZE(parts), true);
}

int call_reply(const struct call *call, const struct buffer *parameters, bool continues)
{
	const char *head = reply_head(continues);

	if (parameters && strlen(head) + parameters->length + 2 > CALL_REPLY_MAX)
		return call_limit_exceeded(call, "replyBytes", CALL_REPLY_MAX);

	const int r = send_message(call, head, parameters, false);

	return r == -ENOBUFS ? call_limit_exceeded(call, "queuedBytes", CONNECTION_QUEUE_MAX) : r;
}

const char *call_string(const struct call *call, const char *name)
{
	return json_string_value(json_object_get(call->parameters, name));
}

bool call_bool(const struct call *call, const char *name)
{
	return json_is_true(json_object_get(call->parameters, name));
}

int64_t call_int(const struct call *call, const char *name, int64_t absent)
{
	const json_t *value = json_object_get(call->parameters, name);

	return json_is_integer(value) ? json_integer_value(value) : absent;
}

static bool is_absent(const json_t *value)
{
	return !value || json_is_null(value);
}

bool call_has(const struct call *call, const char *name)
{
	return !is_absent(json_object_get(call->parameters, name));
}

static bool has_type(const json_t *value, enum parameter_type type)
{
	if (type == PARAMETER_STRING)
		return json_is_string(value) &&
		       strlen(json_string_value(value)) == json_string_length(value);
	return type == PARAMETER_BOOL ? json_is_boolean(value) : json_is_integer(value);
}

/* The name of a parameter that is unknown, ill-typed or missing, or NULL. */
static const char *find_bad_parameter(const struct parameter *known, json_t *given)
{
	const char *name = NULL;
	json_t *value = NULL;

	json_object_foreach(given, name, value) {
		const struct parameter *parameter = known;

		while (parameter && parameter->name && !text_equal(parameter->name, name))
			parameter++;
		if (!parameter || !parameter->name ||
		    (!is_absent(value) && !has_type(value, parameter->type)))
			return name;
	}
	for (; known && known->name; known++)
		if (known->required && is_absent(json_object_get(given, known->name)))
			return known->name;
	return NULL;
}

/* The name of a member of the message itself that is ill-typed or unsupported, or NULL. */
static const char *find_bad_member(const json_t *message)
{
	static const char *const flags[] = { "more", "oneway", "upgrade" };
	const json_t *parameters = json_object_get(message, "parameters");

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		const json_t *flag = json_object_get(message, flags[i]);

		if (!is_absent(flag) && !json_is_boolean(flag))
			return flags[i];
	}
	if (json_is_true(json_object_get(message, "upgrade")))
		return "upgrade";
	return is_absent(parameters) || json_is_object(parameters) ? NULL : "parameters";
}

static int run_method(struct call *call, const struct method *method, const json_t *message,
                      void *userdata)
{
	if (method->access == ACCESS_UNSET || call->connection->peer.level < method->access)
		return call_deny(call);

	const char *bad = find_bad_member(message);

	if (!bad)
		bad = find_bad_parameter(method->parameters, call->parameters);
	if (bad)
		return call_invalid_parameter(call, bad);
	if (method->stream_only && (!call->more || call->oneway))
		return call_error(call, SERVICE_ERROR("ExpectedMore"), NULL, NULL);
	call->connection->owner->access_ops->renew(call->connection->access);
	call->method = method->name;
	return method->handler(call, userdata);
}

/* jansson parses by recursion, and its own limit is as high as 2,048 levels. */
static bool is_too_deep(const char *text, size_t length)
{
	bool in_string = false;
	int depth = 0;

	for (size_t i = 0; i < length && depth <= CALL_DEPTH_MAX; i++) {
		if (text[i] == '"')
			in_string = !in_string;
		else if (in_string)
			i += text[i] == '\\';
		else if (text[i] == '{' || text[i] == '[')
			depth++;
		else if (text[i] == '}' || text[i] == ']')
			depth--;
	}
	return depth > CALL_DEPTH_MAX;
}

int call_dispatch(struct connection *connection, const char *text, size_t length,
                  const struct interface *interfaces)
{
	if (is_too_deep(text, length)) {
		call_limit_exceeded(&(struct call){ .connection = connection }, "requestDepth",
		                    CALL_DEPTH_MAX);
		return -EBADMSG;
	}

	_cleanup_(json_decrefp) json_t *message =
		json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, NULL);
	const json_t *method_json = json_object_get(message, "method");
	struct call call = {
		.connection = connection,
		.parameters = json_object_get(message, "parameters"),
		.more = json_is_true(json_object_get(message, "more")),
		.oneway = json_is_true(json_object_get(message, "oneway")),
	};

	if (!has_type(method_json, PARAMETER_STRING))
		return -EBADMSG;

	const char *name = json_string_value(method_json);
	const char *dot = strrchr(name, '.');

	if (!dot)
		return call_invalid_parameter(&call, "method");

	_cleanup_free_ char *interface = strndup(name, (size_t)(dot - name));

	if (!interface)
		return -ENOMEM;
	while (interfaces->name && !text_equal(interfaces->name, interface))
		interfaces++;
	if (!interfaces->name)
		return call_error(&call, SERVICE_ERROR("InterfaceNotFound"), "interface",
		                  interface);

	for (const struct method *method = interfaces->methods; method->name; method++)
		if (text_equal(method->name, dot + 1))
			return run_method(&call, method, message, interfaces->userdata);
	return call_error(&call, SERVICE_ERROR("MethodNotFound"), "method", name);
}

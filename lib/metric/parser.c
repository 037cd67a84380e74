#include "lib/metric/parser.h"

#include "lib/base/array.h"
#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/base/error.h"
#include "lib/base/text.h"

#include <ctype.h>

/* If one operator is a prefix of another, the longer comes first. */
static const struct infix {
	const char *text;
	enum expression_operation operation;
	uint8_t precedence;
} infixes[] = {
	{ "||", EXPRESSION_OR, 1 },
	{ "|", EXPRESSION_OR, 1 },
	{ "^", EXPRESSION_XOR, 2 },
	{ "&&", EXPRESSION_AND, 3 },
	{ "&", EXPRESSION_AND, 3 },
	{ "==", EXPRESSION_EQUAL, 4 },
	{ "!=", EXPRESSION_UNEQUAL, 4 },
	{ "<=", EXPRESSION_LESS_OR_EQUAL, 4 },
	{ "< =", EXPRESSION_LESS_OR_EQUAL, 4 },
	{ "<", EXPRESSION_LESS, 4 },
	{ ">=", EXPRESSION_GREATER_OR_EQUAL, 4 },
	{ "> =", EXPRESSION_GREATER_OR_EQUAL, 4 },
	{ ">", EXPRESSION_GREATER, 4 },
	{ "+", EXPRESSION_ADD, 5 },
	{ "-", EXPRESSION_SUBTRACT, 5 },
	{ "*", EXPRESSION_MULTIPLY, 6 },
	{ "/", EXPRESSION_DIVIDE, 6 },
};

/*
 * d_ratio() is plain division here, and so is null for a zero divisor. perf gives 0, which would be
 * a believable wrong number.
 */
static const struct infix functions[] = {
	{ "min", EXPRESSION_MIN, 0 },
	{ "max", EXPRESSION_MAX, 0 },
	{ "d_ratio", EXPRESSION_DIVIDE, 0 },
};

static int parse_conditional(struct parser *parser);

static char peek(struct parser *parser)
{
	parser->cursor += strspn(parser->cursor, TEXT_SPACE);
	return *parser->cursor;
}

static bool is_name_character(const struct parser *parser, char c)
{
	if (c == '-')
		return !parser->dash_subtracts;
	return c != '\0' && strchr(PARSER_NAME_CHARACTERS ":@\\", c);
}

static bool take_character(struct parser *parser, char wanted)
{
	const bool there = peek(parser) == wanted;

	parser->cursor += there;
	return there;
}

/* Consumes the word if it comes next. With is_function, a '(' must follow, and is consumed too. */
static bool take_word(struct parser *parser, const char *word, bool is_function)
{
	peek(parser);

	const char *rest = text_after_fold(parser->cursor, word);

	if (!rest || (*rest != '-' && is_name_character(parser, *rest)))
		return false;
	rest += strspn(rest, TEXT_SPACE);
	if (is_function && *rest++ != '(')
		return false;
	parser->cursor = rest;
	return true;
}

static int unexpected(struct parser *parser, const char *wanted)
{
	const char next = peek(parser);

	if (next == '\0')
		return error_set(parser->error, -EINVAL, "expected %s, but the expression ends",
		                 wanted);
	return error_set(parser->error, -EINVAL, "expected %s at '%.24s'%s", wanted, parser->cursor,
	                 next == '#' || next == ';' ? "; give a comment a line of its own" : "");
}

static int add_operation(struct parser *parser, enum expression_operation operation, int a, int b,
                         int c)
{
	return expression_add_operation(parser->expression, operation, a, b, c, parser->error);
}

static int close_parenthesis(struct parser *parser, int node)
{
	return node < 0 || take_character(parser, ')') ? node : unexpected(parser, "')'");
}

/*
 * Returns where the name ends, or NULL if its closing quote or '@' is missing. Any character is
 * allowed between two '@'.
 */
static const char *scan_name(const struct parser *parser, struct parser_name *name,
                             struct buffer *out)
{
	const char *p = parser->cursor;
	bool in_terms = false;

	if (*p == '"') {
		const char *end = strchr(p + 1, '"');

		if (end)
			buffer_append(out, p + 1, (size_t)(end - p - 1));
		return end ? end + 1 : NULL;
	}
	if (*p == '#')
		buffer_putc(out, *p++);
	for (; *p != '\0' && (in_terms || is_name_character(parser, *p)); p++) {
		name->in_perf_form |= *p == '@' || *p == '\\';
		in_terms ^= *p == '@';
		/* A formula that was copied out of JSON has doubled backslashes. */
		while (*p == '\\' && p[1] != '\0')
			p++;
		buffer_putc(out, (char)(*p == '@' ? '/' : *p));
	}
	return in_terms ? NULL : p;
}

static int parse_name(struct parser *parser, bool in_has_event, bool wanted)
{
	_cleanup_(buffer_deinit) struct buffer text = {};
	const char first = peek(parser);
	struct parser_name name = { .offset = (size_t)(parser->cursor - parser->text),
		                    .in_has_event = in_has_event };

	if (first != '"' && first != '_' && !isalpha((uint8_t)parser->cursor[first == '#']))
		return unexpected(parser, "an event, a number or '('");

	const char *end = scan_name(parser, &name, &text);

	if (!end)
		return error_set(parser->error, -EINVAL, "a name lacks its closing %s",
		                 first == '"' ? "quote" : "'@'");
	if (buffer_status(&text) < 0)
		return error_oom(parser->error);
	name.text = buffer_text(&text);

	const int node = wanted ? parser->resolve(parser, &name) : 0;

	if (node >= 0)
		parser->cursor = end;
	return node;
}

static int parse_arguments(struct parser *parser, enum expression_operation operation)
{
	int node = parse_conditional(parser);

	if (node >= 0 && peek(parser) != ',')
		return unexpected(parser, "','");
	while (node >= 0 && take_character(parser, ',')) {
		node = add_operation(parser, operation, node, parse_conditional(parser), 0);
		if (operation == EXPRESSION_DIVIDE)
			break;
	}
	return close_parenthesis(parser, node);
}

static int parse_operand(struct parser *parser)
{
	bool negative = false;
	double number = 0;
	int node = -ENOENT;

	while (take_character(parser, '-'))
		negative = !negative;

	const struct infix *function = functions;

	while (function < functions + ARRAY_SIZE(functions) &&
	       !take_word(parser, function->text, true))
		function++;

	if (function < functions + ARRAY_SIZE(functions)) {
		node = parse_arguments(parser, function->operation);
	} else if (take_word(parser, "has_event", true)) {
		node = close_parenthesis(parser, parse_name(parser, true, true));
	} else if (take_word(parser, "source_count", true)) {
		/*
		 * In perf, this is the number of PMU instances that were summed. pmud reads each
		 * instance separately, so it is 1.
		 */
		node = close_parenthesis(parser, parse_name(parser, false, false));
		if (node >= 0)
			node = expression_add_number(parser->expression, 1, parser->error);
	} else if (take_character(parser, '(')) {
		node = close_parenthesis(parser, parse_conditional(parser));
	} else if (!isdigit((uint8_t)peek(parser)) && peek(parser) != '.') {
		node = parse_name(parser, false, true);
	} else if (text_to_double(parser->cursor, &parser->cursor, &number) == 0) {
		node = expression_add_number(parser->expression, number, parser->error);
	} else {
		return error_set(parser->error, -EINVAL, "a number is malformed or too large");
	}

	if (!negative || node < 0)
		return node;
	return add_operation(parser, EXPRESSION_SUBTRACT,
	                     expression_add_number(parser->expression, 0, parser->error), node, 0);
}

static const struct infix *peek_infix(struct parser *parser)
{
	peek(parser);
	for (size_t i = 0; i < ARRAY_SIZE(infixes); i++)
		if (text_after(parser->cursor, infixes[i].text))
			return &infixes[i];
	return NULL;
}

/* Parses operands joined by operators whose precedence is higher than the given one. */
static int parse_infixes(struct parser *parser, uint8_t precedence)
{
	int node = parse_operand(parser);

	for (const struct infix *infix = NULL;
	     node >= 0 && (infix = peek_infix(parser)) && infix->precedence > precedence;) {
		parser->cursor += strlen(infix->text);
		node = add_operation(parser, infix->operation, node,
		                     parse_infixes(parser, infix->precedence), 0);
	}
	return node;
}

/* VALUE [if CONDITION else OTHER] */
static int parse_conditional(struct parser *parser)
{
	if (parser->depth++ > PARSER_DEPTH_MAX)
		return error_set(parser->error, -E2BIG, "nested more than %d deep",
		                 PARSER_DEPTH_MAX);

	int node = parse_infixes(parser, 0);

	if (node >= 0 && take_word(parser, "if", false)) {
		const int condition = parse_infixes(parser, 0);

		if (condition < 0)
			return condition;
		if (!take_word(parser, "else", false))
			return unexpected(parser, "'else'");
		node = add_operation(parser, EXPRESSION_SELECT, node, condition,
		                     parse_conditional(parser));
	}
	parser->depth--;
	return node;
}

int parser_run(struct parser *parser, const char *text)
{
	parser->text = parser->cursor = text;
	parser->depth = 0;

	const int node = parse_conditional(parser);

	return node >= 0 && peek(parser) != '\0' ? unexpected(parser, "an operator") : node;
}

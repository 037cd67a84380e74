#include "lib/metric/compiler.h"

#include "lib/base/array.h"
#include "lib/base/error.h"
#include "lib/base/suggestion-list.h"
#include "lib/metric/intel-formula.h"
#include "lib/metric/operands.h"
#include "lib/metric/parser.h"

/*
 * An Intel formula that the metric refers to, with the index of its root node. node is -1 while the
 * formula is being parsed, which detects cycles.
 */
struct intel_reference {
	const json_t *json;
	int node;
};

struct compiler {
	const struct metric_scope *scope;
	struct expression expression;
	struct operands operands;
	struct intel_reference *references;
	size_t n_references;
	size_t depth;
	/* The offset, in the outermost formula, of the name that is being resolved. */
	size_t offset;
	struct pmud_error *error;
};

/* One formula that is being parsed: the outermost one, or an Intel formula that it refers to. */
struct formula_frame {
	struct parser parser;
	struct compiler *compiler;
	/* The text is from the profile, so its names may be the profile's events and metrics. */
	bool in_profile;
	/* On a hybrid processor, the core PMU that the formula's events are on. Otherwise NULL. */
	const char *pmu;
};

static void compiler_deinit(struct compiler *compiler)
{
	expression_deinit(&compiler->expression);
	operands_deinit(&compiler->operands);
	free(compiler->references);
}

static int add_node(struct compiler *compiler, enum expression_operation operation, int a, int b)
{
	return expression_add_operation(&compiler->expression, operation, a, b, 0, compiler->error);
}

static int add_operand(struct compiler *compiler, const char *text, size_t event,
                       enum operand_rule rule)
{
	const int index = operands_add(&compiler->operands, text, event, rule, compiler->offset);

	if (index < 0)
		return error_oom(compiler->error);
	return expression_add(
		&compiler->expression,
		(struct expression_node){ .operation = EXPRESSION_INPUT, .input = (size_t)index },
		compiler->error);
}

static int add_constant(struct compiler *compiler, const char *name)
{
	double value = 0;
	const int r = constants_get(compiler->scope->constants, name, &value, compiler->error);

	return r < 0 ? r : expression_add_number(&compiler->expression, value, compiler->error);
}

/*
 * In Intel's formulas, TSC is the sum of the ticks that passed on all CPUs. msr/tsc/ would count
 * only while the cgroup ran.
 */
static int add_tsc(struct compiler *compiler)
{
	const int frequency = add_constant(compiler, "#system_tsc_freq");
	const int seconds = add_node(compiler, EXPRESSION_SECONDS, 0, 0);
	const int ticks = add_node(compiler, EXPRESSION_MULTIPLY, frequency, seconds);

	return add_node(compiler, EXPRESSION_MULTIPLY, ticks,
	                add_node(compiler, EXPRESSION_CPUS, 0, 0));
}

/* The sockets that a device's reading covers: all of them, or one in a reading of one CPU. */
static int add_sockets(struct compiler *compiler)
{
	const int sockets = add_constant(compiler, "#num_packages");

	return add_node(compiler, EXPRESSION_MIN, sockets,
	                add_node(compiler, EXPRESSION_CPUS, 0, 0));
}

static int add_earlier_metric(struct compiler *compiler, const struct metric *metric)
{
	struct expression *expression = &compiler->expression;
	const size_t first = expression->count;

	if (metric->expression.count == 0)
		return error_set(compiler->error, -ENODEV, "this host lacks the metric %s",
		                 metric->name);

	const int root = expression_add_all(expression, &metric->expression, compiler->error);

	for (size_t i = first; root >= 0 && i < expression->count; i++) {
		struct expression_node *node = &expression->nodes[i];
		if (node->operation != EXPRESSION_INPUT)
			continue;

		const int index = operands_add(&compiler->operands, "", metric->inputs[node->input],
		                               OPERAND_LISTED, compiler->offset);

		if (index < 0)
			return error_oom(compiler->error);
		node->input = (size_t)index;
	}
	return root;
}

static int resolve(struct parser *parser, const struct parser_name *name);

static int parse(struct compiler *compiler, struct formula_frame *frame, const char *text)
{
	frame->compiler = compiler;
	frame->parser.expression = &compiler->expression;
	frame->parser.resolve = resolve;
	frame->parser.error = compiler->error;
	return parser_run(&frame->parser, text);
}

static int add_intel(struct compiler *compiler, const struct intel_metric *metric)
{
	struct formula_frame frame = { .parser.dash_subtracts = true, .pmu = metric->pmu };
	_cleanup_free_ char *formula = NULL;
	size_t index = 0;

	while (index < compiler->n_references && compiler->references[index].json != metric->json)
		index++;
	if (index < compiler->n_references && compiler->references[index].node >= 0)
		return compiler->references[index].node;
	if (index < compiler->n_references || compiler->depth == METRIC_REFERENCES_DEPTH_MAX)
		return error_set(compiler->error, -ENODEV,
		                 "Intel's %.80s names itself, or lies more than %d metrics deep",
		                 metric->name, METRIC_REFERENCES_DEPTH_MAX);
	if (!ARRAY_APPEND(compiler->references, compiler->n_references))
		return error_oom(compiler->error);
	compiler->references[index] = (struct intel_reference){ metric->json, -1 };

	int node =
		intel_metric_formula(compiler->scope->encoder, metric, &formula, compiler->error);

	compiler->depth++;
	if (node >= 0)
		node = parse(compiler, &frame, formula);
	compiler->depth--;
	compiler->references[index].node = node;
	if (node != -EINVAL && node != -E2BIG)
		return node;
	/* An invalid formula in Intel's tables is not an error in the profile. */
	error_prefix(compiler->error, "Intel's formula for %.80s", metric->name);
	return -ENODEV;
}

/*
 * Resolves a retirement latency, written EVENT:R or cpu/EVENT/R. Returns -ENOENT for any other
 * name.
 */
static int add_latency(struct compiler *compiler, const char *text)
{
	const char *slash = strchr(text, '/');
	const char *start = slash ? slash + 1 : text;
	double mean = 0;

	if (!text_ends_with(text, ":R") &&
	    !(slash && text_ends_with(text, "/R") && slash[2] != '\0'))
		return -ENOENT;

	_cleanup_free_ char *event = strndup(start, strcspn(start, ":/"));
	const int r = event ? intel_latency(compiler->scope->encoder, event, &mean, compiler->error)
	                    : error_oom(compiler->error);

	if (r != 0)
		return r < 0 ? r
		             : expression_add_number(&compiler->expression, mean, compiler->error);

	struct pmud_error reason;

	error_format(&reason,
	             "it needs the retirement latency of %.80s, which takes sampling, and Intel's "
	             "tables give no mean for it",
	             event);
	return add_operand(compiler, reason.message, SIZE_MAX, OPERAND_UNAVAILABLE);
}

/* Returns a copy of the event's text, qualified with frame->pmu if that is set. */
static char *event_text(const struct formula_frame *frame, const char *text)
{
	const char *terms = strchr(text, '/');

	if (!frame->pmu || (terms && !text_after(text, "cpu/")))
		return strdup(text);
	return terms ? text_format("%s%s", frame->pmu, terms)
	             : text_format("%s/%s/", frame->pmu, text);
}

/*
 * has_event() in a preset for [Uncore], which tries the names that sysfs may have. Encoding each
 * would be slow, since a failure looks for similar names.
 */
static int add_has_alias(struct compiler *compiler, const char *name)
{
	const struct pmu_set *pmus = compiler->scope->encoder->pmus;
	bool found = false;

	for (size_t i = pmus->n_cores; !found && i < pmus->count; i++) {
		const int r = pmu_set_load_pmu(pmus, &pmus->items[i], compiler->error);

		if (error_is_shortage(r))
			return r;
		found = r >= 0 && sysfs_pmu_find_alias(&pmus->items[i].sysfs, name);
	}
	return expression_add_number(&compiler->expression, found, compiler->error);
}

static int add_event(const struct formula_frame *frame, const struct parser_name *name)
{
	struct compiler *compiler = frame->compiler;
	_cleanup_(event_deinit) struct pmud_event event = {};
	_cleanup_free_ char *text = event_text(frame, name->text);
	enum operand_rule rule = OPERAND_MUST_ENCODE;

	if (!text)
		return error_oom(compiler->error);
	if (name->in_has_event) {
		const int r =
			encoder_encode_one(compiler->scope->encoder, text, &event, compiler->error);

		return r < 0 ? r
		             : expression_add_number(&compiler->expression, event.failure == 0,
		                                     compiler->error);
	}

	if (!frame->in_profile && text_ends_with(name->text, ":percore"))
		return add_operand(
			compiler,
			"with SMT it needs the sum over a core's threads, and a cgroup has "
			"no core to itself",
			SIZE_MAX, OPERAND_UNAVAILABLE);
	if (frame->in_profile && (name->in_perf_form || strchr(text, '.')))
		rule = OPERAND_MAY_FAIL;
	else if (frame->in_profile)
		rule = compiler->scope->open ? OPERAND_MUST_EXIST : OPERAND_LISTED;
	return add_operand(compiler, text, SIZE_MAX, rule);
}

/*
 * Resolves a name to one of the profile's events or earlier metrics. Returns -ENOENT if there is
 * none.
 */
static int add_from_profile(struct compiler *compiler, const struct parser_name *name)
{
	const struct metric_scope *scope = compiler->scope;
	const size_t event = operands_find_listed(scope->events, name->text);

	if (event != SIZE_MAX && name->in_has_event)
		return expression_add_number(&compiler->expression,
		                             scope->events->events[event].failure == 0,
		                             compiler->error);
	if (event != SIZE_MAX)
		return add_operand(compiler, "", event, OPERAND_LISTED);

	for (size_t i = 0; !name->in_has_event && i < scope->n_metrics; i++)
		if (text_equal(scope->metrics[i].name, name->text))
			return add_earlier_metric(compiler, &scope->metrics[i]);
	return -ENOENT;
}

static uint32_t lookup_flags(const struct metric_scope *scope)
{
	return scope->host_wide ? INTEL_FOR_DEVICE : 0;
}

static int resolve(struct parser *parser, const struct parser_name *name)
{
	const struct formula_frame *frame = (const struct formula_frame *)parser;
	struct compiler *compiler = frame->compiler;
	const bool in_preset = !frame->in_profile && !parser->dash_subtracts;
	struct intel_metric intel;

	if (compiler->depth == 0)
		compiler->offset = name->offset;

	int r = frame->in_profile ? add_from_profile(compiler, name) : -ENOENT;

	if (r != -ENOENT)
		return r;
	if (name->in_has_event && in_preset && compiler->scope->host_wide)
		return add_has_alias(compiler, name->text);
	if (name->in_has_event)
		return add_event(frame, name);
	if (!frame->in_profile && compiler->scope->host_wide &&
	    text_equal_fold(name->text, "#num_packages"))
		return add_sockets(compiler);
	if (name->text[0] == '#')
		return add_constant(compiler, name->text);
	if (text_equal(name->text, "duration_time"))
		return add_node(compiler, EXPRESSION_SECONDS, 0, 0);
	if (text_equal(name->text, "TSC"))
		return add_tsc(compiler);

	r = add_latency(compiler, name->text);
	if (r != -ENOENT)
		return r;

	/*
	 * Preset formulas never refer to Intel's metrics, so they never load Intel's metric table.
	 */
	if (in_preset || strpbrk(name->text, "./"))
		return add_event(frame, name);
	r = intel_metric_find(compiler->scope->encoder, name->text,
	                      INTEL_IN_FORMULA | lookup_flags(compiler->scope), &intel,
	                      compiler->error);
	if (r < 0)
		return r;
	return r > 0 ? add_intel(compiler, &intel) : add_event(frame, name);
}

static int finish(struct compiler *compiler, int root, const char *name, size_t name_length,
                  const char *text, struct metric *metric)
{
	if (root < 0)
		return root;
	expression_prune(&compiler->expression, (uint32_t)root);

	*metric = (struct metric){ .name = strndup(name, name_length),
		                   .text = strdup(text),
		                   .scale = 1 };
	metric->expression = compiler->expression;
	compiler->expression = (struct expression){};

	const int r = metric->name && metric->text
	                      ? operands_bind(&compiler->operands, compiler->scope, metric,
	                                      &compiler->offset, compiler->error)
	                      : error_oom(compiler->error);

	if (r < 0) {
		metric_deinit(metric);
		return r;
	}
	for (char *p = metric->text; (p = strchr(p, '\n'));)
		*p = ' ';
	return 0;
}

int metric_define(struct metric *metric, const struct metric_scope *scope, const char *text,
                  size_t *ret_offset, struct pmud_error *error)
{
	_cleanup_(compiler_deinit) struct compiler compiler = { .scope = scope, .error = error };
	struct formula_frame frame = { .in_profile = true };
	const char *name = text + strspn(text, TEXT_SPACE);
	const size_t length = strspn(name, PARSER_NAME_CHARACTERS);
	const size_t word_length = strcspn(name, "=" TEXT_SPACE);
	const char *formula = name + word_length + strspn(name + word_length, TEXT_SPACE);

	*ret_offset = 0;
	if (strlen(text) > METRIC_LENGTH_MAX)
		return error_set(error, -E2BIG, "the metric is longer than %d bytes",
		                 METRIC_LENGTH_MAX);
	if (length < word_length && *formula == '=')
		return error_set(
			error, -EINVAL,
			"'%.*s' cannot name a metric: use ASCII letters, digits, '_', '.' and '-'",
			(int)MIN(word_length, 80), name);
	if (length == 0 || *formula != '=')
		return error_set(
			error, -EINVAL,
			"expected NAME = EXPRESSION, as in Metric=ipc = instructions / cycles");
	formula += 1 + strspn(formula + 1, TEXT_SPACE);

	const int root = parse(&compiler, &frame, formula);
	const int r = finish(&compiler, root, name, length, formula, metric);

	*ret_offset = root < 0 ? (size_t)(frame.parser.cursor - text)
	                       : (size_t)(formula - text) + compiler.offset;
	return r;
}

int metric_define_built_in(struct metric *metric, const struct metric_scope *scope,
                           const char *name, const char *formula, struct pmud_error *error)
{
	_cleanup_(compiler_deinit) struct compiler compiler = { .scope = scope, .error = error };

	return finish(&compiler, parse(&compiler, &(struct formula_frame){}, formula), name,
	              strlen(name), formula, metric);
}

static int unknown_metric(const struct pmud_encoder *encoder, const char *name,
                          struct pmud_error *error)
{
	const char *cause = intel_why_no_metrics(encoder);
	struct suggestion_list nearest = { .typed = name };
	struct intel_metric other;

	for (size_t i = 0; intel_metric_get(encoder, i, &other, NULL) > 0; i++)
		suggestion_list_offer(&nearest, text_after_fold(name, "tma_") && other.is_tma
		                                        ? intel_perf_name(&other).text
		                                        : other.name);
	if (cause && nearest.count == 0)
		return error_set(
			error, -ENODEV,
			"unknown metric on %s (%s); Preset=topdown-l2 needs no tables, and "
			"a metric of your own is NAME = EXPRESSION",
			encoder->cpu.name, cause);
	return error_set(error, -ENODEV, "Intel's tables for %s have no metric of that name%s",
	                 encoder->cpu.name,
	                 nearest.count > 0 ? suggestion_list_hint(&nearest)
	                                   : "; 'pmuctl list metric WORD' searches them");
}

int metric_define_intel(struct metric *metric, const struct metric_scope *scope, const char *name,
                        struct pmud_error *error)
{
	_cleanup_(compiler_deinit) struct compiler compiler = { .scope = scope, .error = error };
	_cleanup_free_ char *formula = NULL;
	struct intel_metric intel;
	int r = intel_metric_find(scope->encoder, name, lookup_flags(scope), &intel, error);

	if (r <= 0)
		return r < 0 ? r : unknown_metric(scope->encoder, name, error);

	const int root = add_intel(&compiler, &intel);

	r = root < 0 ? root : intel_metric_formula(scope->encoder, &intel, &formula, error);
	if (r >= 0)
		r = finish(&compiler, root, name, strlen(name), formula, metric);
	if (r < 0)
		return r;
	metric->published = true;
	metric_set_unit(metric, intel.scale_and_unit);
	return 0;
}

int metric_define_absent(struct metric *metric, const char *name)
{
	*metric = (struct metric){ .name = strdup(name), .text = strdup("null"), .scale = 1 };
	return metric->name && metric->text ? 0 : -ENOMEM;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast plan preempt: one round of the planner over a file's snapshot or this node's. */

#include "base/client.h"
#include "base/log.h"
#include "base/text.h"
#include "command/command.h"
#include "config/snapshot_file.h"

static const char *const verdicts[] = {
	[QUEUE_PLANNED] = "planned",
	[QUEUE_DISABLED] = "not planned: preemption is disabled",
	[QUEUE_ONE_APP] = "not planned: it has fewer than two apps",
	[QUEUE_NO_DEMAND] = "not planned: nothing is pending, and it is within its guarantee",
	[QUEUE_BELOW_THRESHOLD] = "not planned: its use is below minimum_threshold",
};

/* Lists of container ids by app id, and the marks that the next round starts with. */
struct outcome {
	json_t *victims, *warn, *kill, *marks;
	size_t marks_taken;
};

struct id_text {
	char text[24];
};

static struct id_text format_id(int64_t id)
{
	struct id_text result;

	snprintf(result.text, sizeof(result.text), "%" PRId64, id);
	return result;
}

static json_t *under_app(json_t *object, const struct app *app, json_t *(*make)(void))
{
	struct id_text key = format_id(app->id);

	if (!json_object_get(object, key.text))
		json_object_set_new(object, key.text, make());
	return json_object_get(object, key.text);
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(((const struct container_mark *)a)->container->id,
		       ((const struct container_mark *)b)->container->id);
}

static void add_app(const struct snapshot_file *file, const struct app *app, uint64_t wait_ns,
		    struct outcome *outcome)
{
	AUTO_FREE struct container_mark *marks = xcalloc(app->container_count, sizeof(*marks));
	json_t *victims = under_app(outcome->victims, app, json_array);

	for (size_t i = 0; i < app->container_count; i++) {
		marks[i] = (struct container_mark){ &app->containers[i], NO_VALUE };
		if (outcome->marks_taken < file->mark_count &&
		    file->marks[outcome->marks_taken].container == marks[i].container)
			marks[i] = file->marks[outcome->marks_taken++];
	}
	qsort(marks, app->container_count, sizeof(*marks), compare_ids);
	for (size_t i = 0; i < app->container_count; i++) {
		const struct container *container = marks[i].container;
		enum mark_action action =
			mark_advance(&marks[i].mark_ns, container->chosen, file->now_ns, wait_ns);

		if (container->chosen)
			json_array_append_new(victims, json_integer(container->id));
		if (action != MARK_NOTHING)
			json_array_append_new(
				under_app(action == MARK_WARN ? outcome->warn : outcome->kill, app,
					  json_array),
				json_integer(container->id));
		if (marks[i].mark_ns != NO_VALUE)
			json_put_real(under_app(outcome->marks, app, json_object),
				      format_id(container->id).text,
				      (double)marks[i].mark_ns / NS_PER_SEC);
	}
}

static json_t *describe_outcome(const struct snapshot_file *file)
{
	struct outcome outcome = { json_object(), json_object(), json_object(), json_object(), 0 };

	for (size_t i = 0; i < file->snapshot.queue_count; i++)
		for (size_t j = 0; j < file->snapshot.queues[i].app_count; j++)
			add_app(file, &file->snapshot.queues[i].apps[j], file->waits_ns[i],
				&outcome);
	return json_pack("{so so so so}", "victims", outcome.victims, "warn", outcome.warn, "kill",
			 outcome.kill, "marks", outcome.marks);
}

static void print_name(const char *name, int width)
{
	AUTO_FREE char *printable = text_printable(name);

	printf("%-*s", width, printable);
}

static void print_amount(const struct snapshot_file *file, struct amount amount, int width)
{
	int used = 0;

	for (int i = 0; i < file->snapshot.resource_count; i++)
		used += printf("%s%" PRId64, i ? "," : " ", amount.of[i]);
	printf("%*s", MAX(width - used, 0), "");
}

static void print_app(const struct snapshot_file *file, const struct queue_plan *plan,
		      const struct app_share *share, int width)
{
	const struct app *app = share->app;
	const struct amount columns[] = { plan->users[app->user].limit,
					  share->used,
					  share->ideal,
					  share->need,
					  share->spare,
					  share->take };
	size_t victims = 0;

	printf("  %-7" PRId64 " ", app->id);
	print_name(snapshot_user_name(file, plan->queue, app), 12);
	printf(" %8" PRId64 " ", app->priority);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++)
		print_amount(file, columns[i], width);
	for (size_t i = 0; i < app->container_count; i++) {
		const struct container *container = &app->containers[i];

		if (container->chosen && container->partition == plan->allotment->partition)
			printf("%s%" PRId64, victims++ ? "," : " ", container->id);
	}
	puts(victims ? "" : " -");
}

static int column_width(const struct snapshot_file *file, const struct allotment *allotment)
{
	struct amount total = file->snapshot.partition_totals[allotment->partition];
	int width = 2;

	for (int i = 0; i < file->snapshot.resource_count; i++)
		width += 1 + (int)strlen(format_id(total.of[i]).text);
	return MAX(width, 8);
}

static void print_queue(const struct queue_plan *plan, void *context)
{
	const struct snapshot_file *file = context;
	static const char *const headings[] = { "LIMIT", "USED", "IDEAL", "NEED", "SPARE", "TAKE" };
	const char *partition = snapshot_partition_name(file, plan->allotment->partition);
	int width = column_width(file, plan->allotment);

	printf("\nQueue ");
	print_name(snapshot_queue_name(file, plan->queue), 0);
	printf(partition[0] ? " in partition " : "");
	print_name(partition, 0);
	printf(" is %s.", verdicts[plan->verdict]);
	if (plan->queue->own_settings) {
		printf(" A round of its own may take");
		print_amount(file, round_budget(&file->snapshot, plan->queue), 0);
		putchar('.');
	}
	putchar('\n');
	if (plan->queue->app_count == 0)
		return;
	printf("  %-7s %-12s %8s ", "APP", "USER", "PRIORITY");
	for (size_t i = 0; i < ARRAY_SIZE(headings); i++)
		printf(" %-*s", width - 1, headings[i]);
	puts(" VICTIMS");
	for (size_t i = 0; i < plan->queue->app_count; i++)
		print_app(file, plan, &plan->apps[i], width);
}

static void print_preamble(const struct snapshot_file *file)
{
	printf("Amounts are ");
	for (int i = 0; i < file->snapshot.resource_count; i++) {
		printf("%s", i ? "," : "");
		print_name(snapshot_resource_name(file, i), 0);
	}
	printf(". The round may take");
	print_amount(file, round_budget(&file->snapshot, NULL), 0);
	puts(". The most deserving app is first.");
}

static int load_live(const char *queue, struct snapshot_file *ret, struct error *error)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new("plan_preempt"), *result = NULL;
	const json_t *name;
	size_t i;
	int r;

	if (queue)
		json_put_text(request, "queue", queue);
	r = client_call(&client, request, &result, error);
	if (r < 0)
		return r;
	json_array_foreach(json_object_get(result, "advisory"), i, name)
		log_warning("queue %s has Victims=promises, so its real victims may differ from "
			    "the planner's",
			    json_string_value(name) ?: "-");
	return snapshot_file_take(json_object_get(result, "snapshot"), ret, error);
}

static int plan_preempt(const struct arguments *arguments)
{
	AUTO_SNAPSHOT_FILE struct snapshot_file file = { 0 };
	const char *queue = option_text(arguments, "queue");
	bool live = option_given(arguments, "live"), input = option_given(arguments, "snapshot");
	struct error error;
	int r;

	if (live == (arguments->operand_count > 0))
		return usage_error(arguments, "give either FILE or --live");
	if (!live && (queue || input))
		return usage_error(arguments, "--%s needs --live", queue ? "queue" : "snapshot");
	r = live ? load_live(queue, &file, &error) :
		   snapshot_file_load(arguments->operands[0], &file, &error);
	if (r < 0)
		return report_failure(r, &error);
	if (input) {
		print_json(file.document);
	} else if (option_given(arguments, "json")) {
		AUTO_JSON json_t *outcome = NULL;

		plan_round(&file.snapshot, NULL, NULL);
		outcome = describe_outcome(&file);
		print_json(outcome);
	} else {
		print_preamble(&file);
		plan_round(&file.snapshot, print_queue, &file);
	}
	return EXIT_SUCCESS;
}

const struct command plan_preempt_command = {
	.name = "plan preempt",
	.operands = "(FILE | --live)",
	.max_operands = 1,
	.summary = "Choose the victims of one preemption round",
	.details = "FILE, or - for standard input, is a JSON snapshot of queues, apps and\n"
		   "containers. docs/reference/planner.md gives its fields and the rules.\n"
		   "With --live an app is a job and a container is a step, step 0 being the\n"
		   "job's command.",
	.example = "ballast plan preempt docs/examples/snapshot.json",
	.options = {
		{ "live", NULL, "plan this node's queues as they are now" },
		{ "queue", "NAME", "with --live: only this queue" },
		{ "snapshot", NULL, "with --live: print the planner's input, as a FILE" },
		OPTION_JSON,
	},
	.run = plan_preempt,
};

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/node/tasks.h"

#include <pwd.h>

#include "base/clock.h"
#include "command/view.h"

struct task_list {
	struct task *tasks;
	size_t count;
	json_t *references; /* what to print in place of a task_place(), for Slurm's jobs */
	bool incomplete; /* the agent's map has been full, so some loads and exits are missing */
};

static const struct table_column process_columns[] = {
	{ "PID", .right = true },
	{ "USER", .max_width = 16, .spare = 2 },
	{ "JOB", .right = true, .spare = 1 },
	{ "THREADS", .right = true, .spare = 6 },
	{ "CPUS", .right = true },
	{ "CPU-TIME", .right = true },
	{ "RSS", .right = true },
	{ "ANON", .right = true, .spare = 5 },
	{ "SWAP", .right = true, .spare = 3 },
	{ "RSS-PEAK", .right = true, .spare = 4 },
	{ "NAME", .right = false },
	{},
};

static const struct table_column thread_columns[] = {
	{ "PID", .right = true },
	{ "USER", .max_width = 16, .spare = 2 },
	{ "JOB", .right = true, .spare = 1 },
	{ "TID", .right = true },
	{ "CPUS", .right = true },
	{ "CPU-TIME", .right = true },
	{ "RSS", .right = true },
	{ "ANON", .right = true, .spare = 5 },
	{ "SWAP", .right = true, .spare = 3 },
	{ "RSS-PEAK", .right = true, .spare = 4 },
	{ "NAME", .right = false },
	{},
};

static const struct table_column exited_columns[] = {
	{ "PID", .right = true },
	{ "USER", .max_width = 16, .spare = 2 },
	{ "JOB", .right = true, .spare = 1 },
	{ "ENDED", .right = true, .spare = 3 },
	{ "EXIT", .right = true },
	{ "CPU-TIME", .right = true },
	{ "RSS-PEAK", .right = true },
	{ "NAME", .right = false },
	{},
};

static void task_list_clear(struct task_list *list)
{
	free(list->tasks);
	json_decref(list->references);
	*list = (struct task_list){};
}

static const char *reference_of(const struct task_list *list, const struct task *task)
{
	return list->references ? json_get_text(list->references, task_place(task).text) : NULL;
}

/* The rows come first, and then the result. */
static int receive_tasks(struct client *client, struct task_list *list, struct error *error)
{
	AUTO_JSON json_t *reply = NULL;
	struct task task;
	char *line;
	int r;

	while ((r = client_read_line(client, &line, error)) == 0 && task_read_line(line, &task))
		ARRAY_APPEND(list->tasks, list->count, task);
	if (r == 0)
		r = client_parse(line, &reply, error);
	list->incomplete = json_get_bool(json_object_get(reply, "result"), "incomplete");
	list->references =
		json_incref(json_object_get(json_object_get(reply, "result"), "references"));
	return r;
}

/* They come in order of id, and ended processes in no order. */
static int tasks_fetch(struct client *client, const struct task_query *query, struct task_list *ret,
		       struct error *error)
{
	AUTO_JSON json_t *request = request_new("tasks");
	int r = client->fd < 0 ? client_connect(client, error) : 0;

	*ret = (struct task_list){};
	json_put_text(request, "job", query->job);
	json_put_bool(request, "threads", query->threads);
	json_put_bool(request, "exited", query->exited);
	if (r == 0)
		r = client_send(client, request, -1, error);
	if (r == 0)
		r = receive_tasks(client, ret, error);
	if (r < 0)
		task_list_clear(ret);
	return r;
}

int tasks_fetch_json(struct client *client, const struct task_query *query, json_t **ret,
		     struct error *error)
{
	char object[TASK_LINE_BYTES];
	struct task_list list;
	int r = tasks_fetch(client, query, &list, error);

	if (r < 0)
		return r;
	*ret = json_array();
	for (size_t i = 0; i < list.count; i++) {
		size_t size = task_write_object(object, &list.tasks[i]) - object;
		const char *reference = reference_of(&list, &list.tasks[i]);
		json_t *task = json_loadb(object, size, 0, NULL);

		if (reference)
			json_put_text(task, "job_reference", reference);
		json_array_append_new(*ret, task);
	}
	task_list_clear(&list);
	return 0;
}

struct known_user {
	uint64_t uid;
	char *name;
};

struct known_users {
	struct known_user *users;
	size_t count;
};

/* A look-up may go over the network, so each user is looked up once. */
static const char *name_of_user(struct known_users *known, uint64_t uid)
{
	const struct passwd *account;
	char *name;

	for (size_t i = known->count; i-- > 0;)
		if (known->users[i].uid == uid)
			return known->users[i].name;
	account = getpwuid(uid);
	name = account ? xstrdup(account->pw_name) : xasprintf("%" PRIu64, uid);
	ARRAY_APPEND(known->users, known->count, (struct known_user){ uid, name });
	return name;
}

static void add_count(struct table *table, uint64_t count)
{
	if (count == NO_VALUE)
		table_add_text(table, NULL);
	else
		table_add(table, "%" PRIu64, count);
}

static void add_live_figures(struct table *table, const struct task *task, bool threads)
{
	uint64_t hundredths = (task->load_ppm + 5000) / 10000;

	add_count(table, threads ? task->tid : task->threads);
	table_add(table, "%" PRIu64 ".%02" PRIu64, hundredths / 100, hundredths % 100);
	table_add_text(table, format_duration(task->cpu_ns).text);
	table_add_text(table, format_size(task->rss_bytes).text);
	table_add_text(table, format_size(task->anon_bytes).text);
	table_add_text(table, format_size(task->swap_bytes).text);
}

static void add_final_figures(struct table *table, const struct task *task)
{
	table_add(table, "%s ago",
		  format_duration(subtract_or_zero(realtime_ns(), task->exit_time_ns)).text);
	add_count(table, task->exit_code);
	table_add_text(table, format_duration(task->cpu_ns).text);
}

static void print_table(const struct task_list *list, const struct task_query *query)
{
	AUTO_TABLE struct table table = { .columns = process_columns };
	struct known_users known = {};

	if (query->exited || query->threads)
		table.columns = query->exited ? exited_columns : thread_columns;
	for (size_t i = 0; i < list->count; i++) {
		const struct task *task = &list->tasks[i];

		add_count(&table, task->pid);
		table_add_text(&table, name_of_user(&known, task->uid));
		table_add_text(&table, reference_of(list, task) ?: task_place(task).text);
		if (query->exited)
			add_final_figures(&table, task);
		else
			add_live_figures(&table, task, query->threads);
		table_add_text(&table, format_size(task->rss_peak_bytes).text);
		table_add_text(&table, task->comm);
	}
	table_print(&table, stdout);
	for (size_t i = 0; i < known.count; i++)
		free(known.users[i].name);
	free(known.users);
}

static void print_array(const struct task_list *list)
{
	char object[TASK_LINE_BYTES];

	fputs("[", stdout);
	for (size_t i = 0; i < list->count; i++) {
		fputs(i ? ",\n  " : "\n  ", stdout);
		fwrite(object, 1, task_write_object(object, &list->tasks[i]) - object, stdout);
	}
	puts(list->count ? "\n]" : "]");
}

/* Ended processes by when they ended, and a process's threads together. */
static int compare_tasks(const void *left, const void *right)
{
	const struct task *a = left, *b = right;

	return COMPARE(a->exit_time_ns, b->exit_time_ns) ?:
		COMPARE(a->pid, b->pid)			 ?:
							   COMPARE(a->tid, b->tid);
}

static int run_tasks(const struct arguments *arguments)
{
	const struct task_query query = { .job = arguments->operands[0],
					  .threads = option_given(arguments, "threads"),
					  .exited = option_given(arguments, "exited") };
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	struct task_list list;
	struct error error;
	int r;

	if (query.threads && query.exited)
		return usage_error(arguments,
				   "--exited lists whole processes; leave out --threads");
	r = tasks_fetch(&client, &query, &list, &error);
	if (r < 0)
		return report_failure(r, &error);
	if (list.count && (query.threads || query.exited))
		qsort(list.tasks, list.count, sizeof(list.tasks[0]), compare_tasks);
	if (option_given(arguments, "json"))
		print_array(&list);
	else
		print_table(&list, &query);
	if (list.incomplete)
		fputs("ballast: the agent has had more tasks than it can track, so some loads and "
		      "exits are missing; see ballast status\n",
		      stderr);
	task_list_clear(&list);
	return EXIT_SUCCESS;
}

const struct command tasks_command = {
	.name = "tasks",
	.operands = "[JOB]",
	.max_operands = 1,
	.summary = "List the processes of a job, or of the whole node",
	.details =
		"CPUS is the load over about the last second. RSS-PEAK is the highest RSS since\n"
		"the process last called exec. Processes that share pages each show them in full.",
	.example = "ballast tasks build --exited",
	.options = { { "threads", NULL, "one row for each thread" },
		     { "exited", NULL,
		       "the processes that ended last, in place of those that live" },
		     OPTION_JSON },
	.run = run_tasks,
};

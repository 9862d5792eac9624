// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/top/top.h"

#include <curses.h>
#include <math.h>
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/jobs/record.h"
#include "cli/node/tasks.h"
#include "cli/top/command.h"
#include "command/view.h"
#include "version.h"

#define SHORTEST_INTERVAL_NS (100 * NS_PER_MS)
#define LONGEST_INTERVAL_NS (3600 * NS_PER_SEC)

static const struct top_order orders[] = {
	{ "CPU", "cpu_load", "cpu_load", false },
	{ "memory", "anon_bytes", "rss_bytes", false },
	{ "GPU", "gpu_load", "cpu_load", .needs_gpus = true },
	{ "id", NULL, NULL, false },
};

struct sort_keys {
	const char *figure, *id;
};

static double sort_figure(const json_t *record, const char *key)
{
	return key ? fmax(json_get_real(record, key), -1) : 0; /* the unknown comes last */
}

static int compare_records(const void *left, const void *right, void *context)
{
	const json_t *a = *(json_t *const *)left, *b = *(json_t *const *)right;
	const struct sort_keys *keys = context;
	double difference = sort_figure(b, keys->figure) - sort_figure(a, keys->figure);

	if (difference == 0)
		difference = sort_figure(a, keys->id) - sort_figure(b, keys->id);
	return COMPARE(difference, 0);
}

static void replace_sorted(json_t **records, const json_t *fresh, struct sort_keys keys)
{
	size_t count = json_array_size(fresh);
	AUTO_FREE json_t **items = xcalloc(count, sizeof(json_t *));

	for (size_t i = 0; i < count; i++)
		items[i] = json_array_get(fresh, i);
	qsort_r(items, count, sizeof(json_t *), compare_records, &keys);
	json_decref(*records);
	*records = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append(*records, items[i]);
}

static int fetch_status(struct top *top)
{
	AUTO_JSON json_t *request = request_new("status");
	json_t *status = NULL;
	int r = client_call(&top->client, request, &status, &top->trouble);

	if (r < 0)
		return r;
	json_decref(top->status);
	top->status = status;
	return 0;
}

/* The selection follows its job, wherever sorting moves it. */
static int fetch_jobs(struct top *top)
{
	uint64_t selected_id = json_get_u64(json_array_get(top->jobs, top->selected), "id");
	AUTO_JSON json_t *request = request_new("jobs");
	AUTO_JSON json_t *jobs = NULL;
	const json_t *job;
	size_t i;
	int r;

	json_put_bool(request, "all", top->finished_too);
	r = client_call(&top->client, request, &jobs, &top->trouble);
	if (r < 0)
		return r;
	replace_sorted(&top->jobs, jobs, (struct sort_keys){ top->order->job_key, "id" });
	top->selected = MIN(top->selected, subtract_or_zero(json_array_size(jobs), 1));
	json_array_foreach(top->jobs, i, job)
		if (json_get_u64(job, "id") == selected_id)
			top->selected = i;
	return 0;
}

static int fetch_tasks(struct top *top)
{
	const struct short_text id = field_count(top_focus(top), "id");
	const struct task_query query = { .job = top_focus(top) ? id.text : NULL };
	AUTO_JSON json_t *tasks = NULL;
	int r = job_is_array(top_focus(top)) ?
		0 :
		tasks_fetch_json(&top->client, &query, &tasks, &top->trouble);

	replace_sorted(&top->tasks, tasks, (struct sort_keys){ top->order->task_key, "pid" });
	return r == -ENOENT || r == -EPERM ? 0 : r; /* the job just ended, or is private */
}

static int fetch_once(struct top *top)
{
	int r = fetch_status(top);

	if (r == 0 && !top->cpus_only)
		r = fetch_jobs(top);
	if (r == 0 && !top->cpus_only)
		r = fetch_tasks(top);
	if (r < 0)
		client_close(&top->client);
	else
		top->trouble.text[0] = '\0';
	return r;
}

/* A connection that the agent closed, idle or in a restart, deserves a second try at once. */
static int fetch(struct top *top)
{
	return fetch_once(top) == 0 ? 0 : fetch_once(top);
}

static void move_by(struct top *top, long lines)
{
	size_t *place = top->cpus_only ? &top->first_cpu_line : &top->selected;

	*place = MAX((long)*place + lines, 0);
	top->selected = MIN(top->selected, subtract_or_zero(json_array_size(top->jobs), 1));
	top->node_tasks &= top->cpus_only;
}

static void choose_next_order(struct top *top)
{
	do
		top->order = &orders[(top->order - orders + 1) % ARRAY_SIZE(orders)];
	while (top->order->needs_gpus && !json_array_size(json_object_get(top->status, "gpus")));
}

/* Returns whether to go on. */
static bool handle_key(struct top *top, int key)
{
	if (key == KEY_DOWN || key == 'j')
		move_by(top, 1);
	else if (key == KEY_UP || key == 'k')
		move_by(top, -1);
	else if (key == KEY_NPAGE || key == KEY_PPAGE)
		move_by(top, (key == KEY_NPAGE ? LINES : -LINES) / 2);
	else if (key == 's')
		choose_next_order(top);
	else if (key == 'a')
		top->finished_too = !top->finished_too;
	else if (key == 'n')
		top->node_tasks = !top->node_tasks;
	else if (key == 'c')
		top->cpus_only = !top->cpus_only;
	return key != 'q';
}

static bool terminal_is_gone(void)
{
	struct pollfd input = { .fd = STDIN_FILENO };

	return poll(&input, 1, 0) > 0;
}

/* Takes every key that is waiting, so that a held key costs one redraw. */
static bool wait_for_keys(struct top *top, uint64_t wait_ns)
{
	int key;

	for (timeout((int)(wait_ns / NS_PER_MS)); (key = getch()) != ERR; timeout(0))
		if (!handle_key(top, key))
			return false;
	return !terminal_is_gone();
}

static int show(struct top *top, uint64_t interval_ns, uint64_t end_ns)
{
	SCREEN *screen = newterm(NULL, stdout, stdin);

	if (!screen) {
		log_error("the terminal type \"%s\" is unknown; try TERM=xterm",
			  getenv("TERM") ?: "");
		return EXIT_FAILURE;
	}
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	top_start_colours();
	top_draw(top);
	while (wait_for_keys(top, MIN(interval_ns, subtract_or_zero(end_ns, monotonic_ns()))) &&
	       monotonic_ns() < end_ns) {
		fetch(top);
		top_draw(top);
	}
	endwin();
	delscreen(screen);
	return EXIT_SUCCESS;
}

static void top_free(struct top *top)
{
	client_close(&top->client);
	json_decref(top->status);
	json_decref(top->jobs);
	json_decref(top->tasks);
}

static int run_top(const struct arguments *arguments)
{
	CLEANUP(top_free) struct top top = { .client = CLIENT_UNCONNECTED, .order = orders };
	uint64_t interval_ns = NS_PER_SEC, time_ns = NO_VALUE;
	int r;

	if (!option_duration(arguments, "interval", &interval_ns) ||
	    !option_duration(arguments, "time", &time_ns))
		return EXIT_USAGE;
	if (interval_ns < SHORTEST_INTERVAL_NS || interval_ns > LONGEST_INTERVAL_NS)
		return usage_error(arguments, "--interval is from 100ms to 1h");
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return usage_error(arguments,
				   "top needs a terminal; in a script, use ballast jobs");
	r = fetch(&top);
	if (r < 0)
		return report_failure(r, &top.trouble);
	return show(&top, interval_ns, time_ns == NO_VALUE ? NO_VALUE : monotonic_ns() + time_ns);
}

int main(int argc, char **argv)
{
	static const struct command command = TOP_COMMAND(run_top);

	text_use_locale();
	if (argc == 2 && streq(argv[1], "--version"))
		return puts("ballast-top " BALLAST_VERSION) < 0;
	return finish_output(command_main(&command, argc, argv));
}

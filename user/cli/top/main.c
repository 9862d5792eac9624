// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/top/top.h"

#include <ctype.h>
#include <curses.h>
#include <math.h>
#include <poll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/moment.h"
#include "base/text.h"
#include "cli/jobs/record.h"
#include "cli/node/tasks.h"
#include "cli/top/command.h"
#include "cli/top/frame_view.h"
#include "command/period.h"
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
static void take_jobs(struct top *top, const json_t *jobs)
{
	uint64_t selected_id = json_get_u64(json_array_get(top->jobs, top->selected), "id");
	const json_t *job;
	size_t i;

	replace_sorted(&top->jobs, jobs, (struct sort_keys){ top->order->job_key, "id" });
	top->selected = MIN(top->selected, subtract_or_zero(json_array_size(jobs), 1));
	json_array_foreach(top->jobs, i, job)
		if (json_get_u64(job, "id") == selected_id)
			top->selected = i;
}

static int fetch_jobs(struct top *top)
{
	AUTO_JSON json_t *request = request_new("jobs");
	AUTO_JSON json_t *jobs = NULL;
	int r;

	json_put_bool(request, "all", top->finished_too);
	r = client_call(&top->client, request, &jobs, &top->trouble);
	if (r == 0)
		take_jobs(top, jobs);
	return r;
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

static void take_frame(struct top *top)
{
	const json_t *frame = top->replay->frame;
	AUTO_JSON json_t *tasks = json_array();
	json_t *process;
	size_t i;

	json_decref(top->status);
	top->status = json_incref(json_object_get(frame, "status"));
	take_jobs(top, json_object_get(frame, "jobs"));
	json_array_foreach(json_object_get(frame, "processes"), i, process)
		if (!top_focus(top) ||
		    json_get_u64(process, "job") == json_get_u64(top_focus(top), "id"))
			json_array_append(tasks, process);
	replace_sorted(&top->tasks, tasks, (struct sort_keys){ top->order->task_key, "pid" });
}

/* A connection that the agent closed, idle or in a restart, deserves a second try at once. */
static int fetch(struct top *top)
{
	if (!top->replay)
		return fetch_once(top) == 0 ? 0 : fetch_once(top);
	take_frame(top);
	return 0;
}

static void move_by(struct top *top, long lines)
{
	size_t *place = top->events_only ? &top->first_event :
		top->cpus_only		 ? &top->first_cpu_line :
					   &top->selected;

	/* From the node's processes, the first press selects the job that is at the top. */
	if (top->replay && top->node_tasks && place == &top->selected && labs(lines) == 1)
		lines = 0;
	*place = MAX((long)*place + lines, 0);
	top->selected = MIN(top->selected, subtract_or_zero(json_array_size(top->jobs), 1));
	top->node_tasks &= place != &top->selected;
}

static void choose_next_order(struct top *top)
{
	do
		top->order = &orders[(top->order - orders + 1) % ARRAY_SIZE(orders)];
	while (top->order->needs_gpus && !json_array_size(json_object_get(top->status, "gpus")));
}

static void go_to_typed_time(struct top *top)
{
	char text[64];
	double at;

	top_prompt("Go to (03:00, yesterday 23:30, 2h): ", text, sizeof(text));
	if (*text && parse_moment(text, time(NULL), &at, &top->trouble) == 0)
		replay_go_to(top->replay, at, -1, &top->trouble);
}

static void step(struct top *top, int direction)
{
	AUTO_JSON json_t *before = json_incref(json_object_get(top->replay->frame, "place"));

	if (replay_step(top->replay, direction, &top->trouble) == 0 &&
	    json_equal(before, json_object_get(top->replay->frame, "place")))
		error_format(&top->trouble, "This is the %s frame of the recording",
			     direction < 0 ? "first" : "latest");
}

/* Returns whether the key is one of the recording's. */
static bool travel(struct top *top, int key)
{
	static const struct {
		int key;
		double seconds;
	} jumps[] = { { '-', -600 }, { '+', 600 },    { '=', 600 },  { '[', -3600 },
		      { ']', 3600 }, { '{', -86400 }, { '}', 86400 } };
	struct replay *replay = top->replay;

	for (size_t i = 0; i < ARRAY_SIZE(jumps); i++) {
		if (key == jumps[i].key) {
			replay_jump(replay, jumps[i].seconds, &top->trouble);
			return true;
		}
	}
	if (key == KEY_LEFT || key == 'h' || key == KEY_RIGHT || key == 'l')
		step(top, key == KEY_LEFT || key == 'h' ? -1 : 1);
	else if (key == KEY_HOME || key == KEY_END)
		replay_go_to_end(replay, key == KEY_HOME ? -1 : 1, &top->trouble);
	else if (key == 'g')
		go_to_typed_time(top);
	else if (key == 'e')
		top->events_only = !top->events_only;
	else
		return false;
	return true;
}

/* Returns whether to go on. */
static bool handle_key(struct top *top, int key)
{
	if (top->replay && key != KEY_RESIZE) {
		top->trouble.text[0] = '\0';
		if (travel(top, key)) {
			top->first_event = 0;
			return true;
		}
		top->events_only &= key != 'c';
	}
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

static bool has_terminal(void)
{
	return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);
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

static uint64_t deadline_after(uint64_t time_ns)
{
	return time_ns == NO_VALUE ? NO_VALUE : monotonic_ns() + time_ns;
}

static int print_recorded(struct top *top, bool as_json)
{
	AUTO_FREE char *miss = replay_describe_miss(top->replay);

	if (miss) {
		miss[0] = (char)tolower(miss[0]);
		log_error("%s", miss);
		return EXIT_FAILURE;
	}
	if (as_json)
		print_json(top->replay->frame);
	else
		print_frame(top);
	return EXIT_SUCCESS;
}

static int run_replay(const struct arguments *arguments, struct top *top, uint64_t end_ns)
{
	struct replay replay = { .path = option_text(arguments, "recording") };
	double at;
	int r = option_moment(arguments, "at", &at, &top->trouble);

	if (option_given(arguments, "interval"))
		return usage_error(arguments,
				   "--interval is for the live view; a recording has "
				   "the agent's RecordingInterval");
	if (r == 0)
		r = isnan(at) ? replay_go_to_end(&replay, 1, &top->trouble) :
				replay_go_to(&replay, at, -1, &top->trouble);
	if (r < 0)
		return report_failure(r, &top->trouble);
	top->replay = &replay;
	top->node_tasks = true;
	top->trouble.text[0] = '\0';
	take_frame(top);
	if (option_given(arguments, "json") || !has_terminal())
		r = print_recorded(top, option_given(arguments, "json"));
	else
		r = show(top, LONGEST_INTERVAL_NS, end_ns);
	json_decref(replay.frame);
	top->replay = NULL;
	return r;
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
	if (option_given(arguments, "at") || option_given(arguments, "recording"))
		return run_replay(arguments, &top, deadline_after(time_ns));
	if (option_given(arguments, "json"))
		return usage_error(arguments,
				   "--json needs --at; for now, use ballast jobs --json");
	if (!has_terminal())
		return usage_error(arguments,
				   "top needs a terminal; in a script, use ballast jobs");
	r = fetch(&top);
	if (r < 0)
		return report_failure(r, &top.trouble);
	return show(&top, interval_ns, deadline_after(time_ns));
}

int main(int argc, char **argv)
{
	static const struct command command = TOP_COMMAND(run_top);

	text_use_locale();
	if (argc == 2 && streq(argv[1], "--version"))
		return puts("ballast-top " BALLAST_VERSION) < 0;
	return finish_output(command_main(&command, argc, argv));
}

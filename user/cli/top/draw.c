// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <curses.h>
#include <math.h>

#include "base/text.h"
#include "cli/jobs/jobs.h"
#include "cli/jobs/record.h"
#include "cli/node/gpus.h"
#include "cli/node/status.h"
#include "cli/top/frame_view.h"
#include "command/view.h"

#define LABEL_WIDTH 8
#define BAR_CELL_WIDTH 38
#define BAR_WIDTH 18
#define FIGURES_CELL_WIDTH 19
#define GPU_CELL_WIDTH 40
#define STRIP_GROUP 8 /* CPUs between two spaces */
#define STRIP_LABEL_WIDTH 5
#define WAIT_LINES 3 /* for why the selected job waits, with the gap before it */
#define NEARLY_FULL 0.9

enum colour {
	PLAIN,
	GREEN,
	YELLOW,
	RED,
	CYAN
};

/* The lines of the screen that are still free. */
struct area {
	int line, end;
};

void top_start_colours(void)
{
	if (getenv("NO_COLOR") || start_color() == ERR || use_default_colors() == ERR)
		return;
	init_pair(GREEN, COLOR_GREEN, -1);
	init_pair(YELLOW, COLOR_YELLOW, -1);
	init_pair(RED, COLOR_RED, -1);
	init_pair(CYAN, COLOR_CYAN, -1);
}

static size_t lines_left(const struct area *area)
{
	return MAX(area->end - area->line, 0);
}

/* Cut at the window's edge, where curses would wrap. */
static void put(int line, int column, attr_t style, const char *text)
{
	AUTO_FREE char *shown = text_printable(text);

	if (column >= COLS)
		return;
	shown[text_bytes_fitting(shown, COLS - column)] = '\0';
	move(line, column);
	attrset(style);
	if (MB_CUR_MAX > 1) {
		addstr(shown);
		return;
	}
	for (const char *byte = shown; *byte; byte++)
		if ((*byte & 0xc0) != 0x80)
			addch(*byte & 0x80 ? '?' : *byte);
}

static void put_line(struct area *area, attr_t style, const char *text)
{
	if (!lines_left(area))
		return;
	if (style & A_REVERSE)
		mvhline(area->line, 0, ' ' | style, COLS);
	put(area->line++, 0, style, text);
}

static void put_labelled(struct area *area, const char *label, attr_t style, const char *text)
{
	if (!text || !lines_left(area))
		return;
	put(area->line, 0, style | A_BOLD, label);
	put(area->line++, LABEL_WIDTH, style, text);
}

static void put_wrapped(struct area *area, attr_t style, const char *raw)
{
	AUTO_FREE char *text = text_printable(raw);

	for (const char *rest = text; *rest && lines_left(area);) {
		AUTO_FREE char *line = xasprintf("%.*s", (int)line_break(rest, COLS), rest);

		put_line(area, style, line);
		rest += strlen(line) + (rest[strlen(line)] == ' ');
	}
}

/* So that nobody takes the past for the present, or a gap for a quiet node. */
static void draw_banner(const struct replay *replay, struct area *area)
{
	AUTO_FREE char *title = replay_title(replay), *miss = replay_describe_miss(replay);
	AUTO_FREE char *banner = xasprintf("RECORDED %s", title);
	AUTO_JSON json_t *notes = replay_notes(replay);

	put_line(area, A_REVERSE | A_BOLD | COLOR_PAIR(CYAN), banner);
	if (miss)
		put_wrapped(area, A_BOLD | COLOR_PAIR(RED), miss);
	for (size_t i = 0; i < json_array_size(notes); i++)
		put_line(area, COLOR_PAIR(YELLOW), json_string_value(json_array_get(notes, i)));
}

static void draw_summary(const struct top *top, struct area *screen)
{
	struct area area = { screen->line, screen->line + MAX(LINES / 3 - 1, 1) };
	const json_t *warnings = json_object_get(top->status, "warnings");

	for (const struct summary_line *line = top->replay ? frame_summary_lines : summary_lines;
	     line->label; line++) {
		AUTO_FREE char *text = line->describe(top->status);

		put_labelled(&area, line->label, A_NORMAL, text);
	}
	for (size_t i = 0; i < json_array_size(warnings); i++)
		put_labelled(&area, "Warning", COLOR_PAIR(YELLOW),
			     json_string_value(json_array_get(warnings, i)));
	screen->line = area.line;
}

static attr_t load_style(double load)
{
	return COLOR_PAIR(load >= NEARLY_FULL ? RED : load >= 0.5 ? YELLOW : GREEN);
}

/* Niced time is the cyan end of the bar. */
static void draw_bar(int line, int column, const json_t *cpu)
{
	double load = json_get_real(cpu, "load"), nice = fmax(json_get_real(cpu, "nice"), 0);
	long busy = lround(fmax(load, 0) * BAR_WIDTH), niced = lround(nice * BAR_WIDTH);

	put(line, column, A_NORMAL, "[");
	for (int i = 0; i < MIN(busy, BAR_WIDTH); i++)
		put(line, column + 1 + i, i < busy - niced ? load_style(load) : COLOR_PAIR(CYAN),
		    "|");
	put(line, column + 1 + BAR_WIDTH, A_NORMAL, "]");
}

static void draw_cpu_cell(int line, int column, const json_t *cpu, bool with_bar)
{
	AUTO_FREE char *number = xasprintf("%3s", field_count(cpu, "cpu").text);
	AUTO_FREE char *load = xasprintf("%4s", field_percent(cpu, "load").text);

	put(line, column, A_BOLD, number);
	column += 4;
	if (with_bar) {
		draw_bar(line, column, cpu);
		column += BAR_WIDTH + 2;
	}
	put(line, column, load_style(json_get_real(cpu, "load")), load);
	put(line, column + 5, A_NORMAL, format_khz(json_get_u64(cpu, "khz")).text);
}

static size_t cells_per_line(int cell_width)
{
	return MAX(COLS / cell_width, 1);
}

static void draw_cpu_cells(const json_t *cpus, int cell_width, size_t first_line, struct area *area)
{
	size_t per_line = cells_per_line(cell_width), i = first_line * per_line;

	for (; i < json_array_size(cpus) && lines_left(area); area->line++)
		for (size_t c = 0; c < per_line && i < json_array_size(cpus); c++)
			draw_cpu_cell(area->line, (int)c * cell_width, json_array_get(cpus, i++),
				      cell_width == BAR_CELL_WIDTH);
}

/* Its tenths. */
static void put_load_mark(int line, int column, double load)
{
	const char *marks = isnan(load) ? "-" : ".123456789#";
	char mark[] = { marks[lround(fmin(fmax(load, 0), 1) * 10)], '\0' };

	put(line, column, load_style(load), mark);
}

static void draw_cpu_strips(const json_t *cpus, struct area *area)
{
	size_t per_line = MAX((COLS - STRIP_LABEL_WIDTH + 1) / (STRIP_GROUP + 1), 1) * STRIP_GROUP;

	for (size_t i = 0; i < json_array_size(cpus) && lines_left(area); area->line++) {
		AUTO_FREE char *first =
			xasprintf("%3s", field_count(json_array_get(cpus, i), "cpu").text);

		if (i > 0 && lines_left(area) == 1 && json_array_size(cpus) - i > per_line) {
			put_line(area, A_DIM, "     Press c for the other CPUs");
			return;
		}
		put(area->line, 0, A_BOLD, first);
		for (int c = 0; c < (int)per_line && i < json_array_size(cpus); c++)
			put_load_mark(area->line, STRIP_LABEL_WIDTH + c + c / STRIP_GROUP,
				      json_get_real(json_array_get(cpus, i++), "load"));
	}
}

/* In the richest form that fits. Given the whole screen, it scrolls rather than drop frequencies.
 */
static void draw_cpus(struct top *top, struct area *screen)
{
	const json_t *cpus = json_object_get(top->status, "cpus");
	size_t height = top->cpus_only ? lines_left(screen) : (size_t)LINES / 4;
	size_t bar_lines = howmany(json_array_size(cpus), cells_per_line(BAR_CELL_WIDTH));
	size_t figure_lines = howmany(json_array_size(cpus), cells_per_line(FIGURES_CELL_WIDTH));
	struct area area = { screen->line, screen->line + (int)height };

	top->first_cpu_line = MIN(top->first_cpu_line, subtract_or_zero(figure_lines, height));
	if (bar_lines <= height && COLS >= BAR_CELL_WIDTH)
		draw_cpu_cells(cpus, BAR_CELL_WIDTH, 0, &area);
	else if (figure_lines <= height || top->cpus_only)
		draw_cpu_cells(cpus, FIGURES_CELL_WIDTH, top->first_cpu_line, &area);
	else
		draw_cpu_strips(cpus, &area);
	screen->line = area.line;
}

static void put_table_line(struct area *area, attr_t style, const struct table *table, size_t line)
{
	AUTO_FREE char *text = table_line(table, line);

	put_line(area, style, text);
}

static attr_t gpu_style(const json_t *gpu)
{
	const char *state = field_text(gpu, "state");

	if (streq(state, "lost"))
		return COLOR_PAIR(RED);
	return streq(state, "stray") || streq(state, "unknown") ? COLOR_PAIR(YELLOW) : A_NORMAL;
}

static void draw_gpu_table(const json_t *gpus, struct area *area)
{
	AUTO_TABLE struct table table = { .columns = gpu_columns };
	const json_t *gpu;
	size_t i;

	json_array_foreach(gpus, i, gpu)
		add_gpu_row(&table, gpu);
	table_fit(&table, COLS);
	put_table_line(area, A_BOLD | A_UNDERLINE, &table, 0);
	json_array_foreach(gpus, i, gpu)
		put_table_line(area, gpu_style(gpu), &table, i + 1);
}

static void draw_gpu_cell(int line, int column, const json_t *gpu)
{
	AUTO_FREE char *number = xasprintf("GPU%2s", field_count(gpu, "index").text);
	AUTO_FREE char *job = xasprintf("%s%s", field_is_set(gpu, "job_reference") ? "" : "job ",
					field_job(gpu, "job").text);
	AUTO_FREE char *figures =
		xasprintf("%4s %6s %7s  %.12s", field_percent(gpu, "utilization").text,
			  field_size(gpu, "memory_bytes").text,
			  format_watts(json_get_real(gpu, "watts")).text,
			  field_is_set(gpu, "job") && streq(field_text(gpu, "state"), "allocated") ?
				  job :
				  field_text(gpu, "state"));

	put(line, column, A_BOLD, number);
	put(line, column + (int)strlen(number) + 1, gpu_style(gpu), figures);
}

/* In the richest form that fits, as the CPUs are. */
static void draw_gpus(const struct top *top, struct area *area)
{
	const json_t *gpus = json_object_get(top->status, "gpus");
	size_t count = json_array_size(gpus), per_line = cells_per_line(GPU_CELL_WIDTH);
	size_t height = MIN((size_t)LINES / 4, lines_left(area));

	if (!count || !height)
		return;
	if (count < height) {
		draw_gpu_table(gpus, area);
	} else if (howmany(count, per_line) <= height) {
		for (size_t i = 0; i < count; i++)
			draw_gpu_cell(area->line + (int)(i / per_line),
				      (int)(i % per_line) * GPU_CELL_WIDTH,
				      json_array_get(gpus, i));
		area->line += (int)howmany(count, per_line);
	} else {
		put(area->line, 0, A_BOLD, "GPU");
		for (int i = 0; i < (int)count; i++)
			put_load_mark(area->line, STRIP_LABEL_WIDTH + i + i / STRIP_GROUP,
				      json_get_real(json_array_get(gpus, i), "utilization"));
		area->line++;
	}
}

static attr_t job_style(const json_t *job)
{
	if (json_get_real(job, "end_time") > 0)
		return A_DIM;
	if (!streq(job_row_state(job), "running"))
		return COLOR_PAIR(CYAN);
	return job_memory_use(job) >= NEARLY_FULL ? COLOR_PAIR(YELLOW) : A_NORMAL;
}

/* Jobs and tasks share what is left evenly, and each takes what the other does not need. */
static void draw_jobs(struct top *top, struct area *area)
{
	AUTO_TABLE struct table table = { .columns = job_columns(top->jobs) };
	size_t left = lines_left(area), count = json_array_size(top->jobs);
	size_t tasks_lines =
		MIN(MAX(json_array_size(top->tasks) + 2, WAIT_LINES), left >= 8 ? left / 2 : 0);
	size_t rows = MIN(count, subtract_or_zero(left - tasks_lines, 1));

	if (!rows) {
		put_line(area, A_DIM,
			 count		     ? "" :
				 top->replay ? "No jobs" :
					       "No jobs. Start one with: ballast run -- COMMAND");
		return;
	}
	top->first_job = CLAMP(top->first_job, subtract_or_zero(top->selected + 1, rows),
			       MIN(top->selected, count - rows));
	for (size_t i = 0; i < rows; i++)
		add_job_row(&table, json_array_get(top->jobs, top->first_job + i));
	table_fit(&table, COLS);
	put_table_line(area, A_BOLD | A_UNDERLINE, &table, 0);
	for (size_t i = 0; i < rows; i++) {
		const json_t *job = json_array_get(top->jobs, top->first_job + i);

		put_table_line(area, job_style(job) | (job == top_focus(top) ? A_REVERSE : 0),
			       &table, i + 1);
	}
}

static void add_task_row(struct table *table, const json_t *task)
{
	table_add_text(table, field_count(task, "pid").text);
	table_add_text(table, json_get_text(task, "comm"));
	table_add_text(table, field_count(task, "uid").text);
	table_add_text(table, field_job(task, "job").text);
	table_add_text(table, field_real(task, "cpu_load").text);
	table_add_text(table, format_duration(json_get_u64(task, "cpu_ns")).text);
	table_add_text(table, field_size(task, "rss_bytes").text);
	table_add_text(table, field_size(task, "anon_bytes").text);
	table_add_text(table, field_size(task, "rss_peak_bytes").text);
	table_add_text(table, field_size(task, "swap_bytes").text);
}

static void draw_tasks(const struct top *top, struct area *area)
{
	static const struct table_column columns[] = {
		{ "PID", .right = true },
		{ "COMMAND", .max_width = 20 },
		{ "UID", .right = true, .spare = 6 },
		{ "JOB", .right = true, .spare = 5 },
		{ "CPUS", .right = true },
		{ "CPU-TIME", .right = true, .spare = 2 },
		{ "RSS", .right = true },
		{ "ANON", .right = true, .spare = 4 },
		{ "RSS-PEAK", .right = true, .spare = 3 },
		{ "SWAP", .right = true, .spare = 1 },
		{},
	};
	AUTO_TABLE struct table table = { .columns = columns };
	size_t rows = MIN(json_array_size(top->tasks), subtract_or_zero(lines_left(area), 2));
	const json_t *job = top_focus(top);
	AUTO_FREE char *whose = job ? xasprintf("job %s, %s", job_label(job).text, job_title(job)) :
				      xstrdup("the node");
	AUTO_FREE char *heading =
		xasprintf("Processes of %s: %zu", whose, json_array_size(top->tasks));

	if (!rows)
		return;
	if (lines_left(area) > rows + 2)
		area->line++;
	put_line(area, COLOR_PAIR(CYAN), heading);
	for (size_t i = 0; i < rows; i++)
		add_task_row(&table, json_array_get(top->tasks, i));
	table_fit(&table, COLS);
	for (size_t line = 0; line <= rows; line++)
		put_table_line(area, line ? A_NORMAL : A_BOLD | A_UNDERLINE, &table, line);
}

/* In place of the processes that it does not have yet. */
static void draw_wait(const json_t *job, struct area *area)
{
	AUTO_FREE char *wait = job ? describe_wait(job) : NULL;

	area->line += lines_left(area) > WAIT_LINES - 1;
	put_wrapped(area, COLOR_PAIR(CYAN), wait ?: "");
}

static void draw_frame_processes(const struct top *top, struct area *area)
{
	AUTO_TABLE struct table table = { .columns = frame_process_columns };
	AUTO_FREE char *heading = describe_frame_processes(top);
	AUTO_FREE char *rates = top_focus(top) ? describe_job_rates(top_focus(top)) : NULL;

	if (rates)
		put_line(area, COLOR_PAIR(CYAN), rates);
	if (lines_left(area) < 3 || !json_array_size(top->tasks))
		return;
	put_line(area, COLOR_PAIR(CYAN), heading);
	for (size_t i = 0; i < json_array_size(top->tasks); i++)
		add_frame_process_row(&table, json_array_get(top->tasks, i));
	table_fit(&table, COLS);
	for (size_t line = 0; line <= json_array_size(top->tasks); line++)
		put_table_line(area, line ? A_NORMAL : A_BOLD | A_UNDERLINE, &table, line);
}

static bool is_routine(const json_t *event)
{
	const char *type = field_text(event, "type");

	return streq(type, "start") || streq(type, "end") || streq(type, "submit");
}

/* Where not all fit, the starts and ends of jobs give way first, and then the oldest. */
static void draw_some_events(const json_t *frame, struct area *area)
{
	AUTO_JSON json_t *shown = json_copy(json_object_get(frame, "events"));
	size_t count = json_array_size(shown), room = MAX(LINES / 6, 2);
	AUTO_FREE char *more = NULL;

	room -= count > room;
	for (size_t i = 0; i < json_array_size(shown) && json_array_size(shown) > room;)
		if (is_routine(json_array_get(shown, i)))
			json_array_remove(shown, i);
		else
			i++;
	while (json_array_size(shown) > room)
		json_array_remove(shown, 0);
	for (size_t i = 0; i < json_array_size(shown); i++) {
		AUTO_FREE char *text = describe_frame_event(json_array_get(shown, i));

		put_line(area, is_routine(json_array_get(shown, i)) ? A_NORMAL : A_BOLD, text);
	}
	more = xasprintf("Press e for all %zu events", count);
	if (count > room)
		put_line(area, A_DIM, more);
}

static void draw_all_events(struct top *top, struct area *area)
{
	const json_t *events = json_object_get(top->replay->frame, "events");

	top->first_event = MIN(top->first_event, subtract_or_zero(json_array_size(events), 1));
	if (json_get_bool(top->replay->frame, "events_partial"))
		put_line(
			area, COLOR_PAIR(YELLOW),
			"These are the frame's latest events; ballast events --since has them all");
	if (!json_array_size(events))
		put_line(area, A_DIM, "No events in this frame");
	for (size_t i = top->first_event; i < json_array_size(events) && lines_left(area); i++) {
		AUTO_FREE char *text = describe_frame_event(json_array_get(events, i));

		put_wrapped(area, is_routine(json_array_get(events, i)) ? A_NORMAL : A_BOLD, text);
	}
}

static void draw_footer(const struct top *top)
{
	struct area area = { LINES - 1, LINES };
	AUTO_FREE char *text = NULL;

	if (top->replay && top->trouble.text[0])
		text = xstrdup(top->trouble.text);
	else if (top->events_only)
		text = xstrdup("q quit  e back to the jobs  up/down scroll  left/right step");
	else if (top->replay && !top->cpus_only)
		text = xasprintf(
			"q quit  left/right step  -+ 10m  [] 1h  {} 1d  g go to  e events  "
			"s sort (%s)  up/down job  n node  c CPUs",
			top->order->name);
	else if (top->trouble.text[0])
		text = xasprintf("Out of date, retrying: %s", top->trouble.text);
	else if (top->cpus_only)
		text = xstrdup("q quit  c back to the jobs  up/down scroll");
	else
		text = xasprintf("q quit  up/down job  s sort (%s)  a %s jobs  n %s tasks  c CPUs",
				 top->order->name, top->finished_too ? "live" : "all",
				 top->node_tasks ? "job's" : "node's");
	put_line(&area, A_REVERSE | (top->trouble.text[0] ? COLOR_PAIR(RED) : 0), text);
}

static void draw_node(struct top *top, struct area *screen)
{
	draw_summary(top, screen);
	draw_cpus(top, screen);
	if (top->cpus_only)
		return;
	draw_gpus(top, screen);
	if (top->replay)
		draw_some_events(top->replay->frame, screen);
	screen->line += LINES >= 20;
	draw_jobs(top, screen);
	if (top->replay)
		draw_frame_processes(top, screen);
	else if (json_array_size(top->tasks))
		draw_tasks(top, screen);
	else
		draw_wait(top_focus(top), screen);
}

void top_draw(struct top *top)
{
	struct area screen = { 0, LINES - 1 };

	erase();
	if (top->replay)
		draw_banner(top->replay, &screen);
	if (top->replay && top->events_only)
		draw_all_events(top, &screen);
	else
		draw_node(top, &screen);
	draw_footer(top);
	refresh();
}

void top_prompt(const char *question, char *ret, size_t size)
{
	move(LINES - 1, 0);
	clrtoeol();
	put(LINES - 1, 0, A_BOLD, question);
	timeout(-1);
	echo();
	curs_set(1);
	if (getnstr(ret, (int)size - 1) != OK)
		*ret = '\0';
	curs_set(0);
	noecho();
}

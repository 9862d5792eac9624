// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <math.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>

#include "base/process.h"
#include "command/view.h"

#define DEFAULT_INTERVAL_NS NS_PER_SEC
#define SHORTEST_INTERVAL_NS NS_PER_MS

static const struct table_column load_columns[] = {
	{ "CPU", .right = true },
	{ "LOAD", .right = true },
	{ "NICED", .right = true },
	{},
};

/* On a connection of its own each time, since the agent may be restarted in between. */
static int read_totals(json_t **ret, struct error *error)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *request = request_new("cpus");

	return client_call(&client, request, ret, error);
}

static void pause_for(uint64_t ns)
{
	struct timespec left = { (time_t)(ns / NS_PER_SEC), (long)(ns % NS_PER_SEC) };

	while (nanosleep(&left, &left) < 0 && errno == EINTR)
		continue;
}

static void carry_on(int signal_number)
{
}

/* As under time(1), Ctrl-C ends the command and we still report. exec drops a handler. */
static void outlive(int signal_number)
{
	if (signal(signal_number, carry_on) == SIG_IGN)
		signal(signal_number, SIG_IGN);
}

/* Gives its exit status, or a negative errno if it did not start. */
static int run_command(char **command)
{
	int status, r;
	pid_t child;

	outlive(SIGINT);
	outlive(SIGQUIT);
	signal(SIGCHLD, SIG_DFL);
	r = posix_spawnp(&child, command[0], NULL, NULL, command, environ);
	if (r)
		return -r;
	if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return -errno;
	return exit_code_of(status);
}

static double growth(const json_t *before, const json_t *after, const char *key)
{
	return json_get_real(after, key) - json_get_real(before, key);
}

static json_t *json_share(double share)
{
	return isnan(share) ? json_null() : json_real(round(CLAMP(share, 0, 1) * 1e4) / 1e4);
}

/* A CPU that was offline at either end has no load, and is left out of the mean. */
static json_t *load_between(const json_t *before, const json_t *after)
{
	double interval_ns = growth(before, after, "time_ns"), load_sum = 0, nice_sum = 0,
	       online = 0;
	json_t *loads = json_array(), *nices = json_array();
	const json_t *last;
	size_t cpu;

	json_array_foreach(json_object_get(after, "cpus"), cpu, last) {
		const json_t *first = json_array_get(json_object_get(before, "cpus"), cpu);
		double nice = growth(first, last, "nice_ns") / interval_ns;
		double load = growth(first, last, "busy_ns") / interval_ns + nice;

		json_array_append_new(loads, json_share(load));
		json_array_append_new(nices, json_share(nice));
		if (isnan(load))
			continue;
		load_sum += load;
		nice_sum += nice;
		online++;
	}
	return json_pack("{s:o, s:o, s:o, s:o, s:f}", "system", json_share(load_sum / online),
			 "cpus", loads, "system_nice", json_share(nice_sum / online), "cpus_nice",
			 nices, "seconds", round(interval_ns / 1e3) / 1e6);
}

static void print_load(const json_t *load)
{
	AUTO_TABLE struct table table = { .columns = load_columns };
	const json_t *nices = json_object_get(load, "cpus_nice"), *share;
	size_t cpu;

	json_array_foreach(json_object_get(load, "cpus"), cpu, share) {
		if (json_is_null(share))
			continue;
		table_add(&table, "%zu", cpu);
		table_add(&table, "%.2f", json_number_value(share));
		table_add(&table, "%.2f", json_number_value(json_array_get(nices, cpu)));
	}
	table_add_text(&table, "all");
	table_add_text(&table, field_real(load, "system").text);
	table_add_text(&table, field_real(load, "system_nice").text);
	table_print(&table, stdout);
	printf("over %s\n", field_seconds(load, "seconds").text);
}

static int report_since(const struct arguments *arguments, const json_t *before)
{
	AUTO_JSON json_t *after = NULL;
	AUTO_JSON json_t *load = NULL;
	struct error error;
	int r = read_totals(&after, &error);

	if (r == 0 && json_get_u64(before, "since_ns") != json_get_u64(after, "since_ns"))
		r = error_set(&error, -ESTALE,
			      "the agent started counting afresh meanwhile; try again");
	if (r < 0)
		return report_failure(r, &error);
	load = load_between(before, after);
	if (option_given(arguments, "json"))
		print_json(load);
	else
		print_load(load);
	return EXIT_SUCCESS;
}

static int run_load(const struct arguments *arguments)
{
	uint64_t interval_ns = DEFAULT_INTERVAL_NS;
	AUTO_JSON json_t *before = NULL;
	int status = EXIT_SUCCESS, r;
	struct error error;

	if (!option_duration(arguments, "interval", &interval_ns))
		return EXIT_USAGE;
	if (interval_ns < SHORTEST_INTERVAL_NS || interval_ns == NO_VALUE)
		return usage_error(arguments, "--interval must be a time of at least 1ms");
	if (arguments->operand_count && option_given(arguments, "interval"))
		return usage_error(arguments, "give either --interval or a command, not both");
	r = read_totals(&before, &error);
	if (r < 0)
		return report_failure(r, &error);

	if (arguments->operand_count)
		status = run_command(arguments->operands);
	else
		pause_for(interval_ns);
	if (status < 0) {
		report_failure(error_errno(&error, status, "cannot run %s", arguments->operands[0]),
			       &error);
		return status == -ENOENT ? 127 : 126;
	}
	r = report_since(arguments, before);
	return status ?: r;
}

const struct command load_command = {
	.name = "load",
	.operands = "[-- COMMAND...]",
	.runs_program = true,
	.summary = "Measure each CPU's load, over an interval or a command's life",
	.details = "Load runs from 0 to 1, and NICED is the part of it spent in niced tasks. It is "
		   "the\n"
		   "whole node's, not only the command's. The exit status is the command's.",
	.example = "ballast load -- make -j8",
	.options = { { "interval", "TIME", "how long to measure (default 1s)" }, OPTION_JSON },
	.run = run_load,
};

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/node/status.h"

#include <math.h>

#include "base/clock.h"
#include "cli/node/gpus.h"
#include "cli/node/guard.h"
#include "cli/node/logins.h"
#include "cli/node/recording.h"
#include "cli/power/power.h"
#include "command/view.h"

#define LEFTOVERS_NAMED 3

static char *describe_agent(const json_t *status)
{
	double up_ns = (double)realtime_ns() - json_get_real(status, "start_time") * NS_PER_SEC;

	return xasprintf("%s on %s, up %s, cgroup %s%s (ballastd %s, pid %s)",
			 streq(field_text(status, "mode"), "observe") ? "observing" : "enforcing",
			 field_text(status, "node"), format_duration((uint64_t)fmax(up_ns, 0)).text,
			 field_text(status, "cgroup"),
			 json_get_bool(status, "systemd") ? " under systemd" : "",
			 field_text(status, "version"), field_count(status, "pid").text);
}

char *describe_jobs(const json_t *status)
{
	const json_t *jobs = json_object_get(status, "jobs");

	return xasprintf("%s running, %s waiting, %s suspended", field_count(jobs, "running").text,
			 field_count(jobs, "waiting").text, field_count(jobs, "suspended").text);
}

char *describe_cpus(const json_t *status)
{
	const json_t *cpus = json_object_get(status, "cpus"), *cpu;
	uint64_t lowest_khz = NO_VALUE, highest_khz = 0;
	size_t i;
	AUTO_FREE char *load = xasprintf("%zu online, %s busy", json_array_size(cpus),
					 field_percent(status, "load").text);

	json_array_foreach(cpus, i, cpu) {
		uint64_t khz = json_get_u64(cpu, "khz");

		if (khz != NO_VALUE) {
			lowest_khz = MIN(lowest_khz, khz);
			highest_khz = MAX(highest_khz, khz);
		}
	}
	if (lowest_khz == NO_VALUE)
		return xasprintf("%s, frequency unknown", load);
	if (lowest_khz == highest_khz)
		return xasprintf("%s, at %s", load, format_khz(lowest_khz).text);
	return xasprintf("%s, at %s to %s", load, format_khz(lowest_khz).text,
			 format_khz(highest_khz).text);
}

char *describe_memory(const json_t *status)
{
	const json_t *memory = json_object_get(status, "memory");
	AUTO_FREE char *swap = json_get_u64(memory, "swap_total_bytes") == 0 ?
		xstrdup("no swap") :
		xasprintf("swap %s of %s", field_size(memory, "swap_used_bytes").text,
			  field_size(memory, "swap_total_bytes").text);

	return xasprintf("jobs use %s of %s; %s available on the node; %s",
			 field_size(memory, "jobs_bytes").text,
			 field_size(memory, "real_bytes").text,
			 field_size(memory, "available_bytes").text, swap);
}

char *describe_gpus(const json_t *status)
{
	return summarise_gpus(json_object_get(status, "gpus"));
}

static char *describe_capacity(const json_t *status, const json_t *capacity)
{
	double cpus = json_get_real(capacity, "cpus"), gpus = json_get_real(capacity, "gpus");
	const struct short_text memory = field_size(capacity, "mem_bytes");

	if (!json_array_size(json_object_get(status, "gpus")) || isnan(gpus))
		return xasprintf("%s and %.4g CPUs", memory.text, cpus);
	return xasprintf("%s, %.4g CPUs and %.4g GPU%s", memory.text, cpus, gpus,
			 gpus == 1 ? "" : "s");
}

static char *describe_free(const json_t *status)
{
	const json_t *capacity = json_object_get(status, "free");
	AUTO_FREE char *amounts = describe_capacity(status, capacity);

	return capacity ? xasprintf("%s for new jobs", amounts) : NULL;
}

/* Whatever holds less than a twentieth is not what an operator is looking for. */
static bool is_worth_naming(const json_t *record, const char *key, const json_t *outside)
{
	return json_get_int(record, key) > json_get_int(outside, "mem_bytes") / 20;
}

static char *name_processes(const json_t *outside)
{
	const json_t *process;
	char *text = xstrdup("");
	size_t i;

	json_array_foreach(json_object_get(outside, "processes"), i, process)
		if (is_worth_naming(process, "anon_bytes", outside))
			REPLACE_PTR(text,
				    xasprintf("%s%s %s %s (%s, pid %s)", text,
					      *text ? "," : ", such as",
					      field_text(process, "comm"),
					      field_size(process, "anon_bytes").text,
					      field_text(process, "user"),
					      field_count(process, "pid").text));
	return text;
}

static char *describe_outside(const json_t *status)
{
	const json_t *outside = json_object_get(status, "outside");
	AUTO_FREE char *processes = name_processes(outside);
	const struct {
		const char *key, *place, *examples;
	} kinds[] = {
		{ "tmpfs_bytes", "tmpfs or shared memory", "" },
		{ "processes_bytes", "processes", processes },
		{ "hugetlb_bytes", "the pool of huge pages", "" },
		{ "kernel_bytes", "the kernel and its reserves", "" },
	};
	const char *separator = ":";
	char *text;

	if (!json_get_bool(outside, "limits_jobs"))
		return NULL;
	text = xasprintf("%s in use by no job", field_size(outside, "mem_bytes").text);
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		if (!is_worth_naming(outside, kinds[i].key, outside))
			continue;
		REPLACE_PTR(text,
			    xasprintf("%s%s %s in %s%s", text, separator,
				      field_size(outside, kinds[i].key).text, kinds[i].place,
				      kinds[i].examples));
		separator = ";";
	}
	return text;
}

static char *describe_leftovers(const json_t *status)
{
	const json_t *leftovers = json_object_get(status, "leftovers"), *job;
	uint64_t rest_bytes = 0;
	char *text = NULL;
	size_t i;

	json_array_foreach(leftovers, i, job) {
		if (i >= LEFTOVERS_NAMED)
			rest_bytes += json_get_int(job, "tmpfs_bytes");
		else
			REPLACE_PTR(text,
				    xasprintf("%s%s%s%s%s by job %s (%s) of %s", text ?: "",
					      i ? "; " : "",
					      json_get_bool(job, "estimated") ? "about " : "",
					      field_size(job, "tmpfs_bytes").text,
					      i ? "" : " in tmpfs or shared memory",
					      field_job(job, "id").text, field_text(job, "name"),
					      field_text(job, "user")));
	}
	if (rest_bytes)
		REPLACE_PTR(text,
			    xasprintf("%s; %s by %zu more, which --json lists", text,
				      format_size(rest_bytes).text,
				      json_array_size(leftovers) - LEFTOVERS_NAMED));
	return text;
}

/* A lone queue says nothing that the other lines do not. */
static char *describe_queues(const json_t *status)
{
	const json_t *queues = json_object_get(status, "queues"), *queue;
	char *text = NULL;
	size_t i;

	if (json_array_size(queues) < 2)
		return NULL;
	json_array_foreach(queues, i, queue) {
		AUTO_FREE char *held = describe_capacity(status, json_object_get(queue, "held"));
		AUTO_FREE char *guarantee =
			describe_capacity(status, json_object_get(queue, "guarantee"));
		AUTO_FREE char *before = text;

		text = xasprintf("%s%s%s holds %s of its %s, %s queued", before ?: "",
				 i ? "; " : "", field_text(queue, "name"), held, guarantee,
				 field_count(queue, "in_line").text);
	}
	return text;
}

static char *describe_losses(const json_t *status)
{
	const json_t *health = json_object_get(status, "health");

	if (!json_get_int(health, "failed_inserts") && !json_get_int(health, "lost_events"))
		return NULL;
	return xasprintf("%s failed inserts and %s lost events: some figures are too low",
			 field_count(health, "failed_inserts").text,
			 field_count(health, "lost_events").text);
}

const struct summary_line summary_lines[] = {
	{ "Agent", describe_agent },
	{ "Jobs", describe_jobs },
	{ "CPUs", describe_cpus },
	{ "Memory", describe_memory },
	{ "GPUs", describe_gpus },
	{ "Power", describe_power },
	{ "Free", describe_free },
	{ "Outside", describe_outside },
	{ "Left", describe_leftovers },
	{ "Queues", describe_queues },
	{ "Missed", describe_losses },
	{ "Guard", describe_guard },
	{},
};

static void print_status(const json_t *status)
{
	const json_t *health = json_object_get(status, "health"), *warning;
	AUTO_FREE char *recording = describe_recording(status);
	size_t i;

	for (const struct summary_line *line = summary_lines; line->label; line++) {
		AUTO_FREE char *text = line->describe(status);

		if (text)
			print_field(line->label, "%s", text);
	}
	print_logins(status);
	if (recording)
		print_field("Recording", "%s", recording);
	print_field("Tasks", "%s tracked, of %s", field_count(health, "tasks_tracked").text,
		    field_count(health, "tasks_capacity").text);
	json_array_foreach(json_object_get(status, "warnings"), i, warning)
		print_field("Warning", "%s", json_string_value(warning) ?: "-");
}

static int run_status(const struct arguments *arguments)
{
	return view_request(arguments, request_new("status"), print_status);
}

const struct command status_command = {
	.name = "status",
	.summary = "Show the agent and the node on one screen",
	.details = "Exits 0 once the agent is ready, and 1 if it is not running.",
	.example = "until ballast status; do sleep 1; done",
	.options = { OPTION_JSON },
	.run = run_status,
};

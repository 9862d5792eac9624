// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/power/power.h"

#include <math.h>

static struct short_text field_watts(const json_t *record, const char *key)
{
	return format_watts(json_get_real(record, key));
}

static struct short_text field_joules(const json_t *record, const char *key)
{
	return format_joules(json_get_real(record, key));
}

static char *describe_meter(const json_t *power)
{
	const char *source = field_text(power, "source");
	const char *name = json_get_text(power, "meter") ?: source;

	if (streq(source, "model"))
		return xstrdup("the layout and CPU load (modelled, not measured)");
	if (json_get_bool(power, "modelled"))
		return xasprintf("%s (modelled)", name);
	if (streq(source, "rapl"))
		return xstrdup("RAPL (CPUs and memory only)");
	return xasprintf("%s (%s)", name,
			 streq(field_text(power, "scope"), "node") ?
				 "whole node" :
				 "no fans, disks or power supply");
}

/* The meter in use has its own line, and the note explains the one that it stands in for. */
static void print_faults(const json_t *power)
{
	const char *note = json_get_text(power, "meter_note");
	const json_t *meter;
	size_t i;

	if (note)
		print_field("", "%s", note);
	json_array_foreach(json_object_get(power, "meters"), i, meter)
		if (json_get_text(meter, "fault") &&
		    !(note && skip_prefix(note, field_text(meter, "name"))))
			print_field("", "%s, %s: %s", field_text(meter, "name"),
				    field_text(meter, "fault"), field_text(meter, "reason"));
}

static char *describe_cap(const json_t *power)
{
	const char *shedding = json_get_text(power, "shedding");
	const char *state = json_get_bool(power, "reachable") ? "" : ", UNREACHABLE";

	if (isnan(json_get_real(power, "cap_watts")))
		return xstrdup("none");
	return xasprintf("%s%s%s%s", field_watts(power, "cap_watts").text,
			 json_get_text(power, "source") ? state : ", NOT ENFORCED",
			 shedding ? "; " : "", shedding ?: "");
}

char *describe_power(const json_t *status)
{
	const json_t *power = json_object_get(status, "power");
	AUTO_FREE char *cap = describe_cap(power);
	bool has_cap = !isnan(json_get_real(power, "cap_watts"));

	if (!json_get_text(power, "source") && !has_cap)
		return NULL;
	return xasprintf("%s (%s), %s%s",
			 json_get_text(power, "trouble") ? "unknown" :
							   field_watts(power, "watts").text,
			 json_get_bool(power, "modelled")	? "modelled" :
				 json_get_text(power, "source") ?:
								  "no meter",
			 has_cap ? "cap " : "no cap", has_cap ? cap : "");
}

static void print_draw(const json_t *power)
{
	if (json_get_text(power, "trouble")) {
		print_field("Power", "unknown: %s", field_text(power, "trouble"));
		return;
	}
	print_field("Power", "%s: jobs %s, system %s, idle %s", field_watts(power, "watts").text,
		    field_watts(power, "jobs_watts").text, field_watts(power, "system_watts").text,
		    field_watts(power, "idle_watts").text);
}

static void print_meter(const json_t *power)
{
	AUTO_FREE char *meter = describe_meter(power);
	const char *gpus = json_get_bool(power, "gpus_added") ? ", plus the GPUs' own sensors" : "";

	if (json_get_real(power, "other_watts") > 0)
		print_field("Meter", "%s%s, plus OtherWatts of %s", meter, gpus,
			    field_watts(power, "other_watts").text);
	else
		print_field("Meter", "%s%s", meter, gpus);
	print_faults(power);
	if (isnan(json_get_real(power, "energy_joules")))
		return;
	print_field("Range", "about %s with everything shed, %s at full load",
		    field_watts(power, "floor_watts").text, field_watts(power, "max_watts").text);
	print_field(
		"Energy", "%s since the agent started: jobs %s, system %s, idle %s",
		field_joules(power, "energy_joules").text, field_joules(power, "jobs_joules").text,
		field_joules(power, "system_joules").text, field_joules(power, "idle_joules").text);
	if (json_get_real(power, "modelled_joules") > 0 &&
	    !streq(field_text(power, "source"), "model"))
		print_field("", "%s of it is modelled",
			    field_joules(power, "modelled_joules").text);
	if (json_get_real(power, "unmetered_seconds") >= 1)
		print_field("", "the meter missed %s",
			    field_seconds(power, "unmetered_seconds").text);
}

static void print_jobs(const json_t *jobs)
{
	static const struct table_column columns[] = {
		{ "ID", .right = true },
		{ "NAME", .max_width = 24 },
		{ "PRIORITY", .right = true },
		{ "POWER", .right = true },
		{ "ENERGY", .right = true },
		{ "QUOTA", .right = true },
		{},
	};
	AUTO_TABLE struct table table = { .columns = columns };
	const json_t *job;
	size_t i;

	json_array_foreach(jobs, i, job) {
		table_add(&table, "%s", field_job(job, "id").text);
		table_add(&table, "%s", field_text(job, "name"));
		table_add(&table, "%" PRId64, json_get_int(job, "priority"));
		table_add(&table, "%s", field_watts(job, "watts").text);
		table_add(&table, "%s", field_joules(job, "energy_joules").text);
		table_add(&table, "%s",
			  json_get_bool(job, "frozen") ? "frozen" :
							 field_real(job, "quota_cpus").text);
	}
	putchar('\n');
	table_print(&table, stdout);
}

static char *describe_gpu_limit(const json_t *gpu)
{
	double limit_watts = json_get_real(gpu, "limit_watts");
	const char *stuck = json_get_bool(gpu, "settable") ? "" : ", which CANNOT BE SET";

	if (isnan(limit_watts))
		return xstrdup("no known limit");
	if (limit_watts < json_get_real(gpu, "original_limit_watts"))
		return xasprintf("limited to %s of %s%s", format_watts(limit_watts).text,
				 field_watts(gpu, "original_limit_watts").text, stuck);
	return xasprintf("at its own limit of %s%s", format_watts(limit_watts).text, stuck);
}

static void print_gpus(const json_t *power)
{
	const json_t *gpus = json_object_get(power, "gpus"), *gpu;
	size_t i;

	if (json_array_size(gpus) > 0 && !isnan(json_get_real(power, "gpu_watts")))
		print_field("GPUs", "%s in all", field_watts(power, "gpu_watts").text);
	json_array_foreach(gpus, i, gpu) {
		AUTO_FREE char *limit = describe_gpu_limit(gpu);

		print_field(i == 0 && isnan(json_get_real(power, "gpu_watts")) ? "GPUs" : "",
			    "GPU %s draws %s, %s", field_count(gpu, "index").text,
			    isnan(json_get_real(gpu, "watts")) ? "an unknown amount" :
								 field_watts(gpu, "watts").text,
			    limit);
	}
}

void print_power(const json_t *power)
{
	AUTO_FREE char *cap = describe_cap(power);
	const json_t *ceiling;
	size_t i;

	print_draw(power);
	print_field("Cap", "%s%s", cap,
		    streq(field_text(power, "cap_origin"), "cluster") ?
			    " (this node's share of the cluster's budget)" :
			    "");
	json_array_foreach(json_object_get(power, "ceilings"), i, ceiling)
		print_field(i == 0 ? "Ceilings" : "", "%s on CPU %s",
			    format_khz(json_get_u64(ceiling, "khz")).text,
			    field_text(ceiling, "cpus"));
	print_gpus(power);
	if (json_get_real(power, "backstop_watts") > 0)
		print_field("Backstop", "RAPL limits of %s",
			    field_watts(power, "backstop_watts").text);
	if (!json_get_text(power, "source"))
		return;
	print_meter(power);
	if (json_array_size(json_object_get(power, "jobs")) > 0)
		print_jobs(json_object_get(power, "jobs"));
}

static int run_power(const struct arguments *arguments)
{
	return view_request(arguments, request_new("power"), print_power);
}

const struct command power_command = {
	.name = "power",
	.summary = "Show the node's watts, its cap, and each job's share",
	.details = "See also ballast power cap, and ballast power calibrate.",
	.example = "ballast power --json",
	.options = { OPTION_JSON },
	.run = run_power,
};

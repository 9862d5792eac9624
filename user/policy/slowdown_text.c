// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The words for what held a job back. */

#include "base/units.h"
#include "policy/slowdown.h"

#define LEAST_PART 0.02 /* of a cause's time: a smaller part of it is not listed */

static PRINTF_LIKE(3) void append(char **text, const char *separator, const char *format, ...)
{
	AUTO_FREE char *more = NULL;
	va_list values;

	va_start(values, format);
	more = xvasprintf(format, values);
	va_end(values);
	REPLACE_PTR(*text, xasprintf("%s%s%s", *text ?: "", *text ? separator : "", more));
}

char *slowdown_name(const struct slowdown *slowdown)
{
	static const char *const names[SLOW_CAUSES] = {
		[SLOW_CPU_QUOTA] = "its own CPU limit",
		[SLOW_SHARED_QUOTA] = "a shared CPU limit",
		[SLOW_POWER_CAP] = "the power cap",
		[SLOW_SUSPENSION] = "suspension",
		[SLOW_MEMORY] = "memory reclaim or swap",
		[SLOW_IO] = "I/O",
		[SLOW_CROWDED_NODE] = "a crowded node",
	};

	return xasprintf("%s for %s (%.0f%% of its time)", names[slowdown->cause],
			 format_duration(slowdown->ns).text, 100 * slowdown->share);
}

static bool is_part_of(const struct job_course *course, const struct slowdown *slowdown,
		       enum delay delay)
{
	uint64_t ns = course->delays.ns[delay];

	return ns != NO_VALUE && (double)ns >= LEAST_PART * (double)slowdown->ns;
}

/* Where the top entry stands for turbo, it is only 1 MHz above the next. */
static char *describe_frequency(const struct job_course *course)
{
	struct short_text capped = format_khz(course->capped_khz);
	struct short_text uncapped = format_khz(course->uncapped_khz);

	if (course->capped_khz == NO_VALUE || course->uncapped_khz == NO_VALUE)
		return xstrdup("at a lowered frequency");
	if (subtract_or_zero(course->uncapped_khz, course->capped_khz) < 10000)
		return xasprintf("at %s, without turbo,", capped.text);
	return xasprintf("at %s instead of %s", capped.text, uncapped.text);
}

static char *list_parts(const struct job_course *course, const struct slowdown *slowdown,
			enum delay first, enum delay last)
{
	AUTO_FREE char *frequency = describe_frequency(course);
	const char *const words[DELAY_KINDS] = {
		[DELAY_POWER_FREQUENCY] = frequency,
		[DELAY_POWER_QUOTA] = "throttled",
		[DELAY_POWER_GPU] = "at a lowered GPU power limit",
		[DELAY_POWER_FREEZE] = "frozen",
		[DELAY_OWNER] = "by its owner",
		[DELAY_ADMINISTRATOR] = "by an administrator",
		[DELAY_PREEMPTION] = "by preemption",
		[DELAY_GUARD] = "by the memory guard",
	};
	char *text = NULL;

	for (enum delay delay = first; delay <= last; delay++)
		if (is_part_of(course, slowdown, delay))
			append(&text, ", ", "%s for %s", words[delay],
			       format_duration(course->delays.ns[delay]).text);
	return text;
}

static char *describe_quota(const struct job_course *course)
{
	if (course->kind == JOB_OF_LOGIN)
		return xstrdup("the user's sessions together wanted more than they may use");
	if (course->has_smaller_step)
		return xstrdup("it, or a step that asked for fewer CPUs, wanted more than it had");
	if (!(course->requested_cpus > 0))
		return xstrdup("it wanted more CPU time than it was given");
	return xasprintf("it wanted more than the %g CPU%s that it asked for",
			 course->requested_cpus, course->requested_cpus == 1 ? "" : "s");
}

static char *describe_memory(const struct job_course *course)
{
	char *text = filled_its_memory(course) ?
		xasprintf("it filled its limit of %s",
			  format_size(course->memory_limit_bytes).text) :
		xstrdup("the node, or a limit around the job, was short of memory");

	if (course->swap_peak_bytes >= MIB)
		append(&text, ", ", "and up to %s of it was in swap",
		       format_size(course->swap_peak_bytes).text);
	return text;
}

char *slowdown_details(const struct job_course *course, const struct slowdown *slowdown)
{
	switch (slowdown->cause) {
	case SLOW_CPU_QUOTA:
		return describe_quota(course);
	case SLOW_SHARED_QUOTA:
		return xstrdup("the quota of a cgroup around it, such as its user's, was used up");
	case SLOW_POWER_CAP:
		return list_parts(course, slowdown, DELAY_POWER_FREQUENCY, DELAY_POWER_FREEZE);
	case SLOW_SUSPENSION:
		return list_parts(course, slowdown, DELAY_OWNER, DELAY_GUARD);
	case SLOW_MEMORY:
		return describe_memory(course);
	case SLOW_IO:
		if (!course->io_bytes)
			return xstrdup("it waited for storage");
		return xasprintf("it waited for storage, and read and wrote %s",
				 format_size(course->io_bytes).text);
	default:
		return xstrdup("it was ready to run while other work had its CPUs");
	}
}

/* How each kind of job asks for something. */
static const struct remedies {
	const char *cpus, *memory, *priority, *own_cpus;
} remedies[] = {
	[JOB_OF_BALLAST] = { "ask for more with --cpus", "ask for more with --mem",
			     "ask for a higher --priority",
			     "ask for CPUs of its own with --cpus and --pin" },
	[JOB_OF_SLURM] = { "ask for more with --cpus-per-task", "ask for more with --mem",
			   "use a partition or QOS of higher priority",
			   "ask for the whole node with --exclusive" },
	[JOB_OF_OTHERS] = { "raise that limit", "raise that limit",
			    "ask the administrator for a higher priority",
			    "give it a higher CPU weight" },
};

/* For whoever had it suspended for longest. */
static char *advise_on_suspension(const struct job_course *course, const struct remedies *remedy)
{
	enum delay most = DELAY_OWNER;

	for (enum delay delay = DELAY_OWNER; delay <= DELAY_GUARD; delay++)
		if (delays_sum_ns(&course->delays, delay, delay) >
		    delays_sum_ns(&course->delays, most, most))
			most = delay;
	if (!delays_sum_ns(&course->delays, most, most))
		return xstrdup("its events in ballast show say who suspended it, and why");
	if (most == DELAY_OWNER)
		return xstrdup("resume it sooner, with ballast resume");
	if (most == DELAY_ADMINISTRATOR)
		return xstrdup("ask the administrator why");
	if (most == DELAY_GUARD)
		return xstrdup("it ran the node short of memory: have it use less, or run it on a "
			       "larger node");
	return xasprintf("%s, or run it when the node is less busy", remedy->priority);
}

char *slowdown_advice(const struct job_course *course, const struct slowdown *slowdown)
{
	const struct remedies *remedy = &remedies[course->kind];

	if (course->kind == JOB_OF_LOGIN)
		return NULL;
	switch (slowdown->cause) {
	case SLOW_CPU_QUOTA:
		return xasprintf("%s%s", remedy->cpus,
				 course->requested_cpus >= 1 ? ", or run fewer threads" : "");
	case SLOW_SHARED_QUOTA:
		return xstrdup("run less beside it, or ask the administrator to raise that limit");
	case SLOW_POWER_CAP:
		return xasprintf("the cap slows the lowest priorities first: %s, or run it when "
				 "the node has watts to spare",
				 remedy->priority);
	case SLOW_SUSPENSION:
		return advise_on_suspension(course, remedy);
	case SLOW_MEMORY:
		return xstrdup(filled_its_memory(course) ?
				       remedy->memory :
				       "run it when more memory is free, or on a larger node");
	case SLOW_IO:
		return xstrdup("use faster or local storage, or read and write less, in larger "
			       "blocks; more CPUs will not help");
	default:
		if (course->has_own_cpus)
			return xstrdup(
				"processes outside jobs used its CPUs: tell the administrator");
		return xasprintf("%s, or run it when the node is less busy", remedy->own_cpus);
	}
}

char *describe_suspicions(const struct job_course *course)
{
	unsigned suspected = suspected_causes(course);
	char *text = NULL;

	if (suspected & 1U << SLOW_CPU_QUOTA)
		return xasprintf("it was throttled for %s, but this record does not say whether by "
				 "its own CPU limit or by the power cap",
				 format_duration(course->unexplained_throttled_ns).text);
	if (suspected & 1U << SLOW_MEMORY)
		append(&text, " or ", "for swap (it had up to %s there)",
		       format_size(course->swap_peak_bytes).text);
	if (suspected & 1U << SLOW_IO)
		append(&text, " or ", "for I/O (it read and wrote %s)",
		       format_size(course->io_bytes).text);
	if (suspected & 1U << SLOW_CROWDED_NODE)
		append(&text, " or ", "for a CPU (they were all busy for %s)",
		       format_duration(course->delays.ns[DELAY_FULL_NODE]).text);
	if (text)
		REPLACE_PTR(
			text,
			xasprintf("it may have waited %s, but its waits were not measured: that "
				  "needs cgroup v2 and psi=1",
				  text));
	return text;
}

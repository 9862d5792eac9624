// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Describes a record to the rules that say why a job was slow. */

#include "base/clock.h"
#include "cli/history/report_parts.h"
#include "policy/delay_split.h"

#define AT_ITS_REQUEST 0.8

static uint64_t as_ns(double seconds)
{
	if (isnan(seconds))
		return NO_VALUE;
	return (uint64_t)CLAMP(seconds * NS_PER_SEC, 0, (double)DURATION_LIMIT_NS);
}

static uint64_t known_ns(double seconds)
{
	return isnan(seconds) ? 0 : as_ns(seconds);
}

static enum job_kind kind_of(const json_t *job)
{
	const char *source = json_get_text(job, "source") ?: "run";

	return is_login(job)	       ? JOB_OF_LOGIN :
		streq(source, "slurm") ? JOB_OF_SLURM :
		streq(source, "run")   ? JOB_OF_BALLAST :
					 JOB_OF_OTHERS;
}

/*
 * A record of an earlier release has only totals, so its life is one interval. Whom it waited for
 * on a CPU cannot be told, and neither can a lowered frequency.
 */
static void estimate_delays(const json_t *job, struct job_course *course)
{
	double seconds = (double)course->ran_ns / NS_PER_SEC;
	struct delay_sample sample = PLAIN_DELAY_SAMPLE;
	bool has_own_quota = course->kind == JOB_OF_LOGIN ||
		(course->kind == JOB_OF_BALLAST && course->requested_cpus > 0 &&
		 !course->has_own_cpus);
	uint64_t *ns = course->delays.ns;

	sample.load = mean_cpus(job);
	sample.throttled = number_at(job, "throttled_seconds") / seconds;
	sample.quota_is_caps = !has_own_quota;
	sample.memory_wait = number_at(job, "memory_wait_seconds") / seconds;
	sample.io_wait = number_at(job, "io_wait_seconds") / seconds;
	course->delays = delays_of_interval(&sample, course->ran_ns);
	if (isnan(sample.io_wait))
		ns[DELAY_MEMORY] = ns[DELAY_IO] = NO_VALUE;
	if (sample.load < AT_ITS_REQUEST * course->requested_cpus) {
		course->unexplained_throttled_ns = ns[DELAY_CPU_QUOTA];
		ns[DELAY_CPU_QUOTA] = NO_VALUE;
	}
}

static uint64_t suspended_ns(const json_t *job, const struct job_course *course)
{
	double end = number_at(job, "end_time");
	uint64_t life_ns = known_ns((isnan(end) ? (double)realtime_ns() / NS_PER_SEC : end) -
				    number_at(job, "start_time"));

	/* Nobody knows when a job that was lost to a reboot stopped. */
	if (field_is_set(job, "held_back") &&
	    !json_get_bool(json_object_get(job, "held_back"), "incomplete"))
		life_ns = MIN(
			life_ns,
			course->ran_ns +
				delays_sum_ns(&course->delays, DELAY_POWER_FREEZE, DELAY_GUARD));
	return json_get_int(job, "suspensions") > 0 ? subtract_or_zero(life_ns, course->ran_ns) : 0;
}

static bool has_smaller_step(const json_t *job)
{
	const json_t *steps = json_object_get(job, "steps");

	for (size_t i = 0; i < json_array_size(steps); i++) {
		double cpus = number_at(json_array_get(steps, i), "request.cpus");

		if (cpus > 0 && cpus < number_at(job, "request.cpus"))
			return true;
	}
	return false;
}

static struct job_course course_of(const json_t *job)
{
	const json_t *held_back = json_object_get(job, "held_back"),
		     *limits = json_object_get(job, "limits");
	struct job_course course = {
		.kind = kind_of(job),
		.ran_ns = known_ns(number_at(job, "elapsed_seconds")),
		.capped_khz = json_get_u64(held_back, "capped_khz"),
		.uncapped_khz = json_get_u64(held_back, "uncapped_khz"),
		.requested_cpus = fmax(number_at(job, "request.cpus"), 0),
		.has_smaller_step = has_smaller_step(job),
		.has_own_cpus = field_is_set(job, "own_cpus"),
		.cpu_ns = amount_or_zero(job, "cpu_ns"),
		.io_bytes =
			amount_or_zero(job, "read_bytes") + amount_or_zero(job, "written_bytes"),
		.swap_peak_bytes = amount_or_zero(job, "swap_peak_bytes"),
		.memory_peak_bytes = json_get_u64(job, "memory_peak_bytes"),
		.memory_limit_bytes = MIN(json_get_u64(limits, "memory_max"),
					  json_get_u64(limits, "memory_high")),
	};

	for (enum delay delay = 0; delay < DELAY_KINDS; delay++)
		course.delays.ns[delay] = as_ns(json_get_real(held_back, delay_keys[delay]));
	if (!json_is_object(held_back) && course.ran_ns)
		estimate_delays(job, &course);
	course.suspended_ns = suspended_ns(job, &course);
	return course;
}

static void put_slowdown(json_t *entry, const struct job_course *course,
			 const struct slowdown *slowdown)
{
	AUTO_FREE char *name = slowdown_name(slowdown),
		       *details = slowdown_details(course, slowdown);
	AUTO_FREE char *text = xasprintf("%s%s%s", name, details ? ": " : "", details ?: "");
	AUTO_FREE char *advice = slowdown_advice(course, slowdown);

	json_put_text(entry, "cause", slow_cause_names[slowdown->cause]);
	json_put_time(entry, "seconds", slowdown->ns);
	json_put_real(entry, "share", slowdown->share);
	json_put_text(entry, "text", text);
	json_put_text(entry, "advice", advice);
}

void report_add_slowdowns(struct report *report, json_t *job)
{
	json_t *list = json_array();
	AUTO_FREE char *unknown = NULL;

	report->course = course_of(job);
	report->slowdowns = judge_slowdowns(&report->course);
	for (size_t i = 0; i < report->slowdowns.count; i++)
		put_slowdown(json_add_object(list), &report->course, &report->slowdowns.list[i]);
	unknown = describe_suspicions(&report->course);
	json_object_set_new(job, "slowed_by", list);
	json_put_text(job, "slowed_by_unknown", unknown);
}

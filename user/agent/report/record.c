// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/delays.h"
#include "agent/loop/delays.h"
#include "agent/report/report.h"
#include "base/units.h"
#include "history/event_log.h"
#include "policy/slowdown.h"

json_t *record_of(struct agent *agent, const struct group *group)
{
	user_name_fetch(agent, group->job->uid);
	return group_record(agent, group);
}

json_t *job_details(struct agent *agent, struct job *job)
{
	json_t *record = record_of(agent, &job->group), *steps = json_array();

	for_each_step(step, job)
		json_array_append_new(steps, group_record(agent, &step->group));
	json_object_set_new(record, "steps", steps);
	json_object_set_new(record, "events", event_log_of_job(agent->events, job->id));
	return record;
}

static struct slowdowns slowdowns_of(const struct job *job)
{
	uint64_t ran_ns = group_elapsed_ns(&job->group, monotonic_ns());
	struct job_course course = { .ran_ns = ran_ns,
				     .delays = job_delays(job),
				     .capped_khz = job_capped_khz(job),
				     .uncapped_khz = job_uncapped_khz(job) };

	course.suspended_ns =
		MIN(delays_sum_ns(&course.delays, DELAY_POWER_FREEZE, DELAY_GUARD),
		    subtract_or_zero(realtime_ns(), job->group.start_time_ns + ran_ns));
	return judge_slowdowns(&course);
}

/* The main cause, and the cap in any case: no other figure of a summary shows a low frequency. */
char *slowdown_summary(struct agent *agent, const struct group *group)
{
	struct slowdowns found;
	char *text = NULL;

	delays_catch_up(agent, group->job);
	found = slowdowns_of(group->job);
	for (size_t i = 0; i < found.count; i++) {
		AUTO_FREE char *name = slowdown_name(&found.list[i]);

		if (i == 0)
			text = xasprintf("; %sslowed by %s",
					 group->step == WHOLE_JOB ? "" : "the job was ", name);
		else if (found.list[i].cause == SLOW_POWER_CAP)
			REPLACE_PTR(text, xasprintf("%s and by %s", text, name));
	}
	return text;
}

char *gpu_summary(const struct job *job)
{
	const struct job_gpus *gpus = &job->gpus;
	size_t count = job_gpu_total(job);
	AUTO_FREE char *use = NULL;

	if (!count)
		return NULL;
	use = gpus->measured_seconds > 0 ?
		xasprintf("%.0f%% busy", 100 * gpus->busy_seconds / gpus->measured_seconds) :
		xstrdup("use not measured");
	return xasprintf("; the job's %zu GPU%s: %s, peak memory %s, energy %s%s", count,
			 count == 1 ? "" : "s", use, format_size(gpus->memory_peak_bytes).text,
			 format_joules(gpus->energy_joules).text,
			 gpus->incomplete ? " (measured in part)" : "");
}

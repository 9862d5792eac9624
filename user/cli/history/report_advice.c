// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a job should ask for next time, in words. */

#include "cli/history/report_parts.h"
#include "cli/jobs/record.h"
#include "policy/advice.h"

/* For a kill that more memory for the job would not have prevented. */
static char *explain_shortage(const json_t *job, const struct memory_use *use)
{
	if (use->cause == OOM_STEP)
		return xstrdup("a step reached its own limit, so ask for more for that step");
	return oom_advise(&(struct shortage){
		.cause = use->cause,
		.limit_bytes = json_get_u64(job, "oom_limit_bytes"),
		.requested_bytes = amount_or_zero(json_object_get(job, "request"), "mem_bytes"),
	});
}

static char *explain_memory(const json_t *job, const struct memory_use *use,
			    struct memory_advice advice)
{
	if (advice.basis == ADVICE_FROM_USE)
		return xasprintf("its peak of %s%s%s, plus a fifth, %s",
				 format_size(use->anon_peak_bytes).text,
				 json_get_int(job, "swap_peak_bytes") ? " and its swap" : "",
				 json_get_int(job, "hugetlb_peak_bytes") ? " and its huge pages" :
									   "",
				 advice.is_most ? "cut to the most that it can have on this node" :
						  "rounded up");
	if (advice.basis == ADVICE_HELD_BACK && !use->ran_out)
		return xasprintf(
			"it waited for memory at its limit, so its need is unknown: try %s",
			advice.is_most ? "the most that it can have on this node" :
					 "twice as much");
	if (advice.basis == ADVICE_HELD_BACK && advice.bytes == NO_VALUE)
		return xstrdup("it ran out of memory with all that this node gives a job");
	if (advice.basis == ADVICE_HELD_BACK)
		return xasprintf("it ran out of memory, so its need is unknown: try %s",
				 advice.is_most ? "the most that it can have on this node" :
						  "twice as much");
	return use->ran_out && use->anon_peak_bytes != NO_VALUE ? explain_shortage(job, use) : NULL;
}

static void suggest_memory(const struct report *report, const json_t *job, json_t *suggested)
{
	const struct memory_use use = {
		.requested_bytes = json_get_u64(json_object_get(job, "request"), "mem_bytes"),
		.limit_bytes = json_get_u64(json_object_get(job, "limits"), "memory_max"),
		.anon_peak_bytes = json_get_u64(job, "anon_peak_bytes"),
		.swap_peak_bytes = json_get_u64(job, "swap_peak_bytes"),
		.hugetlb_peak_bytes = json_get_u64(job, "hugetlb_peak_bytes"),
		.ran_out = json_get_int(job, "oom_kills") > 0,
		.cause = oom_cause_named(json_get_text(job, "oom_cause")),
		.charged_peak_bytes = amount_or_zero(job, "memory_peak_bytes"),
		.most_bytes = amount_or_zero(job, "most_mem_bytes"),
		.stalled = slowdowns_include(&report->slowdowns, SLOW_MEMORY) &&
			filled_its_memory(&report->course),
	};
	struct memory_advice advice = advise_memory(&use);
	AUTO_FREE char *reason = explain_memory(job, &use, advice);

	json_put_u64(suggested, "mem_bytes", advice.bytes);
	json_put_text(suggested, "mem_reason", reason);
}

static double own_throttled_seconds(const json_t *job)
{
	return number_at(job,
			 field_is_set(job, "held_back") ? "held_back.cpu_quota_seconds" :
							  "throttled_seconds");
}

/* A low frequency leaves it as many CPUs as it wants. */
static bool was_starved(const struct report *report)
{
	const struct job_course *course = &report->course;

	return slowdowns_include(&report->slowdowns, SLOW_SHARED_QUOTA) ||
		slowdowns_include(&report->slowdowns, SLOW_CROWDED_NODE) ||
		(slowdowns_include(&report->slowdowns, SLOW_POWER_CAP) &&
		 delays_sum_ns(&course->delays, DELAY_POWER_QUOTA, DELAY_POWER_QUOTA) >
			 course->ran_ns / 10);
}

static void suggest_cpus(const struct report *report, const json_t *job, json_t *suggested)
{
	const json_t *series = json_object_get(job, "series"), *point;
	AUTO_FREE struct load_span *spans = xcalloc(json_array_size(series) + 1, sizeof(*spans));
	struct cpu_use use = { number_at(job, "request.cpus"),	number_at(job, "elapsed_seconds"),
			       own_throttled_seconds(job),	spans,
			       MAX(json_array_size(series), 1), was_starved(report) };
	AUTO_FREE char *reason = NULL;
	struct cpu_advice advice;
	double before = 0;
	size_t i;

	spans[0] = (struct load_span){ use.elapsed_seconds, mean_cpus(job) };
	json_array_foreach(series, i, point) {
		spans[i] = (struct load_span){ json_get_real(point, "seconds") - before,
					       json_get_real(point, "cpu_load") };
		before = json_get_real(point, "seconds");
	}
	advice = advise_cpus(&use);
	if (advice.basis == ADVICE_HELD_BACK)
		reason = xasprintf("it used all that it had, and was throttled for %s: try more",
				   format_seconds(use.throttled_seconds).text);
	else if (advice.basis == ADVICE_AS_BEFORE)
		reason =
			xstrdup("it was kept from using what it asked for, so its need is unknown");
	else if (advice.basis == ADVICE_FROM_USE)
		reason = xasprintf("nine tenths of its work ran on %.2f CPUs or fewer",
				   advice.busy_cpus);
	if (reason && is_slurms(job) && advice.cpus > 1)
		REPLACE_PTR(
			reason,
			xasprintf("%s; with several tasks on this node, divide the CPUs among them",
				  reason));
	json_put_real(suggested, "cpus", advice.cpus);
	json_put_text(suggested, "cpus_reason", reason);
}

static void suggest_gpus(const json_t *job, json_t *suggested)
{
	const json_t *used = json_object_get(job, "gpus_used");
	const char *source = field_text(job, "source");
	const struct gpu_use use = {
		.asked = is_slurms(job) ? job_gpu_count(job) :
					  amount_or_zero(json_object_get(job, "request"), "gpus"),
		.used = json_is_array(used) ? json_array_size(used) : NO_VALUE,
		.incomplete = json_get_bool(job, "gpu_incomplete"),
		.elapsed_seconds = number_at(job, "elapsed_seconds"),
	};
	uint64_t gpus = use.asked || streq(source, "run") ? advise_gpus(&use) : NO_VALUE;
	AUTO_FREE char *reason = NULL;

	if (gpus == NO_VALUE)
		reason = use.asked ? xstrdup("too little of their use was measured to tell") : NULL;
	else if (gpus == use.asked)
		reason = xstrdup("it used each GPU that it asked for");
	else
		reason = xasprintf("it asked for %s, %s than it used: %s did any work",
				   format_gpus(use.asked).text, gpus < use.asked ? "more" : "fewer",
				   gpus ? format_gpus(gpus).text : "none");
	json_put_u64(suggested, "gpus", gpus);
	json_put_text(suggested, "gpus_reason", reason);
}

static void add_reason(struct report *report, const char *label, const char *title,
		       const char *text)
{
	if (text)
		report->reasons[report->reason_count++] =
			(struct report_reason){ label, title, text };
}

/* Exactly, as --mem will read it. */
static char *size_option(uint64_t bytes, bool takes_fractions)
{
	if (bytes == NO_VALUE)
		return xstrdup("");
	if (bytes < GIB || bytes % (takes_fractions ? GIB / 4 : GIB))
		return xasprintf(" --mem %" PRIu64 "M", bytes / MIB);
	return xasprintf(" --mem %.10gG", (double)bytes / GIB);
}

void report_add_suggestion(struct report *report, json_t *job)
{
	static const char *const keys[] = { "mem_bytes",   "mem_reason", "cpus",
					    "cpus_reason", "gpus",	 "gpus_reason" };
	bool for_sbatch = is_slurms(job);
	json_t *suggested = json_object();
	AUTO_FREE char *options = NULL, *memory = NULL;

	json_object_set_new(job, "suggested", suggested);
	/* A container or a watched cgroup takes none of ballast run's options. */
	if (isnan(json_get_real(job, "start_time")) || field_is_set(job, "labels"))
		return;
	/* Nor does a login, whose fields have always been there. */
	if (is_login(job)) {
		for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
			json_put_text(suggested, keys[i], NULL);
		return;
	}
	suggest_memory(report, job, suggested);
	suggest_cpus(report, job, suggested);
	suggest_gpus(job, suggested);
	memory = size_option(json_get_u64(suggested, "mem_bytes"), !for_sbatch);
	options = isnan(json_get_real(suggested, "cpus")) ?
		xstrdup(memory) :
		xasprintf("%s --%s %g", memory, for_sbatch ? "cpus-per-task" : "cpus",
			  json_get_real(suggested, "cpus"));
	if (field_is_set(suggested, "gpus"))
		REPLACE_PTR(
			options,
			xasprintf("%s --gpus %s", options, field_count(suggested, "gpus").text));
	report->suggestion = *options ? xstrdup(options + 1) : NULL;
	add_reason(report, "  memory", "Memory", json_get_text(suggested, "mem_reason"));
	add_reason(report, "  CPUs", "CPUs", json_get_text(suggested, "cpus_reason"));
	add_reason(report, "  GPUs", "GPUs", json_get_text(suggested, "gpus_reason"));
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <math.h>

#include "cli/history/report.h"
#include "cli/jobs/io_text.h"
#include "cli/jobs/record.h"
#include "policy/advice.h"

static double number_at(const json_t *job, const char *path)
{
	const json_t *value = json_at(job, path);

	return json_is_number(value) ? json_number_value(value) : NAN;
}

static double mean_cpus(const json_t *job)
{
	double seconds = number_at(job, "elapsed_seconds");

	return seconds > 0 ? number_at(job, "cpu_ns") / NS_PER_SEC / seconds : NAN;
}

json_t *job_efficiency(const json_t *job)
{
	json_t *shares = json_object();

	json_put_real(shares, "cpu", mean_cpus(job) / number_at(job, "request.cpus"));
	json_put_real(shares, "memory",
		      number_at(job, "anon_peak_bytes") / number_at(job, "request.mem_bytes"));
	json_put_real(shares, "time",
		      number_at(job, "elapsed_seconds") / number_at(job, "request.time_seconds"));
	json_put_real(shares, "gpu", number_at(job, "gpu_utilization"));
	return shares;
}

bool job_hides_oom_kills(const json_t *job)
{
	return json_get_int(job, "oom_kills") > 0 && !streq(field_text(job, "state"), "oom");
}

static uint64_t amount_or_zero(const json_t *job, const char *key)
{
	return MAX(json_get_int(job, key), 0);
}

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
	if (advice.basis == ADVICE_HELD_BACK && advice.bytes == NO_VALUE)
		return xstrdup("it ran out of memory with all that this node gives a job");
	if (advice.basis == ADVICE_HELD_BACK)
		return xasprintf("it ran out of memory, so its need is unknown: try %s",
				 advice.is_most ? "the most that it can have on this node" :
						  "twice as much");
	return use->ran_out && use->anon_peak_bytes != NO_VALUE ? explain_shortage(job, use) : NULL;
}

static void suggest_memory(const json_t *job, json_t *suggested)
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
	};
	struct memory_advice advice = advise_memory(&use);
	AUTO_FREE char *reason = explain_memory(job, &use, advice);

	json_put_u64(suggested, "mem_bytes", advice.bytes);
	json_put_text(suggested, "mem_reason", reason);
}

static void suggest_cpus(const json_t *job, json_t *suggested)
{
	const json_t *series = json_object_get(job, "series"), *point;
	AUTO_FREE struct load_span *spans = xcalloc(json_array_size(series) + 1, sizeof(*spans));
	struct cpu_use use = { number_at(job, "request.cpus"), number_at(job, "elapsed_seconds"),
			       number_at(job, "throttled_seconds"), spans,
			       MAX(json_array_size(series), 1) };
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
	else if (advice.basis == ADVICE_FROM_USE)
		reason = xasprintf("nine tenths of its work ran on %.2f CPUs or fewer",
				   advice.busy_cpus);
	json_put_real(suggested, "cpus", advice.cpus);
	json_put_text(suggested, "cpus_reason", reason);
}

/* A login asks for nothing, and its `gpus` are only those that it opened. */
static void suggest_gpus(const json_t *job, json_t *suggested)
{
	const json_t *used = json_object_get(job, "gpus_used");
	const char *source = field_text(job, "source");
	const struct gpu_use use = {
		.asked = streq(source, "slurm") ?
			job_gpu_count(job) :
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
static char *size_option(uint64_t bytes)
{
	if (bytes == NO_VALUE)
		return xstrdup("");
	if (bytes < GIB || bytes % (GIB / 4))
		return xasprintf(" --mem %" PRIu64 "M", bytes / MIB);
	return xasprintf(" --mem %.10gG", (double)bytes / GIB);
}

static void add_suggestion(struct report *report, json_t *job)
{
	json_t *suggested = json_object();
	AUTO_FREE char *options = NULL, *memory = NULL;

	json_object_set_new(job, "suggested", suggested);
	/* A container or a watched cgroup takes none of ballast run's options. */
	if (isnan(json_get_real(job, "start_time")) || field_is_set(job, "labels"))
		return;
	suggest_memory(job, suggested);
	suggest_cpus(job, suggested);
	suggest_gpus(job, suggested);
	memory = size_option(json_get_u64(suggested, "mem_bytes"));
	options = isnan(json_get_real(suggested, "cpus")) ?
		xstrdup(memory) :
		xasprintf("%s --cpus %g", memory, json_get_real(suggested, "cpus"));
	if (field_is_set(suggested, "gpus"))
		REPLACE_PTR(
			options,
			xasprintf("%s --gpus %s", options, field_count(suggested, "gpus").text));
	report->suggestion = *options ? xstrdup(options + 1) : NULL;
	add_reason(report, "  memory", "Memory", json_get_text(suggested, "mem_reason"));
	add_reason(report, "  CPUs", "CPUs", json_get_text(suggested, "cpus_reason"));
	add_reason(report, "  GPUs", "GPUs", json_get_text(suggested, "gpus_reason"));
}

static PRINTF_LIKE(3) struct report_fact *add_fact(struct report *report, const char *label,
						   const char *format, ...)
{
	va_list values;

	va_start(values, format);
	ARRAY_APPEND(report->facts, report->fact_count,
		     (struct report_fact){ label, xvasprintf(format, values), NAN });
	va_end(values);
	return &report->facts[report->fact_count - 1];
}

static PRINTF_LIKE(2) void extend(struct report_fact *fact, const char *format, ...)
{
	AUTO_FREE char *before = fact->text, *more = NULL;
	va_list values;

	va_start(values, format);
	more = xvasprintf(format, values);
	va_end(values);
	fact->text = xasprintf("%s%s", before, more);
}

static void against_request(struct report_fact *fact, double share, const char *request)
{
	fact->share = share;
	if (!isnan(share))
		extend(fact, ": %.0f%% of the %s requested", 100 * share, request);
}

static struct short_text format_cpus(double cpus)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%g", round(cpus * 100) / 100);
	return result;
}

static struct short_text format_share(double share)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%.0f%%", 100 * share);
	return result;
}

static struct short_text format_bytes(double bytes)
{
	return format_size(bytes >= 0 ? (uint64_t)bytes : NO_VALUE);
}

static void add_labels(struct report *report, const json_t *job)
{
	struct report_fact *fact = NULL;
	const json_t *value;
	const char *key;

	json_object_foreach(json_object_get(job, "labels"), key, value) {
		fact = fact ?: add_fact(report, "Labels", "%s", "");
		extend(fact, "%s%s=%s", *fact->text ? ", " : "", key,
		       json_string_value(value) ?: "");
	}
}

static void add_outcome(struct report *report, const json_t *job)
{
	double waited = number_at(job, "start_time") - number_at(job, "submit_time");
	AUTO_FREE char *state = job_state_text(job), *slurm = job_slurm_text(job);
	struct report_fact *fact = add_fact(report, "State", "%s", state);

	if (json_get_text(job, "reason"))
		extend(fact, ": %s", field_text(job, "reason"));
	if (slurm)
		add_fact(report, "Slurm", "%s", slurm);
	if (job_hides_oom_kills(job))
		add_fact(report, "OOM kills",
			 "the kernel killed %s of its processes for lack of memory",
			 field_count(job, "oom_kills").text);
	if (isnan(waited)) {
		add_fact(report, "Submitted", "%s; it has not run",
			 field_date(job, "submit_time").text);
		return;
	}
	fact = add_fact(report, "Started", "%s", field_date(job, "start_time").text);
	if (waited >= 1)
		extend(fact, ", after a wait of %s", format_seconds(waited).text);
	if (json_get_int(job, "suspensions"))
		extend(fact, "; suspensions: %s", field_count(job, "suspensions").text);
}

static void add_io(struct report *report, const json_t *job)
{
	AUTO_FREE char *bytes = job_io_text(job), *waits = job_waits_text(job);

	add_fact(report, "I/O", "%s", bytes);
	add_fact(report, "Waited", "%s", waits);
}

static void add_use(struct report *report, const json_t *job)
{
	const json_t *request = json_object_get(job, "request");
	double joules = number_at(job, "energy_joules"), cpus = mean_cpus(job);
	struct report_fact *fact;

	fact = add_fact(report, "Time", "%s", field_seconds(job, "elapsed_seconds").text);
	against_request(fact, number_at(job, "efficiency.time"),
			field_seconds(request, "time_seconds").text);
	fact = add_fact(report, "CPU", "%s", format_duration(json_get_u64(job, "cpu_ns")).text);
	if (!isnan(cpus))
		extend(fact, ", or %.2f CPUs", cpus);
	against_request(fact, number_at(job, "efficiency.cpu"),
			format_cpus(json_get_real(request, "cpus")).text);
	fact = add_fact(report, "Memory", "peak %s", field_size(job, "anon_peak_bytes").text);
	against_request(fact, number_at(job, "efficiency.memory"),
			field_size(request, "mem_bytes").text);
	extend(fact, "; %s with file cache", field_size(job, "memory_peak_bytes").text);
	if (json_get_int(job, "swap_peak_bytes"))
		add_fact(report, "Swap", "peak %s", field_size(job, "swap_peak_bytes").text);
	if (json_get_int(job, "hugetlb_peak_bytes"))
		add_fact(report, "Huge pages", "peak %s%s",
			 json_is_true(json_object_get(job, "hugetlb_summed")) ? "at most " : "",
			 field_size(job, "hugetlb_peak_bytes").text);
	if (json_get_int(job, "tmpfs_left_bytes"))
		add_fact(report, "Left", "%s in tmpfs or shared memory, when it ended",
			 field_size(job, "tmpfs_left_bytes").text);
	add_io(report, job);
	fact = add_fact(report, "Energy", "%s",
			isnan(joules) ? "not measured" : format_joules(joules).text);
	if (joules >= 0 && number_at(job, "elapsed_seconds") > 0)
		extend(fact, ", or %s on average",
		       format_watts(joules / number_at(job, "elapsed_seconds")).text);
	if (json_get_bool(job, "energy_modelled"))
		extend(fact, " (modelled, not measured)");
}

static void add_gpu_use(struct report *report, const json_t *job)
{
	double joules = number_at(job, "gpu_energy_joules");
	double seconds = number_at(job, "elapsed_seconds");
	struct report_fact *fact;

	if (!job_gpu_count(job))
		return;
	fact = add_fact(report, "GPUs", "%zu", job_gpu_count(job));
	fact->share = number_at(job, "efficiency.gpu");
	if (field_is_set(job, "gpu_seconds"))
		extend(fact, ", for %s of GPU time", field_seconds(job, "gpu_seconds").text);
	if (isnan(fact->share))
		extend(fact, "; their use was not measured");
	else
		extend(fact, ": %.0f%% busy on average", 100 * fact->share);
	if (field_is_set(job, "gpu_memory_peak_bytes"))
		add_fact(report, "GPU memory", "peak %s",
			 field_size(job, "gpu_memory_peak_bytes").text);
	else
		add_fact(report, "GPU memory", "not measured");
	fact = add_fact(report, "GPU energy", "%s",
			isnan(joules) ? "not measured" : format_joules(joules).text);
	if (joules >= 0 && seconds > 0)
		extend(fact, ", or %s on average", format_watts(joules / seconds).text);
}

static void add_notes(struct report *report, const json_t *job)
{
	const json_t *daemons = json_object_get(job, "outside_daemons");
	const char *state = field_text(job, "state");

	if (json_get_bool(job, "incomplete"))
		add_fact(report, "Note", "some of its use was not measured: these figures are low");
	if (json_get_bool(job, "memory_summed"))
		add_fact(report, "Note", MEMORY_SUMMED_NOTE);
	for (size_t i = 0; i < json_array_size(daemons); i++)
		add_fact(report, "Note", OUTSIDE_DAEMON_NOTE,
			 json_string_value(json_array_get(daemons, i)) ?: "-");
	if (json_get_bool(job, "gpu_incomplete"))
		add_fact(report, "Note", GPU_INCOMPLETE_NOTE);
	if (json_get_bool(job, "gpu_damaged"))
		add_fact(report, "Warning", GPU_DAMAGE_NOTE);
	if (isnan(number_at(job, "end_time")))
		add_fact(report, "Note", "it is not over, and may yet need more");
	else if (!streq(state, "completed") && !streq(state, "oom"))
		add_fact(report, "Note", "it did not complete, and a whole run may need more");
	if (json_get_text(job, "series_missing"))
		add_fact(report, "No plots", "%s", field_text(job, "series_missing"));
}

/* So that the top of a scale, and half of it, are round numbers. */
static double round_top(double value, bool binary)
{
	static const double steps[] = { 1, 1.5, 2, 3, 4, 5, 6, 8 };
	double base = binary ? 2 : 10, unit = pow(base, floor(log(value) / log(base)));

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
		if (steps[i] * unit * 1.02 >= value)
			return steps[i] * unit;
	return base * unit;
}

/* Unless it is unknown throughout, or is `optional` and never above 0. */
static void add_plot(struct report *report, struct plot plot, double least_top, bool optional)
{
	double highest = NAN;
	const json_t *point;
	size_t i;

	json_array_foreach(report->series, i, point)
		for (size_t c = 0; c < CURVES_LIMIT && plot.curves[c].key; c++)
			highest = fmax(highest, json_get_real(point, plot.curves[c].key));
	if (isnan(highest) || (optional && highest == 0))
		return;
	plot.top = round_top(fmax(fmax(highest, plot.request), least_top),
			     plot.format == format_bytes);
	report->plots[report->plot_count++] = plot;
}

static void add_plots(struct report *report, const json_t *job)
{
	const struct plot cpu = { "CPU",
				  format_cpus,
				  { { "cpu_load", "CPUs in use" } },
				  .request = number_at(job, "request.cpus") };
	const struct plot memory = { "Memory",
				     format_bytes,
				     { { "anon_bytes", "heap and shared" },
				       { "memory_bytes", "file cache and kernel" } },
				     .request = number_at(job, "request.mem_bytes") };
	const struct plot swap = {
		"Swap", format_bytes, { { "swap_bytes", "swapped out" } }, .request = NAN
	};
	const struct plot power = {
		"Power", format_watts, { { "watts", "the job's share" } }, .request = NAN
	};
	const struct plot gpu = { "GPU use",
				  format_share,
				  { { "gpu_utilization", "the mean of its GPUs" } },
				  .request = NAN };
	const struct plot gpu_memory = { "GPU memory",
					 format_bytes,
					 { { "gpu_memory_bytes", "on all its GPUs" } },
					 .request = NAN };
	size_t count = json_array_size(report->series);

	report->seconds = json_get_real(json_array_get(report->series, count - 1), "seconds");
	if (!(report->seconds > 0))
		return;
	add_plot(report, cpu, 1, false);
	add_plot(report, memory, MIB, false);
	add_plot(report, swap, MIB, true);
	add_plot(report, power, 1, true);
	add_plot(report, gpu, 1, false);
	add_plot(report, gpu_memory, MIB, true);
}

void report_build(json_t *job, struct report *ret)
{
	*ret = (struct report){ .job = job, .series = json_object_get(job, "series") };
	json_object_set_new(job, "efficiency", job_efficiency(job));
	add_suggestion(ret, job);
	add_labels(ret, job);
	add_outcome(ret, job);
	if (isnan(json_get_real(job, "start_time")))
		return;
	add_use(ret, job);
	add_gpu_use(ret, job);
	add_notes(ret, job);
	add_plots(ret, job);
}

void report_clear(struct report *report)
{
	for (size_t i = 0; i < report->fact_count; i++)
		free(report->facts[i].text);
	free(report->facts);
	free(report->suggestion);
}

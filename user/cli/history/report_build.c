// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A report's facts, and the order of its parts. */

#include "cli/history/report_parts.h"
#include "cli/jobs/io_text.h"
#include "cli/jobs/record.h"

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
	if (json_get_bool(json_object_get(job, "held_back"), "incomplete"))
		add_fact(report, "Note",
			 "it began under an earlier ballast, so the power cap may have held it "
			 "back for longer than is known");
	if (json_get_bool(job, "gpu_incomplete"))
		add_fact(report, "Note", GPU_INCOMPLETE_NOTE);
	if (json_get_bool(job, "gpu_damaged"))
		add_fact(report, "Warning", GPU_DAMAGE_NOTE);
	if (isnan(number_at(job, "end_time")))
		add_fact(report, "Note", "it is not over%s",
			 is_login(job) ? "" : ", and may yet need more");
	else if (!streq(state, "completed") && !streq(state, "oom") && !is_login(job))
		add_fact(report, "Note", "it did not complete, and a whole run may need more");
	if (json_get_text(job, "series_missing"))
		add_fact(report, "No plots", "%s", field_text(job, "series_missing"));
}

void report_build(json_t *job, struct report *ret)
{
	*ret = (struct report){ .job = job, .series = json_object_get(job, "series") };
	json_object_set_new(job, "efficiency", job_efficiency(job));
	report_add_slowdowns(ret, job);
	report_add_suggestion(ret, job);
	add_labels(ret, job);
	add_outcome(ret, job);
	if (isnan(json_get_real(job, "start_time")))
		return;
	add_use(ret, job);
	add_gpu_use(ret, job);
	add_notes(ret, job);
	report_add_plots(ret, job);
}

void report_clear(struct report *report)
{
	for (size_t i = 0; i < report->fact_count; i++)
		free(report->facts[i].text);
	free(report->facts);
	free(report->suggestion);
}

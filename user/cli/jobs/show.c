// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/io_text.h"
#include "cli/jobs/record.h"
#include "cli/jobs/shell_words.h"
#include "command/view.h"

static void print_state(const json_t *job)
{
	AUTO_FREE char *code = xasprintf(", exit code %s", field_count(job, "exit_code").text);
	AUTO_FREE char *state = job_state_text(job);

	print_field("State", "%s%s", state, field_is_set(job, "exit_code") ? code : "");
	if (field_is_set(job, "reason"))
		print_field("Reason", "%s", field_text(job, "reason"));
	if (field_is_set(job, "waits_for") && field_is_set(job, "start_time") && !job_is_array(job))
		print_field("To resume", "it %s", field_text(job, "waits_for"));
	print_field("Submitted", "%s", field_date(job, "submit_time").text);
	if (field_is_set(job, "start_time"))
		print_field("Started", "%s", field_date(job, "start_time").text);
	if (field_is_set(job, "end_time"))
		print_field("Ended", "%s", field_date(job, "end_time").text);
	if (field_is_set(job, "cgroup"))
		print_field("Cgroup", "%s", field_text(job, "cgroup"));
}

static void print_array(const json_t *job)
{
	const json_t *array = json_object_get(job, "array");
	AUTO_FREE char *limit = xasprintf(", at most %s at once", field_count(array, "limit").text);

	print_field("Array", "%s%s", field_text(array, "indexes"),
		    field_is_set(array, "limit") ? limit : "");
	print_field("Tasks", "%s: %s waiting, %s running, %s completed, %s failed",
		    field_count(array, "tasks").text, field_count(array, "waiting").text,
		    field_count(array, "running").text, field_count(array, "completed").text,
		    field_count(array, "failed").text);
	if (field_is_set(array, "waiting_indexes"))
		print_field("  waiting", "%s", field_text(array, "waiting_indexes"));
	if (field_is_set(array, "failed_indexes"))
		print_field("  failed", "%s", field_text(array, "failed_indexes"));
}

static void print_submission(const json_t *job)
{
	static const char *const paths[][2] = {
		{ "Directory", "directory" },
		{ "Output", "output" },
		{ "Errors", "error_output" },
	};
	AUTO_FREE char *command = shell_words(json_object_get(job, "command"));

	if (*command)
		print_unbroken_field("Command", command);
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
		if (field_is_set(job, paths[i][1]))
			print_unbroken_field(paths[i][0], field_text(job, paths[i][1]));
	if (field_is_set(job, "dependency"))
		print_field("Dependency", "%s", field_text(job, "dependency"));
	if (field_is_set(job, "begin_time"))
		print_field("Not before", "%s", field_date(job, "begin_time").text);
	if (json_get_int(job, "requeues"))
		print_field("Requeued", "%s times, after a reboot",
			    field_count(job, "requeues").text);
	else if (json_get_bool(job, "requeue"))
		print_field("Requeue", "it runs again if a reboot ends it");
}

/* In the words of `ballast run`. */
static void print_request(const json_t *request)
{
	AUTO_FREE char *cpus = xasprintf("%g", json_get_real(request, "cpus"));
	const struct short_text memory = field_size(request, "mem_bytes");
	const struct short_text time = field_seconds(request, "time_seconds");
	const struct short_text tasks = field_count(request, "tasks_max");
	const struct short_text gpus = field_count(request, "gpus");
	const char *const options[][3] = {
		{ "mem_bytes", "--mem", memory.text },
		{ "cpus", "--cpus", cpus },
		{ "gpus", "--gpus", gpus.text },
		{ "cpu_freq", "--cpu-freq", field_text(request, "cpu_freq") },
		{ "time_seconds", "--time", time.text },
		{ "tasks_max", "--tasks-max", tasks.text },
	};
	AUTO_FREE char *line = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (field_is_set(request, options[i][0])) {
			AUTO_FREE char *before = line;

			line = xasprintf("%s %s %s", before ?: "", options[i][1], options[i][2]);
		}
	}
	if (json_get_bool(request, "pin"))
		REPLACE_PTR(line, xasprintf("%s --pin", line ?: ""));
	print_field("Request", "%s", line ? line + 1 : "none");
}

static void print_limits(const json_t *job)
{
	const json_t *limits = json_object_get(job, "limits");

	print_field("Limits", "memory.max %s, memory.high %s, swap.max %s%s",
		    field_size(limits, "memory_max").text, field_size(limits, "memory_high").text,
		    field_size(limits, "swap_max").text,
		    json_get_bool(job, "limits_pending") ? " (pending: the job still uses more)" :
							   "");
	if (field_is_set(job, "limits_reason"))
		print_field("Because", "%s", field_text(job, "limits_reason"));
	if (field_is_set(job, "own_cpus"))
		print_field("Own CPUs", "%s", field_text(job, "own_cpus"));
}

static void print_io(const json_t *job)
{
	AUTO_FREE char *bytes = job_io_text(job), *waits = job_waits_text(job);

	print_field("I/O", "%s", bytes);
	print_field("Waited", "%s", waits);
}

static void print_use(const json_t *job)
{
	print_field("CPU", "%s in %s of running; load %s",
		    format_duration(json_get_u64(job, "cpu_ns")).text,
		    field_seconds(job, "elapsed_seconds").text, field_real(job, "cpu_load").text);
	print_field("Processes", "%s started; threads alive: %s",
		    field_count(job, "processes").text, field_count(job, "tasks").text);
	print_field("Memory", "%s, peak %s", field_size(job, "memory_bytes").text,
		    field_size(job, "memory_peak_bytes").text);
	print_field("  anon", "%s, peak %s; shared %s", field_size(job, "anon_bytes").text,
		    field_size(job, "anon_peak_bytes").text, field_size(job, "shmem_bytes").text);
	print_field("  cache", "%s", field_size(job, "cache_bytes").text);
	print_field("Swap", "%s, peak %s", field_size(job, "swap_bytes").text,
		    field_size(job, "swap_peak_bytes").text);
	if (json_get_int(job, "hugetlb_peak_bytes") ||
	    field_is_set(json_object_get(job, "limits"), "hugetlb_max"))
		print_field("Huge pages", "%s, peak %s%s; limit %s",
			    field_size(job, "hugetlb_bytes").text,
			    json_is_true(json_object_get(job, "hugetlb_summed")) ? "at most " : "",
			    field_size(job, "hugetlb_peak_bytes").text,
			    field_size(json_object_get(job, "limits"), "hugetlb_max").text);
	print_io(job);
	if (field_is_set(job, "energy_joules"))
		print_field("Energy", "%s",
			    format_joules(json_get_real(job, "energy_joules")).text);
	if (json_get_int(job, "oom_kills"))
		print_field("OOM kills", "%s", field_count(job, "oom_kills").text);
	if (json_get_int(job, "suspensions"))
		print_field("Suspended", "%s times", field_count(job, "suspensions").text);
	if (json_get_real(job, "throttled_seconds") > 0)
		print_field("Throttled", "%s", field_seconds(job, "throttled_seconds").text);
	if (json_get_bool(job, "incomplete"))
		print_field("Note",
			    "some of the job's use was not measured: these figures are low");
}

static void print_checkpoint(const json_t *job)
{
	static const char *const phrases[][2] = {
		{ "locking", "its use of the GPUs is being stopped, to save their memory" },
		{ "saving", "its GPU memory is being copied to RAM" },
		{ "saved", "its GPU memory is in RAM, and other jobs may have its GPUs" },
		{ "restoring", "its GPU memory is being copied back" },
		{ "unlocking", "it is being allowed to use its GPUs again" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(phrases); i++)
		if (streq(field_text(job, "gpu_checkpoint"), phrases[i][0]))
			print_field("Checkpoint", "%s: %s", phrases[i][0], phrases[i][1]);
	if (json_get_bool(job, "gpu_damaged"))
		print_field("Warning", GPU_DAMAGE_NOTE);
}

static void print_gpu_use(const json_t *job)
{
	const json_t *gpus = json_object_get(job, "gpus"), *gpu;
	bool live = !job_is_over(job);
	AUTO_FREE char *load = xasprintf("%s now, ", field_percent(job, "gpu_load").text);
	AUTO_FREE char *memory = xasprintf("%s, ", field_size(job, "gpu_memory_bytes").text);
	AUTO_FREE char *watts =
		xasprintf("; %s now", format_watts(json_get_real(job, "gpu_watts")).text);
	size_t i;

	if (!json_array_size(gpus))
		return;
	json_array_foreach(gpus, i, gpu)
		print_unbroken_field(i ? "" : "GPUs", json_string_value(gpu) ?: "-");
	print_field("  use", "%s%s on average, over %s of GPU time", live ? load : "",
		    field_percent(job, "gpu_utilization").text,
		    field_seconds(job, "gpu_seconds").text);
	print_field("  memory", "%speak %s", live ? memory : "",
		    field_size(job, "gpu_memory_peak_bytes").text);
	print_field("  energy", "%s%s", field_energy(job, "gpu_energy_joules").text,
		    live ? watts : "");
	if (json_get_bool(job, "gpu_incomplete"))
		print_field("Note", GPU_INCOMPLETE_NOTE);
}

static void print_outside(const json_t *job)
{
	const json_t *each;
	size_t i;

	json_array_foreach(json_object_get(job, "followed_cgroups"), i, each)
		print_unbroken_field(i ? "" : "Also in", json_string_value(each) ?: "-");
	if (json_get_bool(job, "memory_summed"))
		print_field("Note", MEMORY_SUMMED_NOTE);
	json_array_foreach(json_object_get(job, "outside_daemons"), i, each)
		print_field("Note", OUTSIDE_DAEMON_NOTE, json_string_value(each) ?: "-");
}

static void print_steps(const json_t *job, const json_t *steps)
{
	static const struct table_column columns[] = {
		{ "STEP", .right = true },
		{ "NAME", .max_width = 24, .optional = true },
		{ .title = "STATE" },
		{ "EXIT", .right = true },
		{ "TIME", .right = true },
		{ "CPU-TIME", .right = true },
		{ "PEAK", .right = true },
		{ "LIMIT", .right = true },
		{},
	};
	AUTO_TABLE struct table table = { .columns = columns };
	const json_t *step;
	size_t i;

	json_array_foreach(steps, i, step) {
		/* A record of an earlier release has Slurm's id only as the name. */
		bool is_slurms = field_is_set(step, "slurm_job_id");

		if (is_slurms)
			table_add(&table, "%s.%s", job_label(job).text, field_text(step, "name"));
		else
			table_add_text(&table, field_count(step, "step").text);
		table_add_text(&table, is_slurms ? NULL : json_get_text(step, "name"));
		table_add_text(&table, job_state_cell(step).text);
		table_add_text(&table, field_count(step, "exit_code").text);
		table_add_text(&table, field_seconds(step, "elapsed_seconds").text);
		table_add_text(&table, format_duration(json_get_u64(step, "cpu_ns")).text);
		table_add_text(&table, field_size(step, "anon_peak_bytes").text);
		table_add_text(&table,
			       field_size(json_object_get(step, "limits"), "memory_max").text);
	}
	putchar('\n');
	table_print(&table, stdout);
}

static void print_labels(const json_t *job)
{
	const char *heading = "Labels", *key;
	const json_t *value;

	json_object_foreach(json_object_get(job, "labels"), key, value) {
		print_field(heading, "%s=%s", key, json_string_value(value) ?: "");
		heading = "";
	}
}

static void print_job(const json_t *job)
{
	const json_t *steps = json_object_get(job, "steps"), *event;
	AUTO_FREE char *slurm = job_slurm_text(job);
	size_t i;

	if (field_is_set(job, "array_task_id") || slurm)
		print_field("Job", "%s (id %s), %s", job_label(job).text,
			    field_count(job, "id").text, job_title(job));
	else
		print_field("Job", "%s, %s", job_label(job).text, field_text(job, "name"));
	print_field("User", "%s (uid %s), in queue %s with priority %s", field_text(job, "user"),
		    field_count(job, "uid").text, field_text(job, "queue"),
		    field_count(job, "priority").text);
	if (slurm)
		print_field("Slurm", "%s", slurm);
	print_labels(job);
	print_state(job);
	if (job_is_array(job))
		print_array(job);
	print_submission(job);
	print_request(json_object_get(job, "request"));
	if (!job_is_array(job))
		print_limits(job);
	if (!job_is_array(job) && field_is_set(job, "start_time"))
		print_use(job);
	print_outside(job);
	print_gpu_use(job);
	print_checkpoint(job);
	/* Step 0 alone would only repeat the job. */
	if (json_get_int(json_array_get(steps, json_array_size(steps) - 1), "step"))
		print_steps(job, steps);
	json_array_foreach(json_object_get(job, "events"), i, event) {
		if (i == 0)
			putchar('\n');
		print_event(event);
	}
}

static int run_show(const struct arguments *arguments)
{
	return view_request(arguments, job_request_new("show", arguments->operands[0]), print_job);
}

const struct command show_command = {
	.name = "show",
	.operands = "JOB",
	.min_operands = 1,
	.max_operands = 1,
	.summary = "Show one job, with the reasons for its limits and its state",
	.details = "JOB is an id, or a name, which means the newest job that has it. It may be an\n"
		   "array, or one task as in 12_5. Slurm's jobs go by slurm-4242 or slurm-4242_7.",
	.example = "ballast show make",
	.options = { OPTION_JSON },
	.run = run_show,
};

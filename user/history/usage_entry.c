// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/usage_entry.h"

#include <math.h>

const struct figure_kind figure_kinds[FIGURE_COUNT] = {
	[FIGURE_CPU] = { "cpu_ns", BY_CPU, true },
	[FIGURE_GPU] = { "gpu_seconds", BY_TIME, true },
	[FIGURE_ENERGY] = { "energy_joules", BY_ENERGY, false },
	[FIGURE_REQUESTED_CPU] = { "requested_cpu_ns", BY_TIME, false },
	[FIGURE_IDLE_CPU] = { "idle_cpu_ns", BY_IDLE_CPU, false },
	[FIGURE_REQUESTED_MEMORY] = { "requested_mem_byte_seconds", BY_TIME, false },
	[FIGURE_IDLE_MEMORY] = { "idle_mem_byte_seconds", BY_TIME, false },
	[FIGURE_IDLE_GPU] = { "idle_gpu_seconds", BY_IDLE_GPU, false },
	[FIGURE_GPU_ENERGY] = { "gpu_energy_joules", BY_TIME, false },
	[FIGURE_MODELLED_ENERGY] = { "modelled_joules", BY_ENERGY, true },
	[FIGURE_UNSPLIT_CPU] = { "unsplit_login_cpu_ns", BY_CPU, true },
};

static int64_t time_ms(double seconds)
{
	return seconds >= 0 && seconds < 1e12 ? llround(seconds * 1000) : 0;
}

int64_t record_time_ms(const json_t *record, const char *key)
{
	return time_ms(json_get_real(record, key));
}

static void put_figure(json_t *entry, enum usage_figure figure, double value)
{
	if (value >= 0 && value < 1e30)
		json_object_set_new(entry, figure_kinds[figure].name, json_real(value));
}

/* Unlike fmax(), it leaves what is unknown so. */
static double unused(double requested, double used)
{
	return requested < used ? 0 : requested - used;
}

static void put_figures(json_t *entry, const json_t *record, bool is_login)
{
	const json_t *request = json_object_get(record, "request");
	double seconds = json_get_real(record, "elapsed_seconds");
	double cpu_ns = json_get_real(record, "own_cpu_ns");
	double requested_ns = json_get_real(request, "cpus") * seconds * NS_PER_SEC;
	double mem_bytes = json_get_real(request, "mem_bytes");
	double gpu_seconds = json_get_real(record, "gpu_seconds");
	double joules = json_get_real(record, "energy_joules");

	/* The first release did not keep it, but only a login differs. */
	if (isnan(cpu_ns) && is_login)
		put_figure(entry, FIGURE_UNSPLIT_CPU, json_get_real(record, "cpu_ns"));
	else if (isnan(cpu_ns))
		cpu_ns = json_get_real(record, "cpu_ns");
	put_figure(entry, FIGURE_CPU, cpu_ns);
	put_figure(entry, FIGURE_REQUESTED_CPU, requested_ns);
	put_figure(entry, FIGURE_IDLE_CPU, unused(requested_ns, cpu_ns));
	put_figure(entry, FIGURE_REQUESTED_MEMORY, mem_bytes * seconds);
	put_figure(entry, FIGURE_IDLE_MEMORY,
		   unused(mem_bytes, json_get_real(record, "anon_peak_bytes")) * seconds);
	put_figure(entry, FIGURE_GPU, gpu_seconds);
	put_figure(entry, FIGURE_IDLE_GPU,
		   unused(1, json_get_real(record, "gpu_utilization")) * gpu_seconds);
	put_figure(entry, FIGURE_GPU_ENERGY, json_get_real(record, "gpu_energy_joules"));
	put_figure(entry, FIGURE_ENERGY, joules);
	put_figure(entry, FIGURE_MODELLED_ENERGY,
		   json_get_bool(record, "energy_modelled") ? joules : NAN);
}

static void put_known_text(json_t *entry, const char *key, const char *text)
{
	if (text)
		json_put_text(entry, key, text);
}

/* Each of Slurm's has a `name` of its own, and the same `queue`, so neither sums anything. */
static void put_keys(json_t *entry, const json_t *record, bool is_login)
{
	bool is_slurms = streq(json_get_text(record, "source") ?: "", "slurm");

	put_known_text(entry, "user", json_get_text(record, "user"));
	put_known_text(entry, "account", json_get_text(record, "slurm_account"));
	put_known_text(entry, "queue",
		       json_get_text(record, is_slurms ? "slurm_partition" : "queue"));
	put_known_text(entry, "name",
		       is_login ? "(login)" :
				  json_get_text(record, is_slurms ? "slurm_job_name" : "name"));
}

static void put_identity(json_t *entry, const json_t *record)
{
	json_put_int(entry, "slurm_id",
		     json_get_int(record, "slurm_het_job_id") ?:
								json_get_int(record, "slurm_job_id"));
	json_put_int(entry, "uid", (int64_t)json_get_u64(record, "uid"));
	json_put_text(entry, "cluster", json_get_text(record, "slurm_cluster") ?: "");
	json_put_int(entry, "submit_ms", record_time_ms(record, "submit_time"));
	json_put_int(entry, "id", json_get_int(record, "id"));
	if (json_get_int(record, "slurm_array_job_id")) {
		json_put_int(entry, "slurm_array_id", json_get_int(record, "slurm_array_job_id"));
		json_put_u64(entry, "slurm_array_index",
			     json_get_u64(record, "slurm_array_task_id"));
	}
}

json_t *usage_entry(const json_t *record, double now_seconds)
{
	bool is_login = streq(json_get_text(record, "source") ?: "", "user");
	bool incomplete =
		json_get_bool(record, "incomplete") || json_get_bool(record, "gpu_incomplete");
	int64_t start_ms = record_time_ms(record, "start_time");
	int64_t end_ms = record_time_ms(record, "end_time") ?: time_ms(now_seconds);
	json_t *entry;

	if (isnan(json_get_real(record, "start_time")))
		return NULL;
	entry = json_object();
	put_identity(entry, record);
	put_keys(entry, record, is_login);
	json_put_int(entry, "start_ms", start_ms);
	json_put_int(entry, "end_ms", MAX(start_ms, end_ms));
	json_put_int(entry, "flags",
		     (is_login ? USAGE_LOGIN : 0) | (incomplete ? USAGE_INCOMPLETE : 0));
	put_figures(entry, record, is_login);
	return entry;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/report/frame.h"

#include <math.h>

#include "agent/control/gpus.h"
#include "agent/control/power.h"
#include "agent/report/brief_record.h"
#include "agent/report/node_status.h"
#include "agent/report/report.h"
#include "agent/sample/stalls.h"

#define KHZ_STEP 10000

enum job_total {
	TOTAL_CPU = IO_FIGURES,
	TOTAL_THROTTLED,
	TOTAL_ENERGY,
	TOTAL_GPU_BUSY,
	TOTAL_GPU_MEASURED,
	JOB_TOTALS,
};

/* NAN is unknown. */
struct job_totals {
	uint64_t id; /* first, for compare_u64() */
	double of[JOB_TOTALS];
};

struct mean {
	double sum, count;
};

struct gpu_means {
	struct mean utilization, watts;
};

struct interval {
	uint64_t began_ns, began_time_ns; /* monotonic, and real */
	struct cpu_time *cpu_times;
	struct node_stalls stalls;
	struct job_totals *jobs; /* by id */
	size_t job_count;
	uint64_t *finished_ids; /* a ring of the latest FINISHED_JOBS_LIMIT */
	size_t finished_count;

	struct mean watts;
	double peak_watts;
	bool modelled;
	struct gpu_means *gpus; /* as the node's table */
	size_t gpu_count;
};

struct frame {
	double seconds;
	json_t *rest;
	struct job_totals *uses; /* within the interval */
	size_t use_count, next_use;
};

/* Each is a total's change, times `scale`, for each second. */
static const struct {
	const char *key;
	int total;
	double scale, step, most;
} job_rates[] = {
	{ "cpu_load", TOTAL_CPU, 1e-9, 0.001, INFINITY },
	{ "read_bytes_per_second", READ_BYTES, 1, 1, INFINITY },
	{ "written_bytes_per_second", WRITTEN_BYTES, 1, 1, INFINITY },
	{ "cpu_wait", CPU_WAIT_NS, 1e-9, 0.001, 1 },
	{ "memory_wait", MEMORY_WAIT_NS, 1e-9, 0.001, 1 },
	{ "io_wait", IO_WAIT_NS, 1e-9, 0.001, 1 },
	{ "throttled", TOTAL_THROTTLED, 1e-9, 0.001, INFINITY },
	{ "watts", TOTAL_ENERGY, 1, 0.1, INFINITY },
};

/* Digits that mean nothing would be most of a packed frame. */
static double rounded(double value, double step)
{
	return round(value / step) * step;
}

static double known(uint64_t value)
{
	return value == NO_VALUE ? NAN : (double)value;
}

static void mean_add(struct mean *mean, double value)
{
	if (!isnan(value))
		*mean = (struct mean){ mean->sum + value, mean->count + 1 };
}

static double mean_or(struct mean mean, double otherwise)
{
	return mean.count > 0 ? mean.sum / mean.count : otherwise;
}

static struct job_totals totals_of(const struct job *job)
{
	struct job_totals totals = { .id = job->id };

	for (enum io_figure figure = 0; figure < IO_FIGURES; figure++)
		totals.of[figure] = known(job->group.usage.io.of[figure]);
	totals.of[TOTAL_CPU] = known(job->group.usage.cpu_ns);
	totals.of[TOTAL_THROTTLED] = known(job->group.throttled_ns);
	totals.of[TOTAL_ENERGY] = job->energy_joules;
	totals.of[TOTAL_GPU_BUSY] = job->gpus.busy_seconds;
	totals.of[TOTAL_GPU_MEASURED] = job->gpus.measured_seconds;
	return totals;
}

struct interval *interval_begin(struct agent *agent)
{
	struct interval *interval = xcalloc(1, sizeof(*interval));

	*interval = (struct interval){
		.began_ns = monotonic_ns(),
		.began_time_ns = realtime_ns(),
		.cpu_times = xcalloc(agent->node->cpu_count, sizeof(struct cpu_time)),
		.stalls = sample_node_stalls(),
		.peak_watts = NAN,
	};
	host.probes->read_cpus(agent->probes, interval->cpu_times);
	for_each_job(job, agent)
		if (group_is_active(&job->group))
			ARRAY_APPEND(interval->jobs, interval->job_count, totals_of(job));
	return interval;
}

struct interval *interval_free(struct interval *interval)
{
	if (interval) {
		free(interval->cpu_times);
		free(interval->jobs);
		free(interval->finished_ids);
		free(interval->gpus);
	}
	free(interval);
	return NULL;
}

void interval_note_tick(struct interval *interval, struct agent *agent)
{
	const struct gpu_table *table = &agent->node->gpus;

	mean_add(&interval->watts, agent->power->watts);
	interval->peak_watts = fmax(interval->peak_watts, agent->power->watts);
	interval->modelled |= power_is_modelled(agent->power);
	while (interval->gpu_count < table->count)
		ARRAY_APPEND(interval->gpus, interval->gpu_count, (struct gpu_means){});
	for (size_t i = 0; i < table->count; i++) {
		mean_add(&interval->gpus[i].utilization, table->list[i].reading.utilization);
		mean_add(&interval->gpus[i].watts, table->list[i].reading.watts);
	}
}

void interval_note_finished_job(struct interval *interval, const struct job *job)
{
	if (interval->finished_count < FINISHED_JOBS_LIMIT)
		ARRAY_APPEND(interval->finished_ids, interval->finished_count, job->id);
	else
		interval->finished_ids[interval->finished_count++ % FINISHED_JOBS_LIMIT] = job->id;
}

uint64_t interval_age_ns(const struct interval *interval)
{
	return monotonic_ns() - interval->began_ns;
}

static void put_cpus(json_t *status, struct agent *agent, const struct interval *past,
		     const struct interval *next)
{
	AUTO_FREE uint64_t *khz = cpu_frequencies(snapshot(agent));
	double span_ns = (double)(next->began_ns - past->began_ns);
	json_t *cpus = json_array();
	struct mean load = {};

	for_each_cpu(cpu, &agent->node->online) {
		const struct cpu_time *from = past->cpu_times + cpu, *to = next->cpu_times + cpu;
		double nice, busy;
		json_t *entry;

		if (cpu >= agent->node->cpu_count)
			break;
		nice = fmin((double)subtract_or_zero(to->nice_ns, from->nice_ns) / span_ns, 1);
		busy = fmin(nice + (double)subtract_or_zero(to->busy_ns, from->busy_ns) / span_ns,
			    1);
		entry = json_add_object(cpus);
		json_put_u64(entry, "cpu", cpu);
		json_put_real(entry, "load", rounded(busy, 0.01));
		json_put_real(entry, "nice", rounded(nice, 0.01));
		json_put_u64(entry, "khz",
			     khz[cpu] == NO_VALUE ? NO_VALUE :
						    (uint64_t)rounded((double)khz[cpu], KHZ_STEP));
		mean_add(&load, busy);
	}
	json_put_real(status, "load", rounded(mean_or(load, NAN), 0.001));
	json_put_real(status, "load_average", sample_load_average());
	json_object_set_new(status, "cpus", cpus);
}

static json_t *describe_pressure(const struct interval *past, const struct interval *next)
{
	json_t *pressure = json_object();

	for (enum stall stall = 0; stall < STALLS; stall++)
		json_put_real(
			pressure, stall_names[stall],
			rounded((known(next->stalls.ns[stall]) - known(past->stalls.ns[stall])) /
					(double)(next->began_ns - past->began_ns),
				0.001));
	return pressure;
}

static json_t *describe_power(const struct power *power, const struct interval *past)
{
	AUTO_FREE char *shedding = power_describe_shedding(power);
	json_t *summary = json_object();

	json_put_real(summary, "watts", rounded(mean_or(past->watts, power->watts), 0.1));
	json_put_real(summary, "peak_watts", rounded(fmax(past->peak_watts, power->watts), 0.1));
	json_put_text(summary, "source",
		      meter_source_name(power_meter_used(&power->meters)->source));
	json_put_bool(summary, "modelled", past->modelled || power_is_modelled(power));
	json_put_real(summary, "cap_watts", power->cap_watts > 0 ? power->cap_watts : NAN);
	json_put_bool(summary, "reachable", power->verdict.reachable);
	json_put_text(summary, "shedding", shedding);
	return summary;
}

static json_t *describe_gpus(const struct node_snapshot *node, const struct interval *past)
{
	struct gpu_claims claims = gpu_claims(node);
	json_t *list = json_array();

	for_each_gpu(gpu, node) {
		size_t i = gpu - node->gpus.list;
		struct gpu_means means = i < past->gpu_count ? past->gpus[i] : (struct gpu_means){};
		const struct gpu_reading *reading = &gpu->reading;
		const struct job *job = gpu_holder(node, gpu);
		json_t *record = json_add_object(list);

		json_put_u64(record, "index", reading->index);
		json_put_text(record, "uuid", reading->uuid);
		json_put_text(record, "name", reading->name);
		json_put_text(record, "state", gpu_state_name(node, claims, gpu));
		json_put_real(record, "utilization",
			      rounded(mean_or(means.utilization, reading->utilization), 0.01));
		json_put_real(record, "watts", rounded(mean_or(means.watts, reading->watts), 0.1));
		json_put_real(record, "limit_watts", known(reading->limit_mw) / 1000);
		json_put_u64(record, "memory_bytes", reading->memory_bytes);
		json_put_u64(record, "memory_total_bytes", reading->memory_total_bytes);
		json_put_u64(record, "job", job ? job->id : NO_VALUE);
		json_put_job_reference(record, job);
		json_put_u64(record, "uid", job && !job->owner_unknown ? job->uid : NO_VALUE);
		json_put_text(record, "user",
			      job && !job->owner_unknown ? owner_name(node, job).text : NULL);
	}
	return list;
}

static json_t *describe_node(struct agent *agent, const struct interval *past,
			     const struct interval *next)
{
	json_t *status = json_object();

	sample_memory(agent);
	json_put_text(status, "node", agent->node->name);
	json_object_set_new(status, "jobs", job_counts(agent));
	json_object_set_new(status, "memory", memory_status(agent));
	put_cpus(status, agent, past, next);
	json_object_set_new(status, "pressure", describe_pressure(past, next));
	json_object_set_new(status, "power", describe_power(agent->power, past));
	json_object_set_new(status, "gpus", describe_gpus(snapshot(agent), past));
	json_object_set_new(status, "warnings", warning_list(agent));
	return status;
}

static void add_use(struct frame *frame, const struct interval *past, const struct job *job)
{
	struct job_totals use = totals_of(job);
	const struct job_totals *before = past->jobs ?
		bsearch(&use, past->jobs, past->job_count, sizeof(use), compare_u64) :
		NULL;

	for (int i = 0; before && i < JOB_TOTALS; i++)
		if (use.of[i] >= before->of[i])
			use.of[i] -= before->of[i];
		else if (use.of[i] < before->of[i])
			use.of[i] = NAN;
	ARRAY_APPEND(frame->uses, frame->use_count, use);
}

/* Returns how many that finished in the interval the agent no longer has. */
static size_t add_uses(struct frame *frame, struct agent *agent, const struct interval *past)
{
	size_t left = past->finished_count;

	for_each_job(job, agent)
		if (group_is_active(&job->group))
			add_use(frame, past, job);
	for (size_t i = 0; i < MIN(past->finished_count, FINISHED_JOBS_LIMIT); i++) {
		const struct job *job = job_find_id(agent->jobs, past->finished_ids[i]);

		left -= job != NULL;
		if (job && job->group.start_time_ns != NO_VALUE)
			add_use(frame, past, job);
	}
	return left;
}

/* Each frame starts where the last one ended, unless the clock has been stepped. */
static void put_times(json_t *rest, const struct interval *past, const struct interval *next)
{
	int64_t step_ns = (int64_t)(next->began_time_ns - past->began_time_ns) -
		(int64_t)(next->began_ns - past->began_ns);

	if (llabs(step_ns) < CLOCK_STEP_NS)
		step_ns = 0;
	json_put_time(rest, "start_time", MIN(past->began_time_ns + step_ns, next->began_time_ns));
	json_put_time(rest, "end_time", next->began_time_ns);
	json_put_real(rest, "clock_step_seconds", rounded((double)step_ns / NS_PER_SEC, 0.001));
}

struct frame *frame_take(struct agent *agent, struct interval **interval)
{
	struct interval *past = *interval, *next = *interval = interval_begin(agent);
	struct frame *frame = xcalloc(1, sizeof(*frame));

	frame->seconds = (double)(next->began_ns - past->began_ns) / NS_PER_SEC;
	frame->rest = json_object();
	put_times(frame->rest, past, next);
	json_put_time(
		frame->rest, "interval_seconds",
		MAX(agent->settings->recording.interval_ns, agent->settings->sample_interval_ns));
	json_object_set_new(frame->rest, "status", describe_node(agent, past, next));
	json_put_u64(frame->rest, "jobs_left_out", add_uses(frame, agent, past));
	interval_free(past);
	return frame;
}

struct frame *frame_free(struct frame *frame)
{
	if (frame) {
		json_decref(frame->rest);
		free(frame->uses);
	}
	free(frame);
	return NULL;
}

static void put_if_known(json_t *kept, const char *key, double value)
{
	if (!isnan(value))
		json_put_real(kept, key, value);
}

static json_t *add_rates(json_t *kept, const struct job_totals *use, double seconds)
{
	for (size_t i = 0; i < ARRAY_SIZE(job_rates); i++) {
		double rate = use->of[job_rates[i].total] * job_rates[i].scale / seconds;

		put_if_known(kept, job_rates[i].key,
			     rounded(rate > job_rates[i].most ? job_rates[i].most : rate,
				     job_rates[i].step));
	}
	if (use->of[TOTAL_GPU_MEASURED] > 0)
		put_if_known(kept, "gpu_load",
			     rounded(use->of[TOTAL_GPU_BUSY] / use->of[TOTAL_GPU_MEASURED], 0.01));
	return kept;
}

json_t *frame_next_job(struct frame *frame, struct agent *agent)
{
	while (frame->next_use < frame->use_count) {
		const struct job_totals *use = &frame->uses[frame->next_use++];
		const struct job *job = job_find_id(agent->jobs, use->id);

		if (job)
			return add_rates(brief_record(agent, job), use, frame->seconds);
		json_put_int(frame->rest, "jobs_left_out",
			     json_get_int(frame->rest, "jobs_left_out") + 1);
	}
	return NULL;
}

const json_t *frame_rest(const struct frame *frame)
{
	return frame->rest;
}

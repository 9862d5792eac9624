// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/control/gpus.h"
#include "agent/report/report.h"
#include "base/file.h"
#include "history/event_log.h"

#define STATE_COUNT (STATE_CANCELLED + 1)
#define SUBORDINATE_TALLIES_LIMIT 256 /* tallies stay for good, and one person has 65,536 uids */

/* Sources are kept apart, because one job can lie inside another's cgroup. */
struct tally {
	const struct job_source *source;
	uint64_t uid; /* NO_VALUE: everyone */
	uint64_t jobs[STATE_COUNT]; /* in a final state, ever; in the others, now */
	uint64_t cpu_ns, energy_mj;
	bool has_energy;
	uint64_t memory_bytes, anon_bytes, swap_bytes;
	uint64_t io[IO_FIGURES];
	bool has_io[IO_FIGURES];

	uint64_t gpu_ms, gpu_busy_ms, gpu_mj;
	bool has_gpu_use, has_gpu_energy;
	uint64_t gpu_memory_bytes; /* NO_VALUE while any job's is unknown */
};

struct totals {
	struct tally *tallies;
	size_t count, subordinate_count;
	uint64_t ticks, tick_ns;
};

/* NULL for a subordinate uid past the limit, whose jobs count only with everyone's. */
static struct tally *tally_of(struct agent *agent, const struct job_source *source, uint64_t uid)
{
	struct totals *totals = agent->totals;

	for (size_t i = 0; i < totals->count; i++)
		if (totals->tallies[i].source == source && totals->tallies[i].uid == uid)
			return &totals->tallies[i];
	if (uid != NO_VALUE && person_of(agent->user_names, uid) != uid) {
		if (totals->subordinate_count == SUBORDINATE_TALLIES_LIMIT)
			return NULL;
		totals->subordinate_count++;
	}
	ARRAY_APPEND(totals->tallies, totals->count,
		     (struct tally){ .source = source, .uid = uid });
	return &totals->tallies[totals->count - 1];
}

/* A counter that fell, by however little, would be taken for a restart. */
static uint64_t take_growth(uint64_t *counted, uint64_t total)
{
	uint64_t growth = subtract_or_zero(total, *counted);

	*counted += growth;
	return growth;
}

static uint64_t thousandths(double value)
{
	return value > 0 ? (uint64_t)llround(value * 1000) : 0;
}

static void count_gpu_memory(struct tally *tally, const struct job *job)
{
	if (!group_is_active(&job->group) || tally->gpu_memory_bytes == NO_VALUE)
		return;
	if (job->gpus.memory_bytes != NO_VALUE)
		tally->gpu_memory_bytes += job->gpus.memory_bytes;
	else if (job_gpu_total(job))
		tally->gpu_memory_bytes = NO_VALUE;
}

static void count_io(struct tally *tally, const struct io_usage *usage, const uint64_t *growth)
{
	for (int i = 0; i < IO_FIGURES; i++) {
		tally->io[i] += growth[i];
		tally->has_io[i] |= usage->of[i] != NO_VALUE;
	}
}

void totals_count_job(struct agent *agent, struct job *job)
{
	const struct usage *usage = &job->group.usage;
	uint64_t cpu_ns = take_growth(&job->counted_cpu_ns, known_bytes(usage->cpu_ns));
	uint64_t mj = take_growth(&job->counted_energy_mj, thousandths(job->energy_joules));
	const struct job_gpus *gpus = &job->gpus;
	uint64_t gpu_ms = take_growth(&job->counted_gpu_ms, thousandths(gpus->seconds));
	uint64_t busy_ms = take_growth(&job->counted_gpu_busy_ms, thousandths(gpus->busy_seconds));
	uint64_t gpu_mj = take_growth(&job->counted_gpu_mj, thousandths(gpus->energy_joules));
	const uint64_t uids[] = { NO_VALUE, job->uid };
	uint64_t io[IO_FIGURES];

	for (int i = 0; i < IO_FIGURES; i++)
		io[i] = take_growth(&job->counted_io[i], known_bytes(usage->io.of[i]));
	for (size_t i = 0; i < (job->uid == NO_VALUE ? 1 : 2); i++) {
		struct tally *tally = tally_of(agent, job->source, uids[i]);

		if (!tally)
			break;
		tally->jobs[job->group.state] += !job->awaits_final_state;
		tally->cpu_ns += cpu_ns;
		tally->energy_mj += mj;
		tally->has_energy |= !isnan(job->energy_joules);
		tally->memory_bytes += known_bytes(usage->memory_bytes);
		tally->anon_bytes += known_bytes(usage->anon_bytes);
		tally->swap_bytes += known_bytes(usage->swap_bytes);
		tally->gpu_ms += gpu_ms;
		tally->gpu_busy_ms += busy_ms;
		tally->gpu_mj += gpu_mj;
		tally->has_gpu_use |= gpus->measured_seconds > 0;
		tally->has_gpu_energy |= !isnan(gpus->energy_joules);
		count_gpu_memory(tally, job);
		count_io(tally, &usage->io, io);
	}
}

void totals_count_outcome(struct agent *agent, const struct job *job)
{
	const uint64_t uids[] = { NO_VALUE, job->uid };

	for (size_t i = 0; i < (job->uid == NO_VALUE ? 1 : 2); i++) {
		struct tally *tally = tally_of(agent, job->source, uids[i]);

		if (tally)
			tally->jobs[job->group.state]++;
	}
}

static void count_live_jobs(struct agent *agent)
{
	for (size_t i = 0; i < agent->totals->count; i++) {
		struct tally *tally = &agent->totals->tallies[i];

		memset(tally->jobs, 0, STATE_COMPLETED * sizeof(tally->jobs[0]));
		tally->memory_bytes = tally->anon_bytes = tally->swap_bytes = 0;
		tally->gpu_memory_bytes = 0;
	}
	sample_jobs(agent);
	for_each_job(job, agent)
		totals_count_job(agent, job);
}

static void put_gpus(json_t *record, const struct tally *tally)
{
	json_put_real(record, "gpu_seconds", (double)tally->gpu_ms / 1000);
	json_put_real(record, "gpu_busy_seconds",
		      tally->has_gpu_use ? (double)tally->gpu_busy_ms / 1000 : NAN);
	json_put_real(record, "gpu_energy_joules",
		      tally->has_gpu_energy ? (double)tally->gpu_mj / 1000 : NAN);
	json_put_u64(record, "gpu_memory_bytes", tally->gpu_memory_bytes);
}

static void put_io(json_t *record, const struct tally *tally)
{
	static const char *const keys[IO_FIGURES] = {
		[READ_BYTES] = "read_bytes",   [WRITTEN_BYTES] = "written_bytes",
		[CPU_WAIT_NS] = "cpu_wait_ns", [MEMORY_WAIT_NS] = "memory_wait_ns",
		[IO_WAIT_NS] = "io_wait_ns",
	};

	for (int i = 0; i < IO_FIGURES; i++)
		json_put_u64(record, keys[i], tally->has_io[i] ? tally->io[i] : NO_VALUE);
}

static json_t *tally_record(struct agent *agent, const struct tally *tally)
{
	json_t *jobs = json_object(), *finished = json_object();
	json_t *record = json_pack("{s:s, s:o, s:o}", "source", tally->source->name, "jobs", jobs,
				   "finished", finished);

	if (tally->uid != NO_VALUE) {
		json_put_text(record, "user", user_name(agent->user_names, tally->uid).text);
		json_put_u64(record, "uid", tally->uid);
	}
	for (enum job_state state = 0; state < STATE_COUNT; state++)
		json_put_u64(state < STATE_COMPLETED ? jobs : finished, job_state_names[state],
			     tally->jobs[state]);
	json_put_u64(record, "cpu_ns", tally->cpu_ns);
	json_put_real(record, "energy_joules",
		      tally->has_energy ? (double)tally->energy_mj / 1000 : NAN);
	json_put_u64(record, "memory_bytes", tally->memory_bytes);
	json_put_u64(record, "anon_bytes", tally->anon_bytes);
	json_put_u64(record, "swap_bytes", tally->swap_bytes);
	put_io(record, tally);
	if (agent->node->gpus.count)
		put_gpus(record, tally);
	return record;
}

static json_t *own_record(const struct agent *agent)
{
	json_t *record = json_object();
	uint64_t kib;

	json_put_u64(record, "cpu_ns", host.clock_ns(CLOCK_PROCESS_CPUTIME_ID));
	json_put_u64(record, "resident_bytes",
		     attribute_read_field("/proc/self", "status", "VmRSS", &kib) == 0 ? kib * KIB :
											NO_VALUE);
	json_put_u64(record, "ticks", agent->totals->ticks);
	json_put_u64(record, "tick_ns", agent->totals->tick_ns);
	json_put_u64(record, "sample_interval_ns", agent->settings->sample_interval_ns);
	return record;
}

json_t *totals_record(struct agent *agent, uint64_t only_uid)
{
	json_t *sources = json_array(), *users = json_array();

	count_live_jobs(agent);
	for (size_t i = 0; i < agent->totals->count; i++) {
		const struct tally *tally = &agent->totals->tallies[i];

		if (tally->uid == NO_VALUE)
			json_array_append_new(sources, tally_record(agent, tally));
		else if (only_uid == NO_VALUE || only_uid == tally->uid)
			json_array_append_new(users, tally_record(agent, tally));
	}
	return json_pack("{s:o, s:o, s:O, s:o}", "sources", sources, "users", users, "events",
			 event_log_counts(agent->events), "agent", own_record(agent));
}

void totals_tick_done(struct agent *agent, uint64_t began_ns)
{
	agent->totals->ticks++;
	agent->totals->tick_ns += monotonic_ns() - began_ns;
}

/* With those since its file was last saved, which the next reading will add to its record. */
static uint64_t gpu_ms_so_far(const struct agent *agent, const struct job *job)
{
	uint64_t rest_ns = job->gpus.accounted_ns && job_holds_gpus(agent->node, job) ?
		subtract_or_zero(monotonic_ns(), job->gpus.accounted_ns) :
		0;

	return thousandths(job->gpus.seconds) + job_gpu_total(job) * rest_ns / NS_PER_MS;
}

void totals_open(struct agent *agent)
{
	agent->totals = xcalloc(1, sizeof(*agent->totals));
	/* A counter that first appears above 0 has no increase for an alert to see. */
	for (size_t i = 0; agent->sources[i]; i++)
		tally_of(agent, agent->sources[i], NO_VALUE);
	for_each_job(job, agent) {
		job->counted_cpu_ns = known_bytes(job->group.usage.cpu_ns);
		job->counted_energy_mj = thousandths(job->energy_joules);
		job->counted_gpu_ms = gpu_ms_so_far(agent, job);
		job->counted_gpu_busy_ms = thousandths(job->gpus.busy_seconds);
		job->counted_gpu_mj = thousandths(job->gpus.energy_joules);
		for (int i = 0; i < IO_FIGURES; i++)
			job->counted_io[i] = known_bytes(job->group.usage.io.of[i]);
	}
}

void totals_close(struct totals *totals)
{
	if (totals)
		free(totals->tallies);
	free(totals);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The BPF programs. What they count is kept in each cgroup, and their pins outlive the agent. */

#include <sys/eventfd.h>

#include "agent/node/watches.h"

/* As in measure/groups.c: more CPU time than this before the watch is a past that was missed. */
#define LATE_AFTER_CPU_NS (100 * NS_PER_MS)

struct probes {
	int event_fd;
	bool has_loose;
};

struct task_reader {
	struct task_row *rows;
	size_t count, next;
};

struct watch_list sim_watches = TAILQ_HEAD_INITIALIZER(sim_watches);
static struct probes *opened;
static uint64_t started_ns;

struct watch *sim_find_watch(struct group_id id)
{
	for_each_watch(watch)
		if (watch->id.job == id.job && watch->id.step == id.step)
			return watch;
	return NULL;
}

/* Its memory is the node's, so a walk of the list can go on from it. */
static void drop(struct watch *watch)
{
	if (!watch)
		return;
	TAILQ_REMOVE(&sim_watches, watch, link);
	sim_regroup_all();
}

static int open_probes(const struct probes_options *options, struct probes **ret,
		       struct error *error)
{
	*ret = opened = xcalloc(1, sizeof(*opened));
	opened->event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	started_ns = started_ns ?: sim.now_ns;
	for_each_watch(watch)
		watch->adopted = true;
	return 0;
}

static void close_probes(struct probes *probes)
{
	close(probes->event_fd);
	free(probes);
	opened = NULL;
}

void sim_probes_clear(void)
{
	TAILQ_INIT(&sim_watches);
	started_ns = 0;
	sim_lineage_clear();
}

static int unpin(const char *directory, struct error *error)
{
	if (sim_sure_effect())
		sim_probes_clear();
	return 0;
}

static int watch_group(struct probes *probes, struct group_id id, const char *path, pid_t leader,
		       bool on_time, struct error *error)
{
	struct sim_cgroup *cgroup = path ? sim_cgroup_at(path) : sim_new(struct sim_cgroup);
	struct watch *watch = sim_find_watch(id);

	if (watch && (!path || !cgroup || cgroup == watch->cgroup)) {
		watch->adopted = false;
		return 0;
	}
	if (!cgroup)
		return error_errno(error, -ENOENT, "cannot watch %s", path);
	if (faults.maps_full)
		return error_set(error, -ENOSPC, "the node has its limit of jobs and steps");
	for_each_watch(holder)
		if (holder->cgroup == cgroup && !holder->adopted)
			return error_set(error, -EEXIST, "%s is already watched as job %" PRIu64,
					 path, holder->id.job);
	if (!sim_sure_effect())
		return 0;
	drop(watch);
	for_each_watch(holder)
		if (holder->cgroup == cgroup)
			drop(holder);
	watch = sim_new(struct watch);
	*watch = (struct watch){ .id = id,
				 .cgroup = cgroup,
				 .leader = sim_process_with_pid(leader),
				 .processes_before = cgroup->processes - cgroup->tasks,
				 .oom_kills_before = cgroup->oom_kills,
				 .read_before_bytes = cgroup->read_bytes,
				 .written_before_bytes = cgroup->written_bytes,
				 .late = !on_time && cgroup->cpu_ns > LATE_AFTER_CPU_NS };
	TAILQ_INSERT_TAIL(&sim_watches, watch, link);
	return 0;
}

static int move_watch(struct probes *probes, struct group_id id, const char *path,
		      struct error *error)
{
	struct sim_cgroup *cgroup = sim_cgroup_at(path);
	struct watch *watch = sim_find_watch(id);

	if (!cgroup || !watch)
		return error_errno(error, -ENOENT, "cannot watch %s", path);
	if (cgroup != watch->cgroup && sim_sure_effect()) {
		watch->outside_cpu_ns += watch->cgroup->cpu_ns;
		watch->cgroup = cgroup;
		sim_regroup_all();
	}
	return 0;
}

static int follow_cgroup(struct probes *probes, struct group_id id, struct group_id host_id,
			 const char *path, struct error *error)
{
	int r = watch_group(probes, id, path, 0, true, error);
	struct watch *watch = sim_find_watch(id);

	if (r == 0 && watch)
		watch->host = host_id;
	return r;
}

static void unwatch_group(struct probes *probes, struct group_id id)
{
	if (sim_find_watch(id) && sim_sure_effect())
		drop(sim_find_watch(id));
}

static void drop_unwatched(struct probes *probes)
{
	for_each_watch(watch)
		if (watch->adopted && sim_sure_effect())
			drop(watch);
}

size_t sim_pinned_groups(void)
{
	size_t count = 0;

	for_each_watch(watch)
		count++;
	return count;
}

static int sample(struct probes *probes, const uint64_t *jobs, size_t count)
{
	return 0;
}

static uint64_t if_charged(const struct sim_cgroup *cgroup, uint64_t bytes)
{
	bool has_memory = !cgroup->hierarchy || cgroup->hierarchy & 1U << MEMORY;

	return sim.machine.no_memory_controller || !has_memory ? NO_VALUE : bytes;
}

static struct io_usage io_of(const struct watch *watch)
{
	const struct sim_cgroup *cgroup = watch->cgroup;
	struct io_usage io = NO_IO_USAGE;

	io.of[READ_BYTES] = cgroup->read_bytes - watch->read_before_bytes;
	io.of[WRITTEN_BYTES] = cgroup->written_bytes - watch->written_before_bytes;
	if (sim.machine.v1)
		return io;
	io.of[CPU_WAIT_NS] = cgroup->cpu_wait_ns;
	io.of[MEMORY_WAIT_NS] = cgroup->memory_wait_ns;
	io.of[IO_WAIT_NS] = cgroup->io_wait_ns;
	return io;
}

static uint64_t outer_job(const struct sim_cgroup *inner)
{
	for (const struct sim_cgroup *above = inner->parent; above; above = above->parent)
		for_each_watch(watch)
			if (watch->cgroup == above)
				return watch->id.job;
	return 0;
}

static void measure(struct watch *watch, struct usage *ret)
{
	const struct sim_cgroup *cgroup = watch->cgroup;
	bool ended = watch->leader && watch->leader->exited;

	*ret = (struct usage){
		.outer_job = outer_job(cgroup),
		.cpu_ns = cgroup->cpu_ns,
		.processes = cgroup->processes - watch->processes_before,
		.tasks = cgroup->tasks,
		.memory_bytes = if_charged(cgroup, cgroup->resident_bytes),
		.memory_peak_bytes = if_charged(cgroup, cgroup->resident_peak_bytes),
		.anon_bytes = if_charged(cgroup, cgroup->resident_bytes),
		.anon_peak_bytes = if_charged(cgroup, cgroup->resident_peak_bytes),
		.shmem_bytes = if_charged(cgroup, cgroup->shared_bytes),
		.cache_bytes = if_charged(cgroup, 0),
		.swap_bytes = if_charged(cgroup, cgroup->swap_bytes),
		.swap_peak_bytes = if_charged(cgroup, cgroup->swap_peak_bytes),
		.io = io_of(watch),
		.oom_kills = cgroup->oom_kills - watch->oom_kills_before,
		.oom_pid = NO_VALUE,
		.memcg = cgroup->directory ? sim_memcg_id(cgroup) : (struct memcg_id){},
		.last_shmem_bytes = cgroup->written_shared_bytes,
		.leader_status = ended ? (uint64_t)watch->leader->status : NO_VALUE,
		.leader_exit_ns = ended ? watch->leader->exit_ns : NO_VALUE,
		.incomplete = watch->late,
	};
	sim_add_outside(watch, ret);
	if (ret->oom_kills) {
		ret->oom_site = sim_oom_site(cgroup);
		ret->oom_pid = cgroup->oom_victim->pid;
		snprintf(ret->oom_comm, sizeof(ret->oom_comm), "%s", cgroup->oom_victim->name);
	}
}

/* As in the kernel, a step's change shows only in its job's sums. */
static void find_changed(struct probes *probes, job_callback *changed, void *context)
{
	for_each_watch(watch) {
		struct usage usage = {};

		if (watch->id.step != WHOLE_JOB)
			continue;
		measure(watch, &usage);
		const uint64_t figures[] = { usage.cpu_ns, usage.outer_job, usage.tasks,
					     usage.processes, usage.oom_kills, usage.memory_bytes,
					     usage.swap_bytes, usage.io.of[CPU_WAIT_NS],
					     usage.io.of[MEMORY_WAIT_NS], usage.io.of[IO_WAIT_NS],
					     /* Here, bytes are read and written in no CPU time. */
					     usage.io.of[READ_BYTES], usage.io.of[WRITTEN_BYTES] };

		_Static_assert(sizeof(figures) == sizeof(watch->swept), "one place for each");
		if (memcmp(watch->swept, figures, sizeof(figures)) != 0)
			changed(watch->id.job, context);
		memcpy(watch->swept, figures, sizeof(figures));
	}
}

static int read_group(struct probes *probes, struct group_id id, struct usage *ret)
{
	struct watch *watch = sim_find_watch(id);

	if (!watch)
		return -ENOENT;
	sim.group_reads++;
	measure(watch, ret);
	return 0;
}

uint64_t group_readings(void)
{
	return sim.group_reads;
}

static unsigned cpu_count(const struct probes *probes)
{
	return sim.machine.cpus;
}

static int read_cpus(struct probes *probes, struct cpu_time *ret)
{
	for (unsigned i = 0; i < sim.machine.cpus; i++)
		ret[i] = sim_cpus[i].time;
	return 0;
}

static uint64_t get_started_ns(const struct probes *probes)
{
	return started_ns;
}

static int event_fd(const struct probes *probes)
{
	return probes->event_fd;
}

struct watch *sim_watch_by_cgroup(const struct sim_process *process)
{
	for (enum sim_controller controller = 0; controller < CONTROLLERS; controller++)
		for_each_ancestor(cgroup, process->cgroups[controller])
			for_each_watch(watch)
				if (watch->cgroup == cgroup)
					return watch;
	return NULL;
}

void sim_probes_notice(const struct sim_process *process, bool is_oom)
{
	const struct watch *around = is_oom ? sim_watch_by_cgroup(process) : NULL;

	for_each_watch(watch) {
		if (!opened || (is_oom ? watch != around : watch->leader != process))
			continue;
		watch->changed = true;
		eventfd_write(opened->event_fd, 1);
	}
}

void sim_tell_of_loose(void)
{
	if (!opened)
		return;
	opened->has_loose = true;
	eventfd_write(opened->event_fd, 1);
}

static void drain_events(struct probes *probes, void (*changed)(struct group_id id, void *context),
			 void *context)
{
	eventfd_read(probes->event_fd, &(eventfd_t){ 0 });
	if (probes->has_loose)
		changed((struct group_id){}, context);
	probes->has_loose = false;
	for_each_watch(watch) {
		if (!watch->changed)
			continue;
		watch->changed = false;
		changed(watch->id, context);
	}
}

static void read_health(struct probes *probes, struct probes_health *ret)
{
	*ret = (struct probes_health){ .tasks_tracked = sim_root_cgroup(MEMORY)->tasks,
				       .tasks_capacity = 65536,
				       .failed_inserts = faults.maps_full };
}

static uint64_t failed_inserts(const struct probes *probes)
{
	return faults.maps_full;
}

static struct task_row row_of(const struct sim_process *process)
{
	const struct watch *watch = sim_watch_of(process);
	uint64_t bytes = process->resident_bytes;
	struct task_row row = { .pid = process->pid,
				.tid = process->pid,
				.uid = process->uid,
				.threads = 1,
				.cpu_ns = process->cpu_ns,
				.load_ppm = (uint64_t)(process->cpus * 1e6),
				.memory = { bytes, bytes, process->swap_bytes, bytes },
				.exit_ns = process->exit_ns,
				.exit_status = process->status };

	if (watch)
		row.group = (struct group_key){ watch->id.job, (int32_t)watch->id.step };
	snprintf(row.comm, sizeof(row.comm), "%s", process->name);
	return row;
}

static int open_reader(struct probes *probes, enum task_listing listing, uint64_t job,
		       struct task_reader **ret)
{
	const struct watch *watch = sim_find_watch((struct group_id){ job, WHOLE_JOB });
	struct task_reader *reader = *ret = xcalloc(1, sizeof(*reader));
	const struct sim_process *process;

	TAILQ_FOREACH(process, listing == LIST_EXITED ? &sim_dead : &sim_living, link)
		if (!job ||
		    (watch && watch->cgroup->directory && sim_is_inside(process, watch->cgroup)) ||
		    process->claim.job == job)
			ARRAY_APPEND(reader->rows, reader->count, row_of(process));
	return 0;
}

static int next_row(struct task_reader *reader, const struct task_row **ret)
{
	if (reader->next == reader->count)
		return 0;
	*ret = &reader->rows[reader->next++];
	return 1;
}

static void close_reader(struct task_reader *reader)
{
	free(reader->rows);
	free(reader);
}

/* Only the real helper reads the descriptor. */
static int survey(struct probes *probes, bool everything, struct survey *ret)
{
	*ret = (struct survey){ .fd = eventfd(0, EFD_CLOEXEC) };
	return 0;
}

const struct host_probes sim_probes = {
	.open = open_probes,
	.close = close_probes,
	.unpin = unpin,
	.watch = watch_group,
	.unwatch = unwatch_group,
	.drop_unwatched = drop_unwatched,
	.move_watch = move_watch,
	.set_following = sim_set_following,
	.follow_cgroup = follow_cgroup,
	.list_loose = sim_list_loose,
	.watch_cron = sim_watch_cron,
	.take_cron = sim_take_cron,
	.name_client = sim_name_client,
	.sample = sample,
	.find_changed = find_changed,
	.read_group = read_group,
	.read_shared = sim_read_shared,
	.read_inherited = sim_read_inherited,
	.find_memcg = sim_find_memcg,
	.cpu_count = cpu_count,
	.read_cpus = read_cpus,
	.started_ns = get_started_ns,
	.event_fd = event_fd,
	.drain_events = drain_events,
	.read_health = read_health,
	.failed_inserts = failed_inserts,
	.task_reader_open = open_reader,
	.task_reader_next = next_row,
	.task_reader_close = close_reader,
	.survey = survey,
};

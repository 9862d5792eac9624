// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Loads and attaches the BPF programs. */

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "measure/internal.h"
#include "measure/kernel_support.h"
#include "measure/map_plan.h"

#define FIRST_PID_NAMESPACE_INODE 0xEFFFFFFCU

/* Each CPU takes this many entries of an LRU map at once. With none to take, it searches the rest.
 */
#define LRU_BATCH 128

/* A tally is needed from a task's run on a CPU until the next flush. */
#define TALLIES 4096
#define TALLIES_PER_CPU (LRU_BATCH + 32)

#define HUGE_MAPPERS_LIMIT 8192

static int check_kernel(struct error *error)
{
	struct stat namespace;
	int r = kernel_check_version(error) ?:
		kernel_check_btf(error)	    ?:
					      kernel_check_lockdown(error);

	if (r < 0)
		return r;
	if (stat("/proc/self/ns/pid", &namespace) == 0 &&
	    namespace.st_ino != FIRST_PID_NAMESPACE_INODE)
		return error_set(
			error, -EOPNOTSUPP,
			"the agent cannot see the node's tasks from inside a PID namespace; "
			"run it on the host, or give its container the host's");
	return 0;
}

/* Room for an event from a quarter of the groups, which is one for each job. A power of two of
 * pages. */
static uint32_t event_queue_bytes(uint32_t groups)
{
	uint32_t bytes = getpagesize();

	while (bytes < groups / 4 * (BPF_RINGBUF_HDR_SZ + sizeof(struct group_key)))
		bytes *= 2;
	return bytes;
}

/*
 * The others are small, or are filled many entries at a time with interrupts off, when the kernel
 * cannot refill its cache of entries. An LRU map is always allocated whole.
 */
static void allocate_on_demand(struct ballast_bpf *bpf)
{
	struct bpf_map *maps[] = { bpf->maps.tasks,	   bpf->maps.jobs,	 bpf->maps.cgroups,
				   bpf->maps.leaders,	   bpf->maps.job_memory, bpf->maps.job_io,
				   bpf->maps.huge_mappers, bpf->maps.outside,	 bpf->maps.loose,
				   bpf->maps.cron_users,   bpf->maps.ended_sums };

	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		bpf_map__set_map_flags(maps[i], BPF_F_NO_PREALLOC);
}

static void size_maps(const struct probes *probes, struct ballast_bpf *bpf,
		      const struct probes_options *asked)
{
	struct map_plan plan = map_plan_for(map_node_read(), asked->max_tasks, asked->max_groups);
	const struct probes_options *options =
		&(struct probes_options){ .max_tasks = plan.tasks, .max_groups = plan.groups };

	if (plan.on_demand)
		allocate_on_demand(bpf);
	bpf->rodata->cpu_count = probes->cpu_count;
	bpf->rodata->page_bytes = getpagesize();
	bpf_map__set_max_entries(bpf->maps.cpus, probes->cpu_count);
	bpf_map__set_max_entries(bpf->maps.tasks, options->max_tasks);
	bpf_map__set_max_entries(bpf->maps.jobs, options->max_groups);
	bpf_map__set_max_entries(bpf->maps.cgroups, options->max_groups);
	bpf_map__set_max_entries(bpf->maps.leaders, options->max_groups);
	bpf_map__set_max_entries(bpf->maps.exits, EXITS_KEPT + probes->cpu_count * LRU_BATCH);
	bpf_map__set_max_entries(bpf->maps.job_memory, options->max_groups);
	bpf_map__set_max_entries(bpf->maps.tallies, TALLIES + probes->cpu_count * TALLIES_PER_CPU);
	bpf_map__set_max_entries(bpf->maps.huge_mappers, HUGE_MAPPERS_LIMIT);
	size_following_maps(bpf);
	bpf_map__set_max_entries(bpf->maps.events, event_queue_bytes(options->max_groups));
	io_size_maps(bpf, options);
	size_spare_tasks(bpf);
}

static int load(struct probes *probes, const struct probes_options *options,
		struct ballast_bpf **ret, struct error *error)
{
	int r = libbpf_num_possible_cpus();

	if (r < 0)
		return error_errno(error, r, "cannot count the CPUs");
	if (r > MAPS_CPUS_LIMIT)
		return error_set(error, -EOPNOTSUPP, "this node has %d CPUs, and the limit is %d",
				 r, MAPS_CPUS_LIMIT);
	probes->cpu_count = r;
	probes->cpu_times = xcalloc(r, sizeof(probes->cpu_times[0]));

	*ret = ballast_bpf__open();
	if (!*ret)
		return error_errno(error, -errno, "cannot open the BPF object");
	size_maps(probes, *ret, options);
	if (options->pin_directory) {
		r = pins_adopt(*ret, options->pin_directory, error);
		if (r < 0)
			return r;
	}
	r = ballast_bpf__load(*ret);
	if (r == -EPERM)
		return error_set(error, r,
				 "not permitted to load BPF programs; run the agent as root");
	if (r < 0)
		return error_errno(error, r, "the kernel refused the BPF programs");
	return 0;
}

static int on_event(void *context, void *data, size_t size)
{
	struct probes *probes = context;
	const struct group_key *key = data;

	if (!group_number(*key))
		file_calls_attach(probes);
	else if (!key->job || group_find(probes, group_number(*key)))
		probes->changed((struct group_id){ key->job, key->step }, probes->changed_context);
	return 0;
}

static void *map_array(const struct bpf_map *map, int protection)
{
	size_t size = (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
	void *memory = mmap(NULL, size, protection, MAP_SHARED, bpf_map__fd(map), 0);

	return memory == MAP_FAILED ? NULL : memory;
}

static int share_memory(struct probes *probes, const struct ballast_bpf *skeleton)
{
	int r = loaded_bpf_open(skeleton, &probes->bpf);

	if (r < 0)
		return r;
	probes->node = map_array(skeleton->maps.node, PROT_READ | PROT_WRITE);
	if (!probes->node)
		return -errno;
	probes->node->layout_version = MAPS_LAYOUT_VERSION;
	probes->node->memory_maps_version = MEMORY_MAPS_VERSION;
	if (!probes->node->started_ns)
		probes->node->started_ns = monotonic_ns();
	probes->cpus = map_array(skeleton->maps.cpus, PROT_READ);
	if (!probes->cpus)
		return -errno;
	probes->events = ring_buffer__new(map_fd(probes->bpf, events), on_event, probes, NULL);
	return probes->events ? 0 : -errno;
}

/* Hooks go on before the walk, so that no task falls between the two. Offline CPUs catch up. */
static int start(struct probes *probes, struct ballast_bpf *skeleton, struct error *error)
{
	int r = share_memory(probes, skeleton);

	if (r < 0)
		return error_errno(error, r, "cannot map the BPF maps");
	groups_adopt(probes);
	io_adopt(probes);
	r = run_on_each_cpu(probes, program_fd(probes->bpf, locate_cpu));
	if (r < 0)
		return error_errno(error, r, "cannot run a BPF program on each CPU");
	r = ballast_bpf__attach(skeleton);
	if (r == 0)
		r = run_on_each_cpu(probes, program_fd(probes->bpf, start_cpu));
	if (r < 0)
		return error_errno(error, r, "cannot attach the BPF programs");
	/* For the walk. They stay the skeleton's until loaded_bpf_absorb(). */
	probes->bpf->links = skeleton->links;
	r = regroup_all_tasks(probes);
	if (r < 0)
		return error_errno(error, r, "cannot walk the node's tasks");
	file_calls_open(probes, skeleton);
	probes->statistics_readable = statistics_self_test(probes);
	if (!probes->statistics_readable)
		log_warning(
			"this kernel keeps memory statistics in a way that ballast does not know: "
			"jobs' heap, shared memory and cache are not measured; upgrade ballast");
	return 0;
}

static int set_up(struct probes *probes, struct probes_options options, struct error *error)
{
	struct ballast_bpf *skeleton = NULL;
	int r = check_kernel(error);

	if (r == 0 && options.pin_directory) {
		r = pins_prepare(options.pin_directory, options.mount_pins, error);
		if (r == 0)
			options.pin_directory = NULL;
	}
	if (r >= 0)
		r = load(probes, &options, &skeleton, error);
	if (r == 0)
		r = start(probes, skeleton, error);
	if (r == 0 && options.pin_directory)
		r = pins_publish(skeleton, options.pin_directory, error);
	loaded_bpf_absorb(probes->bpf, skeleton);
	return r;
}

int probes_open(const struct probes_options *options, struct probes **ret, struct error *error)
{
	struct probes *probes = xcalloc(1, sizeof(*probes));
	int r = set_up(probes, *options, error);

	if (r < 0) {
		probes_close(probes);
		return r;
	}
	*ret = probes;
	return 0;
}

void probes_close(struct probes *probes)
{
	if (!probes)
		return;
	ring_buffer__free(probes->events);
	if (probes->cpus)
		munmap((void *)probes->cpus, probes->cpu_count * sizeof(probes->cpus[0]));
	if (probes->node)
		munmap((void *)probes->node, sizeof(*probes->node));
	file_calls_close(probes->file_calls);
	loaded_bpf_close(probes->bpf);
	free(probes->cpu_times);
	for (size_t i = 0; i < probes->group_count; i++)
		past_forget(&probes->groups[i]);
	free(probes->groups);
	free(probes->swept_slots);
	free(probes->cgroup_is_held);
	free(probes);
}

int probes_event_fd(const struct probes *probes)
{
	return ring_buffer__epoll_fd(probes->events);
}

void probes_drain_events(struct probes *probes, void (*changed)(struct group_id id, void *context),
			 void *context)
{
	probes->changed = changed;
	probes->changed_context = context;
	ring_buffer__consume(probes->events);
}

uint64_t probes_started_ns(const struct probes *probes)
{
	return probes->node->started_ns;
}

static bool is_made_up_for(const struct loaded_bpf *bpf, int fd)
{
	return fd == program_fd(bpf, on_timer) || fd == program_fd(bpf, on_exec) ||
		fd == program_fd(bpf, on_exit);
}

/* The kernel skips a program that is already running on that CPU, and since 5.12 says so. */
static uint64_t skipped_runs(const struct probes *probes)
{
	const struct loaded_bpf *bpf = probes->bpf;
	uint64_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(bpf->program_fds); i++) {
		struct bpf_prog_info info = {};
		__u32 size = sizeof(info);

		if (bpf->is_hook[i] && !is_made_up_for(bpf, bpf->program_fds[i]) &&
		    bpf_obj_get_info_by_fd(bpf->program_fds[i], &info, &size) == 0)
			count += info.recursion_misses;
	}
	return count;
}

uint64_t probes_failed_inserts(const struct probes *probes)
{
	return probes->node->failed_inserts;
}

void probes_read_health(struct probes *probes, struct probes_health *ret)
{
	int64_t tasks = 0;

	for (unsigned cpu = 0; cpu < probes->cpu_count; cpu++)
		tasks += probes->cpus[cpu].tasks_added;
	*ret = (struct probes_health){
		.tasks_tracked = MAX(tasks, 0),
		.tasks_capacity = map_entries(probes->bpf, tasks),
		.failed_inserts = probes->node->failed_inserts,
		.lost_events = probes->node->lost_events + skipped_runs(probes),
	};
}

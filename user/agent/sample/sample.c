// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/sample/sample.h"

#include <math.h>

#include "agent/core/work.h"
#include "apply/systemd.h"
#include "base/log.h"
#include "protocol.h"

/* A job and its command's step, and on average two more steps. */
#define GROUPS_PER_JOB 4

int sample_node(struct agent *agent, struct error *error)
{
	struct node_snapshot *node = agent->node = xcalloc(1, sizeof(*node));
	int r = boot_id_read(&node->boot_id);

	if (r < 0)
		return error_errno(error, r, "cannot read the boot id; is /proc mounted?");
	node->user_names = agent->user_names;
	node->jobs = agent->jobs;
	node->start_time_ns = realtime_ns();
	node->boot_time_ns = boot_time_ns();
	node->observing = agent->options.observe;
	node->under_systemd = host.systemd->is_running();
	host.name(node->name, sizeof(node->name));
	sample_memory(agent);
	r = cgroup_detect_mode(&node->cgroup_mode, error);
	if (node->observing)
		return 0;
	if (r == 0 && cgroups_are_v1() && !cgroup_has_controller(CGROUP_ROOT, "memory"))
		return error_set(
			error, -EOPNOTSUPP,
			"on cgroup v1, enforcing needs the memory hierarchy at " CGROUP_ROOT
			"/memory; use --observe, or boot with systemd.unified_cgroup_hierarchy=1");
	return r;
}

void sample_memory(struct agent *agent)
{
	agent->node->memory = meminfo_read();
}

void sample_controllers(struct agent *agent)
{
	agent->node->has_cpu_controller = cgroup_has_controller(CGROUP_ROOT, "cpu");
	agent->node->has_cpuset_controller = cgroup_has_controller(CGROUP_ROOT, "cpuset");
	agent->node->has_pids_controller = cgroup_has_controller(CGROUP_ROOT, "pids");
}

static void sample_cpu_loads(struct agent *agent)
{
	struct node_snapshot *node = agent->node;
	AUTO_FREE struct cpu_time *times = xcalloc(node->cpu_count, sizeof(*times));
	uint64_t now = snapshot(agent)->now_ns;
	double interval_ns = (double)(now - node->tick_ns);

	if (host.probes->read_cpus(agent->probes, times) < 0)
		return;
	for (unsigned cpu = 0; node->cpu_times && cpu < node->cpu_count; cpu++) {
		const struct cpu_time *before = &node->cpu_times[cpu];
		double nice =
			(double)subtract_or_zero(times[cpu].nice_ns, before->nice_ns) / interval_ns;
		double busy =
			(double)subtract_or_zero(times[cpu].busy_ns, before->busy_ns) / interval_ns;

		node->cpu_loads[cpu] = (struct cpu_load){ fmin(busy + nice, 1), fmin(nice, 1) };
	}
	REPLACE_PTR(node->cpu_times, TAKE_PTR(times));
	node->tick_ns = node->jobs_sampled_ns = now;
}

void sample_tick(struct agent *agent)
{
	sample_cpu_loads(agent);
	sample_jobs(agent);
	agent->jobs->tick_ns = agent->node->tick_ns;
	for_each_busy_job(job, agent) {
		for_each_group(group, job)
			sample_rates(agent, group);
		user_name_fetch(agent, job->uid);
	}
	if (agent->node->leftovers_due_ns && agent->node->tick_ns >= agent->node->leftovers_due_ns)
		sample_leftovers(agent);
	if (host.probes->failed_inserts(agent->probes))
		agent_warn(agent, "maps",
			   "a BPF map has been full, so some tasks went uncounted; raise MaxTasks "
			   "and restart when no job runs");
}

static void on_group_changed(struct group_id id, void *context)
{
	struct agent *agent = context;
	struct job *job = job_find_id(agent->jobs, id.job);

	if (job)
		sample_job(agent, job);
	else if (id.job == 0)
		agent->notify->process_loose(agent);
}

static int on_probe_event(sd_event_source *source, int fd, uint32_t events, void *context)
{
	struct agent *agent = context;

	host.probes->drain_events(agent->probes, on_group_changed, agent);
	return 0;
}

static const char *pin_directory(const struct agent *agent)
{
	return agent->options.observe ? OBSERVER_PIN_DIRECTORY : PIN_DIRECTORY;
}

int sample_open(struct agent *agent, struct error *error)
{
	const struct probes_options options = {
		.pin_directory = pin_directory(agent),
		.mount_pins = !agent->options.observe,
		.max_tasks =
			agent->settings->max_tasks == NO_VALUE ? 0 : agent->settings->max_tasks,
		.max_groups = agent->settings->max_jobs * GROUPS_PER_JOB,
	};
	struct node_snapshot *node = agent->node;
	int r;

	/* Only an observer that was killed leaves pins, of jobs that we do not know. */
	if (agent->options.observe)
		host.probes->unpin(options.pin_directory, error);
	r = host.probes->open(&options, &agent->probes, error);
	if (r < 0)
		return r;
	node->cpu_count = host.probes->cpu_count(agent->probes);
	node->cpu_loads = xcalloc(node->cpu_count, sizeof(*node->cpu_loads));
	for (unsigned cpu = 0; cpu < node->cpu_count; cpu++)
		node->cpu_loads[cpu] = (struct cpu_load){ NAN, NAN };
	sample_cpu_loads(agent);
	sample_policies(agent, true);
	leftovers_load(node);
	r = sd_event_add_io(agent->loop, NULL, host.probes->event_fd(agent->probes), EPOLLIN,
			    on_probe_event, agent);
	return r < 0 ? error_errno(error, r, "cannot wait for BPF events") : 0;
}

void sample_close(struct agent *agent, bool keep_pins)
{
	AUTO_FREE struct node_snapshot *node = TAKE_PTR(agent->node);
	struct error error;

	if (!agent->probes)
		return;
	host.probes->close(agent->probes);
	if (!keep_pins && host.probes->unpin(pin_directory(agent), &error) < 0)
		log_error("%s", error.text);
	for (size_t i = 0; i < node->policy_count; i++)
		cpufreq_free(&node->policies[i].kernel);
	domains_free(&node->frequency_domains);
	sample_leftovers_close(node);
	domains_free(&node->cores);
	domains_free(&node->numa_nodes);
	free(node->policies);
	free(node->cpu_times);
	free(node->cpu_loads);
}

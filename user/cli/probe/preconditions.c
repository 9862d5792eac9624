// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The probe slows every CPU and draws full power, so it runs only where that harms nobody. */
#include <ctype.h>
#include <math.h>

#include "apply/cgroup.h"
#include "base/clock.h"
#include "base/json_file.h"
#include "cli/probe/parts.h"
#include "command/view.h"
#include "protocol.h"

#define LOOK_US 500000
#define LOOKS 4 /* the rest of a pipeline may still be starting */
#define CAP_FORMAT_VERSION 1

#define decline(probe, remedy, ...) \
	(doctor_fail((probe)->doctor, remedy, "not run: " __VA_ARGS__), false)

static bool is_root(struct probe *probe)
{
	return geteuid() == 0 || decline(probe, "run it with sudo", "only root may probe");
}

static bool agent_is_known(struct probe *probe)
{
	if (!probe->doctor->status && !probe->doctor->agent_is_absent)
		return decline(probe, "restart it", "the agent does not answer");
	return probe->doctor->settings || !probe->own_agent ||
		decline(probe, "correct them", "the settings cannot be read, and may set a cap");
}

/* What an agent would keep if it started now: see power_reload(). */
static double cap_without_agent(const struct settings *settings)
{
	AUTO_JSON json_t *stored =
		json_read_versioned(STATE_DIRECTORY "/" POWER_CAP_FILE, CAP_FORMAT_VERSION);
	double commanded = json_get_real(stored, "cap_watts");
	bool overrides = fabs(json_get_real(stored, "overridden_watts") -
			      settings->power.cap_watts) <= 0.001;

	return overrides && commanded >= 0 ? commanded : settings->power.cap_watts;
}

static bool has_no_cap(struct probe *probe)
{
	const struct doctor *doctor = probe->doctor;
	double watts = probe->own_agent ?
		cap_without_agent(doctor->settings) :
		json_get_real(json_object_get(doctor->status, "power"), "cap_watts");

	if (doctor->settings && doctor->settings->cluster.safe_watts > 0)
		return decline(probe, "take SafeShare out of the settings first",
			       "it draws full power, which a cluster's member may not");
	if (watts > 0)
		return decline(
			probe,
			"if the node may draw that, lift the cap first: ballast power cap off",
			"it draws full power, and the node is capped at %s",
			format_watts(watts).text);
	return true;
}

int count_jobs(struct client *client, const char *source, size_t *ret, struct error *error)
{
	AUTO_JSON json_t *request = request_new("jobs"), *jobs = NULL;
	const json_t *job;
	size_t i;
	int r;

	if (source)
		json_put_text(request, "source", source);
	r = client_call(client, request, &jobs, error);
	*ret = 0;
	json_array_foreach(jobs, i, job)
		*ret += !streq(field_text(job, "source"), "user") && !field_is_set(job, "labels");
	return r;
}

static bool has_no_jobs(struct probe *probe)
{
	AUTO_FREE char *left = xasprintf("%s/ballast", cgroup_top());
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	struct error error;
	size_t count = 0;

	if (probe->doctor->status && count_jobs(&client, NULL, &count, &error) < 0)
		return decline(probe, NULL, "%s", error.text);
	if (count)
		return decline(probe, "drain the node first",
			       "the node has %zu job%s, which it would disturb", count,
			       count == 1 ? "" : "s");
	return !probe->own_agent || !cgroup_is_populated(left) ||
		decline(probe, "drain the node first", "an earlier agent's jobs are still running");
}

/* By CPU, in the kernel's ticks. /proc/stat needs no agent. */
static double *read_busy_ticks(void)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/stat", "re");
	double *ticks = xcalloc(CPUS_LIMIT, sizeof(*ticks));
	AUTO_FREE char *line = NULL;
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0 && skip_prefix(line, "cpu")) {
		char *next = line + strlen("cpu");
		unsigned long cpu =
			isdigit((unsigned char)*next) ? strtoul(next, &next, 10) : CPUS_LIMIT;

		/* user, nice and system */
		for (int field = 0; cpu < CPUS_LIMIT && field < 3; field++)
			ticks[cpu] += (double)strtoull(next, &next, 10);
	}
	return ticks;
}

static struct node_load look_at_load(const struct cpumask *cpus)
{
	struct node_load load = { .cpus = cpumask_count(cpus) };
	uint64_t start_ns = monotonic_ns();
	AUTO_FREE double *before = read_busy_ticks(), *after = NULL;
	double ticks;

	usleep(LOOK_US);
	after = read_busy_ticks();
	ticks = (double)(monotonic_ns() - start_ns) / NS_PER_SEC * (double)sysconf(_SC_CLK_TCK);
	for_each_cpu(cpu, cpus) {
		double busy = (after[cpu] - before[cpu]) / ticks;

		load.busy_cpus += busy;
		load.busiest_cpu = fmax(load.busiest_cpu, busy);
	}
	return load;
}

static bool is_idle(struct probe *probe)
{
	struct node_load load;

	for (int look = 0; look < LOOKS; look++) {
		load = look_at_load(&probe->cpus);
		json_put_real(probe->measurements, "busy_cpus", load.busy_cpus);
		if (node_is_idle(load))
			return true;
	}
	return decline(probe, "try again when it is idle; top shows what runs",
		       "%.1f of the node's %u CPUs are busy with work that it would slow",
		       load.busy_cpus, load.cpus);
}

bool probe_may_run(struct probe *probe)
{
	return is_root(probe) && agent_is_known(probe) && has_no_cap(probe) && has_no_jobs(probe) &&
		is_idle(probe);
}

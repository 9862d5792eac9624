// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/following.h"

#include <fnmatch.h>

/* Podman's helpers take a few pages, and Podman itself, which its monitor runs, some 20M. */
#define HELPER_BYTES (64 * MIB)

/* A part is a whole number of these. It divides evenly among up to six cgroups. */
#define QUOTA_STEPS 120

#define USE_SUBMIT "to leave a command running, use ballast submit"

const struct daemon_kind daemon_kinds[DAEMON_KINDS] = {
	{ "docker",
	  { "docker", "docker-compose" },
	  "dockerd",
	  false,
	  "the Docker daemon",
	  "containers from podman or apptainer stay with the job" },
	{ "containerd",
	  { "nerdctl", "ctr", "crictl" },
	  "containerd",
	  false,
	  "containerd",
	  "containers from podman or apptainer stay with the job" },
	{ "tmux", { "tmux" }, "tmux: server", true, "a tmux server", USE_SUBMIT },
	{ "screen", { "screen" }, "screen", true, "a screen session", USE_SUBMIT },
	{ "systemd",
	  { "systemd-run" },
	  "systemd",
	  false,
	  "systemd",
	  "with systemd-run --scope it stays with the job" },
	{ "at",
	  { "at", "batch" },
	  "atd",
	  false,
	  "atd",
	  "to start a job later, use ballast submit --begin" },
};

static bool is_named(const char *cgroup, const char *pattern)
{
	return fnmatch(pattern, strrchr(cgroup, '/') + 1, 0) == 0;
}

char *cgroup_to_follow(const char *cgroup, const char *top)
{
	AUTO_FREE char *level = xstrdup(cgroup);

	if (strlen(cgroup) <= strlen(top) || is_named(cgroup, "*.slice") ||
	    is_named(cgroup, "*.service"))
		return NULL;
	for (; strlen(level) > strlen(top) && !is_named(level, "*.service");
	     *strrchr(level, '/') = '\0')
		if (is_named(level, "*.scope"))
			return is_named(level, "init.scope") ? NULL : TAKE_PTR(level);
	return xstrdup(cgroup);
}

/* A user chooses the name, so it spares only what is small. */
static bool is_helper(const char *cgroup, const char *pattern, uint64_t anon_bytes)
{
	return is_named(cgroup, pattern) && (anon_bytes == NO_VALUE || anon_bytes <= HELPER_BYTES);
}

bool serves_other_containers(const char *cgroup, uint64_t anon_bytes)
{
	return is_helper(cgroup, "podman-pause*.scope", anon_bytes) ||
		is_helper(cgroup, "rootless-netns-*.scope", anon_bytes);
}

bool monitors_a_container(const char *cgroup, uint64_t anon_bytes)
{
	return is_helper(cgroup, "libpod-conmon-*.scope", anon_bytes);
}

uint64_t memory_bound(struct limit_values ceilings)
{
	uint64_t memory = ceilings.of[LIMIT_MEMORY], swap = ceilings.of[LIMIT_SWAP];

	return memory == NO_VALUE || swap == NO_VALUE ? NO_VALUE : memory + swap;
}

uint64_t next_memory_bound(uint64_t in_force, uint64_t wanted, uint64_t used_bytes)
{
	return used_bytes <= wanted ? wanted : MAX(in_force, wanted);
}

uint64_t quota_part(uint64_t quota_us, const double *loads, size_t count)
{
	double cpus = (double)quota_us / QUOTA_PERIOD_US;

	if (quota_us == NO_VALUE)
		return NO_VALUE;
	for (int step = QUOTA_STEPS; step > 1; step--) {
		double part = cpus * step / QUOTA_STEPS, sum = 0;

		/* One that uses nearly its part is held back, and wants all of it. */
		for (size_t i = 0; i < count; i++)
			sum += MIN(loads[i] * 1.1, part);
		if (sum <= cpus * 1.001)
			return quota_for(part);
	}
	return quota_for(cpus / (double)MAX(count, (size_t)QUOTA_STEPS));
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The agent's other files, and those that a user's process fills in /proc. The first line names the
 * file, and the rest is what it holds. A whole agent starts on it, works for a while and stops.
 */

#include "agent/node/devices.h"
#include "agent/node/gpus.h"
#include "fuzz/agent.h"
#include "fuzz/fuzz.h"
#include "fuzz/mutator.h"
#include "gpu_rules.h"
#include "protocol.h"

#define RUN "/run/ballast/"
#define SETTINGS                                                                  \
	"History=no Recording=no\n"                                               \
	"[users] Enforce=yes Cpus=1 Burst=10s Penalties=50%:5m,25%:20m Gpus=no\n" \
	"[group staff] Exempt=yes\n[gpus] Isolate=yes Power=yes\n[guard] Enforce=yes\n"

void fuzz_setup(void)
{
	mutator_add_keys(
		"version boot_id enforced monotonic_ns time_ns users uid limit_cpus burst_used_ns "
		"burst_spent busy_ns warned strikes penalty_left_ns clean_ns notices text dropped "
		"gpus "
		"uuid vendor index devices mig lost energy_mj read_ns uids jobs id name cgroup "
		"serial "
		"outer_serial bytes heir_serial unnamed_bytes estimated reserved given queues type "
		"time "
		"job message grant_watts expiry_ns cap_watts overridden_watts ceilings_khz "
		"reaches_jobs priority rungs primary whole_node differences_watts losses "
		"stuck_watts");
}

/* Returns false if there is no such file. The agent reads a kept submission's name alone. */
static bool put_state(const char *name, const char *text, size_t size)
{
	static const char *const paths[] = {
		STATE_DIRECTORY "/penalties.json",
		STATE_DIRECTORY "/notices.json",
		STATE_DIRECTORY "/ids.json",
		STATE_DIRECTORY "/queues.json",
		STATE_DIRECTORY "/events.jsonl",
		STATE_DIRECTORY "/power-cap.json",
		STATE_DIRECTORY "/power-meters.json",
		STATE_DIRECTORY "/journal",
		RUN "gpus.json",
		RUN "gpu-exempt.json",
		RUN "leftovers.json",
		RUN "power-shedding.json",
		RUN "grant.json",
	};

	if (streq(name, "kept") && !strchr(text, '/')) {
		write_file(sim_text(STATE_DIRECTORY "/submissions/%.200s.kept", text), "{}");
		return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		if (streq(name, basename(paths[i]))) {
			write_bytes(paths[i], text, size);
			return true;
		}
	}
	return false;
}

static void check_queries(void)
{
	static const char *const requests[] = { "status", "jobs all", "gpus",  "cpus",
						"power",  "totals",   "events" };

	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		check(look("%s", requests[i]));
	check(!blocking_call());
}

/* No damage keeps an agent from starting, harms a process or outlasts a stop. */
static void work_with_state(const char *name)
{
	const char *more = streq(name, "grant.json") ? "[cluster] SafeShare=500" : "";
	const char *failure = try_start_agent(sim_text("%s%s", SETTINGS, more));
	struct sim_process *shell;
	struct sim_command *job;

	check(!failure || strstr(failure, "version") || strstr(failure, "newer ballast"));
	if (failure)
		return;
	shell = log_user_in(BOB);
	set_load(shell, 2);
	job = run(ALICE, "name=job gpus=1 mem=100M");
	pass_seconds(2.2);
	check_queries();
	check(is_alive(shell) && (is_alive(job->process) || job->refusal));
	check(streq(name, "gpu-exempt.json") || !may_open(shell, NVIDIA_GPU_MAJOR, 0));
	stop_agent();
	check(!is_frozen(job->process) && may_open(shell, NVIDIA_GPU_MAJOR, 0));
	check(streq(name, "journal") ||
	      slice_property("user-2002.slice", "CPUQuotaPerSecUSec") == NO_VALUE);
	check(!try_start_agent(NULL));
}

/* The job that waits is told of a tie, and nothing is done to either. */
static void work_with_locks(const char *text, size_t size)
{
	struct sim_command *holder, *blocked;

	start_agent("History=no Recording=no");
	holder = run(ALICE, "name=holder");
	blocked = run(ALICE, "name=blocked");
	ask(ALICE, "suspend job=holder");
	write_bytes("/proc/locks", text, size);
	write_bytes(sim_text("/proc/%d/fdinfo/3", holder->process->pid), text, size);
	pass_seconds(4);
	check(is_frozen(holder->process) && !is_frozen(blocked->process) && !blocking_call());
	check(!trace_count("lock") || !blocked->notice || strstr(text, "->"));
}

/* A job of Slurm's has only GPUs that the node has. */
static void work_with_environment(const char *text, size_t size)
{
	struct sim_process *task;

	start_agent("History=no Recording=no");
	task = start_slurm_step(7, "batch", ALICE);
	write_bytes(sim_text("/proc/%d/environ", task->pid), text, size);
	pass_seconds(3);
	check(json_array_size(json_object_get(look("show job=slurm-7"), "gpus")) <=
	      (memmem(text, size, "_GPUS=", 6) ? 2 : 0));
}

/* Only then does the agent look into its file of queues. */
static void leave_job_in_removed_queue(void)
{
	start_agent("History=no Recording=no\n[queue old] Action=kill");
	run(ALICE, "name=old queue=old");
	stop_agent_for_handover();
}

void fuzz_one(char *text, size_t size)
{
	char *rest = strchr(text, '\n');

	if (!rest)
		return;
	*rest++ = '\0';
	size -= rest - text;
	boot(.systemd = true, .acpi_meter = true, .rapl = true);
	add_gpus(2);
	if (streq(text, "queues.json"))
		leave_job_in_removed_queue();
	if (streq(text, "locks"))
		work_with_locks(rest, size);
	else if (streq(text, "environ"))
		work_with_environment(rest, size);
	else if (put_state(text, rest, size))
		work_with_state(text);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The probe is three processes, so that one path puts things back however it ends:
 *
 *   the command     prints what it is sent, and changes nothing
 *   the supervisor  is in a session of its own. It starts the other and, if none runs, an agent.
 * When the command hangs up or time runs out, it ends them and clears up the worker      measures,
 * and may be killed at any point
 */

#include "apply/cpufreq.h"
#include "base/client.h"
#include "cli/admin/doctor_checks.h"
#include "cli/node/gpu_helper.h"
#include "measure/meter.h"
#include "policy/probe_verdicts.h"

#define SYSTEMD_MARK "/run/systemd/system" /* it exists if that is PID 1 */
#define LEAST_STEP_NS NS_PER_SEC

struct policies {
	struct cpufreq_policy *list; /* those that are online */
	unsigned *numbers;
	size_t count;
};

struct probe {
	struct doctor *doctor;
	uint64_t step_ns; /* --step */
	uint64_t deadline_ns;
	bool own_agent; /* none enforces, so the probe starts one */
	bool is_virtual;
	struct policies policies; /* as they were before */
	struct cpumask cpus; /* those that are online */
	struct meter_list meters;
	uint64_t meter_unanswered_ns; /* for how long one was waited for in vain; else 0 */

	int channel; /* to the command */
	json_t *measurements; /* like doctor's findings, those not yet sent */
};

/* facts.c */
void facts_add(json_t *report, struct probe *probe);
void facts_print(const json_t *report);
void policies_free(struct policies *policies);

/* preconditions.c: false, with a finding, if the probe would disturb anything. */
bool probe_may_run(struct probe *probe);

/* Of those that are not over, leaving out users' sessions. `source` may be NULL for all. */
int count_jobs(struct client *client, const char *source, size_t *ret, struct error *error);

/* privacy.c: gather_facts(), less all that can hold a name. */
void gather_facts_without_names(struct doctor *doctor);

/* Replaces the paths that the site chose and GPUs' UUIDs, in the findings from that one on. */
void hide_paths(const struct doctor *doctor, size_t first);

/* gpus.c and nvidia_smi.c only read, so they run in the command, whatever else is declined. */
void probe_gpus(struct probe *probe);
void compare_with_nvidia_smi(struct probe *probe, struct gpu_helper *helper);

/* channel.c */
void probe_find(struct probe *probe, const char *check, struct probe_verdict verdict);
void probe_send(struct probe *probe);

/* Adds what was sent next to the findings and the measurements. False when all is over. */
bool probe_receive(struct probe *probe, struct client *channel);

/* workspace.c: what the probe holds, and what it must take away again. */
struct workspace {
	char *directory; /* its own agent's settings, state and socket */
	char *run_directory, *agent_lock_path; /* the node's own */
	int lock, agent_lock;
	bool made_run_directory, made_agent_lock;

	bool is_for_agent;
	/* From before that agent. */
	dev_t pins_device;
	bool had_slice;
	char *shared_controllers;
};

/* Close it even if this fails. */
int workspace_open(struct workspace *workspace, bool own_agent, struct error *error);

/* Once its agent has gone. */
int workspace_close(struct workspace *workspace, struct error *error);
void workspace_free(struct workspace *workspace);

/* One of doctor's checks: finds the changes of a probe whose every process was killed. */
void check_for_killed_probe(struct doctor *doctor);

/* own_agent.c. The agent stops by itself if the caller dies. */
int own_agent_start(const struct workspace *workspace, int channel, pid_t *ret,
		    struct error *error);

/* Why it exited with that status from wait(). */
struct error own_agent_failure(const struct workspace *workspace, int status);

/* supervisor.c */
__attribute__((noreturn)) void supervise_probe(struct probe *probe, struct workspace *workspace);

/* Closes the workspace, and finds whether the node is as it was. */
void probe_clear_up(struct probe *probe, struct workspace *workspace);

/* job.c and steps.c, in the worker. */
bool node_is_free(struct probe *probe, struct client *client); /* of jobs and of a cap */
void probe_job(struct probe *probe);
void probe_steps(struct probe *probe, struct client *client);

/* meters.c: a thread reads each meter, since one may block, until the process ends. */
struct probed_meters {
	struct probed_meter *list;
	size_t count;
};

enum probe_phase {
	PHASE_IDLE,
	PHASE_LOADED,
	PHASE_SLOWED,
	PHASES,
};

/* When each phase began, in monotonic seconds; and after the last so far, when that ended. */
struct timeline {
	double starts[PHASES + 1];
	enum probe_phase phase;
	bool load_rose, frequency_fell;
};

double monotonic_seconds(void);
json_t *meters_find(struct probe *probe); /* fills in its meters, and describes them */
struct probed_meters meters_start(const struct probe *probe);

/* Whether each has shown what this phase can show, or cannot in the time that a step has. */
bool meters_are_done(const struct probed_meters *meters, const struct timeline *timeline);
void meters_report(struct probe *probe, const struct probed_meters *meters,
		   const struct timeline *timeline);

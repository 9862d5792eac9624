// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/enforce/isolation.h"

#include "agent/enforce/isolation_parts.h"
#include "agent/sample/sample.h"
#include "apply/gpu_access_v1.h"
#include "apply/journal.h"

/* To load the program takes tens of milliseconds, and a refusal seldom passes at once. */
#define RETRY_INTERVAL_NS (5 * NS_PER_SEC)

struct isolation {
	struct exemptions exemptions;
	struct filter_state filter;
	struct announced filter_announced;
	struct v1_state v1;
	uint64_t rounds, retry_ns;
	bool is_clear; /* nothing is wanted, and nothing of an earlier agent's is left */
};

static bool uses_v1(const struct agent *agent)
{
	return agent->node->cgroup_mode == CGROUP_V1;
}

static int follow_by_filter(struct agent *agent, const struct gpu_access *access,
			    uint64_t launching, bool audit, struct error *error)
{
	struct isolation *isolation = agent->isolation;
	bool wanted = gpu_access_is_restricted(access);
	int r = wanted ? filter_follow(agent, &isolation->filter, access, launching, audit, error) :
			 filter_lift(agent, &isolation->filter, error);

	isolation_report(agent, &isolation->filter_announced, access, r, error);
	isolation->retry_ns = r < 0 ? monotonic_ns() + RETRY_INTERVAL_NS : 0;
	isolation->is_clear = r == 0 && !wanted;
	return r;
}

static void follow(struct agent *agent, bool audit)
{
	struct isolation *isolation = agent->isolation;
	const struct node_snapshot *node = snapshot(agent);
	CLEANUP(gpu_access_clear) struct gpu_access access = {};
	struct error error;

	exemptions_follow(agent, &isolation->exemptions);
	access = access_wanted(node, &isolation->exemptions, NULL);
	if (uses_v1(agent))
		v1_follow(agent, &isolation->v1, &access, isolation->rounds);
	else if ((gpu_access_is_restricted(&access) || !isolation->is_clear) &&
		 node->now_ns >= isolation->retry_ns)
		follow_by_filter(agent, &access, 0, audit, &error);
}

void isolation_follow_cgroups(struct agent *agent)
{
	if (agent->running)
		follow(agent, false);
}

void isolation_reconcile(struct agent *agent)
{
	follow(agent, ++agent->isolation->rounds % ISOLATION_SWEEP_ROUNDS == 0);
}

void isolation_reload(struct agent *agent)
{
	struct isolation *isolation = agent->isolation;

	if (!agent->settings->users.gpus && !agent->node->under_systemd)
		agent_warn(agent, "users' gpus",
			   "[users] Gpus=no is NOT ENFORCED: it needs systemd as PID 1");
	else if (!agent->settings->gpus.vendors &&
		 (agent->settings->gpus.isolate || !agent->settings->users.gpus))
		agent_warn(
			agent, "users' gpus",
			"Isolate=yes and Gpus=no are NOT ENFORCED while [gpus] has Vendors=none");
	else
		agent_clear_warning(agent, "users' gpus");
	exemptions_reload(&isolation->exemptions);
	isolation->retry_ns = 0;
	isolation->v1.thorough_due = true;
	follow(agent, true);
}

void isolation_note_user(struct agent *agent, const struct user_identity *user)
{
	if (agent->isolation && exemptions_note(agent, &agent->isolation->exemptions, user) &&
	    agent->running)
		follow(agent, false);
}

static int install(struct agent *agent, const struct job *job, struct gpu_access *access,
		   struct error *error)
{
	const char *unknown = access->isolates ? gpu_without_devices(agent->node, job) : NULL;

	if (unknown)
		return error_set(error, -ENODEV, "the driver does not say which device %s is",
				 unknown);
	if (uses_v1(agent))
		return v1_journal(agent, access, error);
	return follow_by_filter(agent, access, job->id, false, error);
}

int isolation_install(struct agent *agent, const struct job *job, struct gpu_access *ret_left,
		      struct error *error)
{
	struct exemptions *exemptions = &agent->isolation->exemptions;
	const struct node_snapshot *node = snapshot(agent);
	CLEANUP(gpu_access_clear) struct gpu_access access = {};
	int r;

	exemptions_follow(agent, exemptions);
	access = access_wanted(node, exemptions, uses_v1(agent) ? job : NULL);
	if (!gpu_access_is_restricted(&access))
		return 0;
	r = install(agent, job, &access, error);
	/* Under Gpus=no alone nothing was promised of the job, and the status has the warning. */
	if (r < 0 && access.isolates) {
		error_prefix(error, ISOLATION_FAILURE);
		return r;
	}
	if (r == 0 && uses_v1(agent)) {
		gpu_access_detach(&access);
		*ret_left = access;
		access = (struct gpu_access){};
	}
	return 0;
}

void isolation_forget(struct agent *agent, const struct job *job)
{
	AUTO_FREE char *place = v1_job_place(job->id);

	if (uses_v1(agent) &&
	    journal_original(agent->journal, JOURNAL_ACCESS_PLACES, JOURNAL_ACCESS_VALUE))
		host.files->rmdir(place);
}

void isolation_open(struct agent *agent)
{
	agent->isolation = xcalloc(1, sizeof(*agent->isolation));
}

void isolation_close(struct agent *agent)
{
	AUTO_FREE struct isolation *isolation = TAKE_PTR(agent->isolation);

	exemptions_clear(&isolation->exemptions);
	filter_clear(&isolation->filter);
	v1_clear(&isolation->v1);
}

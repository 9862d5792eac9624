// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The first line says what the rest is: a "job" file, a planner's "snapshot" or a "scenario". */

#include "agent/job_format.h"
#include "agent/lifecycle.h"
#include "agent/queries.h"
#include "config/scenario.h"
#include "config/snapshot_file.h"
#include "fuzz/agent.h"
#include "fuzz/fuzz.h"
#include "fuzz/node.h"
#include "policy/cluster/ledger.h"

static void check_stored_again(struct agent *agent, struct job *job)
{
	AUTO_JSON json_t *stored = job_to_stored(job), *again = NULL;
	struct job *copy = NULL;
	struct error error;

	check(job_from_stored(agent, stored, &copy, &error) == 0);
	again = job_to_stored(copy);
	check(json_equal(stored, again));
	job_free(copy);
}

/* What a damaged file holds must not keep the agent from starting, since it would never start. */
static void try_job(const char *text, size_t size)
{
	AUTO_JSON json_t *stored = json_loadb(text, size, 0, NULL);
	struct job *job = NULL;
	struct agent agent;
	struct error error;

	if (!stored)
		return;
	fuzz_agent_open(&agent);
	if (accepted(&error, job_from_stored(&agent, stored, &job, &error))) {
		check_stored_again(&agent, job);
		if (group_is_over(&job->group)) {
			TAILQ_INSERT_TAIL(&agent.finished, job, link);
			agent.finished_count++;
		} else {
			TAILQ_INSERT_TAIL(&agent.jobs, job, link);
		}
		jobs_adopt(&agent);
		json_decref(job_details(job));
		fuzz_agent_tick(&agent);
		json_decref(job_details(job));
	}
	agent_close(&agent);
}

static void check_victims(const struct app_queue *queue)
{
	for (size_t i = 0; i < queue->app_count; i++) {
		const struct app *app = &queue->apps[i];

		check(app->user < queue->user_count);
		for (size_t k = 0; k < app->container_count; k++) {
			const struct container *container = &app->containers[k];

			check(!container->chosen ||
			      !(container->master || container->selected ||
				queue->preemption_disabled));
		}
	}
}

static void try_snapshot(const char *text, size_t size)
{
	AUTO_SNAPSHOT_FILE struct snapshot_file file = {};
	AUTO_ROUND_PLAN struct round_plan plan = {};
	struct error error;

	if (!accepted(&error, snapshot_file_parse(text, size, &file, &error)))
		return;
	check(file.snapshot.partition_count <= SNAPSHOT_PARTITIONS_LIMIT);
	plan_round(&file.snapshot, &plan);
	for (size_t i = 0; i < file.snapshot.queue_count; i++)
		check_victims(&file.snapshot.queues[i]);
}

/* The leader's step never takes a center further over its budget. */
static void try_scenario(const char *text, size_t size)
{
	static const char layout[] =
		"Entity=rack[1-2] Type=Center Enclosed=n[1-8]\n"
		"Entity=n[1-9] Type=Node IdleWatts=100 MaxWatts=400 DownWatts=10 PowerSaveWatts=5";
	AUTO_FREE int64_t *before = NULL, *after = NULL;
	AUTO_SITE struct site site = {};
	struct error error;

	node_put_file("layout", layout, strlen(layout));
	fuzz_write_files(text, size);
	check(site_load(&site, "layout", &error) == 0);
	if (!accepted(&error, scenario_load(&site, "a", &error)) ||
	    site.cluster.centers[WHOLE_CLUSTER].budget_mw == BUDGET_UNSET)
		return;
	for (size_t i = 0; i < site.cluster.center_count; i++)
		if (site.cluster.centers[i].budget_mw != NO_BUDGET &&
		    !accepted(&error, site_check_budget(&site, i, &error)))
			return;
	before = cluster_rooms(&site.cluster, node_charge);
	ledger_advance(&site.cluster);
	after = cluster_rooms(&site.cluster, node_charge);
	for (size_t i = 0; i < site.cluster.center_count; i++)
		check(after[i] >= MIN(before[i], 0));
}

void fuzz_one(char *text, size_t size)
{
	const char *rest;

	if ((rest = skip_prefix(text, "job\n")))
		try_job(rest, size - (rest - text));
	else if ((rest = skip_prefix(text, "snapshot\n")))
		try_snapshot(rest, size - (rest - text));
	else if ((rest = skip_prefix(text, "scenario\n")))
		try_scenario(rest, size - (rest - text));
}

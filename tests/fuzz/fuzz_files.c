// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The first line says what the rest is: a "job" file, a planner's "snapshot", a "scenario", or the
 * keys of "etcd", each with its value on one line.
 */

#include "agent/adoption.h"
#include "agent/job_format.h"
#include "agent/lifecycle.h"
#include "agent/queries.h"
#include "cluster/state.h"
#include "config/scenario.h"
#include "config/snapshot_file.h"
#include "fuzz/agent.h"
#include "fuzz/fuzz.h"
#include "fuzz/mutator.h"
#include "fuzz/node.h"
#include "policy/cluster/ledger.h"

/* Every key that a job or a step is stored with. */
void fuzz_setup(void)
{
	struct job *job = job_new(&(struct agent){}, 1, SOURCE_RUN);
	AUTO_JSON json_t *stored = NULL;
	const char *key;
	json_t *value;

	step_new(job, 0);
	stored = job_to_stored(job);
	json_object_update(stored, json_array_get(json_object_get(stored, "steps"), 0));
	json_object_foreach(stored, key, value)
		mutator_add_keys(key);
	job_free(job);
}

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
	struct error error;

	if (!accepted(&error, snapshot_file_parse(text, size, &file, &error)))
		return;
	check(file.snapshot.partition_count <= SNAPSHOT_PARTITIONS_LIMIT);
	plan_round(&file.snapshot, NULL, NULL);
	for (size_t i = 0; i < file.snapshot.queue_count; i++)
		check_victims(&file.snapshot.queues[i]);
}

/* The leader raises a node past its safe share only where every budget around it then holds. */
static void check_round(struct site *site)
{
	struct cluster *cluster = &site->cluster;
	AUTO_FREE int64_t *granted = xcalloc(cluster->node_count, sizeof(*granted)), *rooms = NULL;

	if (cluster->centers[WHOLE_CLUSTER].budget_mw == BUDGET_UNSET)
		return;
	for (size_t i = 0; i < cluster->node_count; i++)
		granted[i] = cluster->nodes[i].entry.grant_mw;
	ledger_advance(cluster);
	rooms = cluster_rooms(cluster, node_charge);
	for (size_t i = 0; i < cluster->node_count; i++) {
		const struct ledger_entry *entry = &cluster->nodes[i].entry;

		check(entry->charge_mw >= entry->grant_mw);
		if (entry->grant_mw > MAX(granted[i], entry->safe_mw))
			check(room_around(cluster, rooms, i) >= 0);
	}
}

static const char *put_layout(void)
{
	static const char layout[] =
		"Entity=rack[1-2] Type=Center Enclosed=n[1-8]\n"
		"Entity=n[1-9] Type=Node IdleWatts=100 MaxWatts=400 DownWatts=10 PowerSaveWatts=5";

	node_put_file("layout", layout, strlen(layout));
	return "layout";
}

static void try_scenario(const char *text, size_t size)
{
	AUTO_SITE struct site site = {};
	struct error error;

	fuzz_write_files(text, size);
	check(site_load(&site, put_layout(), &error) == 0);
	if (!accepted(&error, scenario_load(&site, "a", &error)))
		return;
	for (size_t i = 0; i < site.cluster.center_count; i++)
		if (site.cluster.centers[i].budget_mw != NO_BUDGET &&
		    !accepted(&error, site_check_budget(&site, i, &error)))
			return;
	check_round(&site);
}

/* No network code is linked, so there are no keys until the input gives them. */
int etcd_read(struct gateway *gateway, struct etcd_keys keys, etcd_visitor *visit, void *context,
	      int64_t *ret_revision, struct error *error)
{
	return 0;
}

static void try_etcd(char *text)
{
	CLEANUP(state_close) struct cluster_state state;
	struct error error;

	check(state_open(&state, put_layout(), &error) == 0 &&
	      state_read(&state, NULL, &error) == 0);
	for (char *line; (line = strsep(&text, "\n"));) {
		const char *key = strsep(&line, " ");
		AUTO_JSON json_t *value = json_loads(line ?: "", 0, NULL);

		state_take(&(struct etcd_record){ .key = key, .value = value }, &state);
	}
	if (accepted(&error, state_follow_orders(&state, 60 * NS_PER_SEC, &error)))
		check_round(&state.site);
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
	else if ((rest = skip_prefix(text, "etcd\n")))
		try_etcd(text + (rest - text));
}

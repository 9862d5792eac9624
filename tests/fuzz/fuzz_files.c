// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * The first line says what the rest is: a "job" or "submission" file, a planner's "snapshot", a
 * "scenario", or the keys of "etcd", each with its value on one line.
 */

#include "agent/jobs/format.h"
#include "agent/sources/sources.h"
#include "cluster/state.h"
#include "config/scenario.h"
#include "config/snapshot_file.h"
#include "fuzz/agent.h"
#include "fuzz/fuzz.h"
#include "fuzz/mutator.h"
#include "policy/cluster/ledger.h"
#include "protocol.h"

/* Every key that a job or a step is stored with. */
void fuzz_setup(void)
{
	AUTO_JSON json_t *stored = NULL;
	const char *key;
	json_t *value;

	check(!fuzz_start_agent());
	run(ALICE, "");
	stored = json_loads(read_file(STATE_DIRECTORY "/jobs/1.json"), 0, NULL);
	check(json_object_update(stored, json_array_get(json_object_get(stored, "steps"), 0)) == 0);
	json_object_foreach(stored, key, value)
		mutator_add_keys(key);
}

/* The seeds name these: a ballast run, its command in the cgroups of job 7, and one that waits. */
static void make_processes(void)
{
	struct sim_process *client = spawn(ALICE, "client");

	make_cgroup(CGROUPS "/ballast/7/step_0");
	move_process(spawn(ALICE, "command", .parent = client), CGROUPS "/ballast/7/step_0");
	spawn(ALICE, "waiting", .parent = client);
}

/* NULL unless it is over. The next agent knows other events, and of a live job other figures. */
static json_t *final_record(uint64_t id)
{
	json_t *record = look("show job=%" PRIu64, id);
	const char *state = json_get_text(record, "state");

	if (!state || streq(state, "waiting") || streq(state, "running") ||
	    streq(state, "suspended"))
		return NULL;
	json_object_del(record, "events");
	return json_incref(record);
}

static struct job *load_job(const json_t *stored)
{
	struct job *job = NULL;
	struct error error;

	accepted(&error,
		 job_from_stored(stored, job_sources, &(struct boot_id){ "this" }, &job, &error));
	return job;
}

/* Whatever is accepted can be stored, and then comes back unchanged. */
static void check_stored_again(const json_t *given)
{
	AUTO_JSON json_t *stored = NULL, *again = NULL;
	struct job *job = load_job(given);

	if (!job)
		return;
	stored = job_to_stored(job);
	job_free(job);
	job = load_job(stored);
	check(job);
	again = job_to_stored(job);
	job_free(job);
	check(json_equal(stored, again));
}

/* What a damaged file holds must not keep the agent from starting, since it would never start. */
static void try_job(const char *text, size_t size)
{
	AUTO_JSON json_t *stored = json_loadb(text, size, 0, NULL), *before = NULL, *after = NULL;
	uint64_t id = MIN(json_get_u64(stored, "id"), INT64_MAX);
	const char *path = sim_text(STATE_DIRECTORY "/jobs/%" PRIu64 ".json", id), *given, *failure;

	if (!stored)
		return;
	check_stored_again(stored);
	make_processes();
	write_bytes(path, text, size);
	given = read_file("%s", path);
	failure = fuzz_start_agent();
	check(!failure || strstr(failure, "from a newer ballast"));
	if (failure)
		return;
	look("show job=%" PRIu64, id);
	pass_seconds(1);
	/* What the agent has stored itself, the next must read back whole. */
	before = streq(read_file("%s", path), given) ? NULL : final_record(id);
	stop_agent_for_handover();
	check(!fuzz_start_agent());
	after = final_record(id);
	check(!before || json_equal(before, after));
}

/* The same holds for a submission, and none of its jobs runs as anybody but its user. */
static void try_submission(const char *text, size_t size)
{
	AUTO_JSON json_t *stored = json_loadb(text, size, 0, NULL);
	uint64_t id = MIN(json_get_u64(json_object_get(stored, "job"), "id"), INT64_MAX);
	const char *failure;

	write_bytes(sim_text(STATE_DIRECTORY "/submissions/%" PRIu64 ".json", id), text, size);
	write_file(sim_text(STATE_DIRECTORY "/submissions/%" PRIu64 ".payload", id), "{}");
	failure = fuzz_start_agent();
	check(!failure || strstr(failure, "from a newer ballast"));
	if (failure)
		return;
	pass_seconds(1);
	for (uint64_t task = id; task < id + 8; task++) {
		look("show job=%" PRIu64, task);
		check(times_run(task) <= 1);
		check(!process_of_job(task) ||
		      process_of_job(task)->uid ==
			      json_get_u64(json_object_get(stored, "job"), "uid"));
	}
	look("cancel job=%" PRIu64, id);
	stop_agent_for_handover();
	check(!fuzz_start_agent());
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

	write_bytes("layout", layout, strlen(layout));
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
int etcd_read(struct login *login, struct etcd_keys keys, etcd_visitor *visit, void *context,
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
	else if ((rest = skip_prefix(text, "submission\n")))
		try_submission(rest, size - (rest - text));
	else if ((rest = skip_prefix(text, "snapshot\n")))
		try_snapshot(rest, size - (rest - text));
	else if ((rest = skip_prefix(text, "scenario\n")))
		try_scenario(rest, size - (rest - text));
	else if ((rest = skip_prefix(text, "etcd\n")))
		try_etcd(text + (rest - text));
}

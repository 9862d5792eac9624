// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/store.h"

#include "agent/jobs/format.h"
#include "agent/jobs/idle.h"
#include "base/file.h"
#include "base/json_file.h"
#include "base/paths.h"
#include "history/event_log.h"

#define IDS_FORMAT_VERSION 1
#define IDS_RESERVED_AT_ONCE 100

struct store {
	char *jobs_directory, *ids_path;
	char *spill_directory; /* in memory, for the files that the disk will not take */
	struct boot_id boot;
	uint64_t reserved_id; /* no id above it has been given out */
};

static int write_state(struct agent *agent, const char *path, const char *text,
		       enum durability durability)
{
	int r = file_replace(path, text, 0600, durability);

	if (r == -ENOENT)
		r = make_directories(agent->store->jobs_directory, 0700) ?:
			file_replace(path, text, 0600, durability);
	if (r < 0)
		agent_warn(agent, "store",
			   "cannot write in %s (%s); limits hold, but a restart of the node would "
			   "lose the records of new jobs",
			   agent->options.state_directory, strerror(-r));
	else
		agent_clear_warning(agent, "store");
	return r;
}

static char *job_path(const char *directory, uint64_t id)
{
	return xasprintf("%s/%" PRIu64 ".json", directory, id);
}

char *store_job_path(const struct agent *agent, uint64_t id)
{
	return job_path(agent->store->jobs_directory, id);
}

void store_save(struct agent *agent, struct job *job)
{
	const struct store *store = agent->store;
	AUTO_FREE char *path = NULL, *spill = NULL, *text = NULL;
	AUTO_JSON json_t *stored = NULL;

	job_mark_busy(job);
	job->unsaved = false;
	if (!store)
		return;
	path = job_path(store->jobs_directory, job->id);
	spill = job_path(store->spill_directory, job->id);
	stored = job_to_stored(job);
	text = json_line(stored);
	job->unsaved = write_state(agent, path, text, SURVIVES_CRASH) < 0;
	if (job->unsaved)
		job->spilled |= file_replace(spill, text, 0600, SURVIVES_CRASH) == 0;
	else if (job->spilled)
		job->spilled = host.files->unlink(spill) < 0;
}

void store_delete(struct agent *agent, struct job *job)
{
	const struct store *store = agent->store;
	AUTO_FREE char *path = NULL, *spill = NULL;

	if (!store)
		return;
	path = job_path(store->jobs_directory, job->id);
	spill = job_path(store->spill_directory, job->id);
	host.files->unlink(path);
	if (job->spilled)
		host.files->unlink(spill);
}

uint64_t store_new_ids(struct agent *agent, uint64_t count)
{
	struct store *store = agent->store;
	uint64_t id = agent->jobs->last_id + 1, last = agent->jobs->last_id += count;
	uint64_t reserve = last + IDS_RESERVED_AT_ONCE - 1;
	AUTO_JSON json_t *ids = NULL;
	AUTO_FREE char *text = NULL;

	/*
	 * Job files are not synced, so after a power cut only this file says which ids are used.
	 * And an array's tasks may never have files.
	 */
	if (!store || (count == 1 && id <= store->reserved_id))
		return id;
	ids = json_pack("{s:i, s:s, s:I, s:I}", "version", IDS_FORMAT_VERSION, "boot_id",
			agent->store->boot.text, "reserved", (json_int_t)reserve, "given",
			(json_int_t)(count > 1 ? last : id - 1));
	text = json_line(ids);
	if (write_state(agent, store->ids_path, text, SURVIVES_POWER_LOSS) == 0)
		store->reserved_id = reserve;
	return id;
}

static void read_ids(struct agent *agent)
{
	AUTO_JSON json_t *ids = json_read_file(agent->store->ids_path);
	uint64_t reserved = json_get_u64(ids, "reserved");
	bool same_boot = streq(json_get_text(ids, "boot_id") ?: "", agent->store->boot.text);

	if (reserved == NO_VALUE)
		return;
	if (json_get_u64(ids, "given") <= reserved)
		agent->jobs->last_id = MAX(agent->jobs->last_id, json_get_u64(ids, "given"));
	if (same_boot && agent->jobs->last_id + IDS_RESERVED_AT_ONCE > reserved)
		agent->store->reserved_id = reserved;
	else
		agent->jobs->last_id = MAX(agent->jobs->last_id, reserved);
}

/* An agent may have died between a job's first event and its first save. */
static void skip_ids_of_events(struct agent *agent)
{
	const struct kept_event *event;

	for (size_t i = 0; (event = event_log_at(agent->events, i)); i++)
		if (event->job_id <= agent->store->reserved_id)
			agent->jobs->last_id = MAX(agent->jobs->last_id, event->job_id);
}

void store_set_aside(struct agent *agent, const char *path, const struct error *why)
{
	AUTO_FREE char *aside = xasprintf("%s.damaged", path);

	agent_warn(agent, "damaged job", "%s is set aside, because %s",
		   host.files->rename(path, aside) == 0 ? aside : path, why->text);
}

static int load_job(struct agent *agent, uint64_t id, struct error *error)
{
	AUTO_FREE char *spill = job_path(agent->store->spill_directory, id);
	bool spilled = path_exists(spill);
	AUTO_FREE char *path =
		spilled ? TAKE_PTR(spill) : job_path(agent->store->jobs_directory, id);
	AUTO_JSON json_t *stored = json_read_file(path);
	struct job *job = NULL;
	int r = job_from_stored(stored, agent->sources, &agent->store->boot, &job, error);

	if (r == 0 && job->id != id) {
		job_free(job);
		r = error_set(error, -EBADMSG, "it holds another job");
	}
	if (r == -EPROTONOSUPPORT)
		return error_set(error, r, "%s: %s", path, error->text);
	/* As if the power had failed before it was made. A submitted job gets it back. */
	if (r < 0 && file_is_blank(path)) {
		host.files->unlink(path);
		return 0;
	}
	if (r < 0) {
		store_set_aside(agent, path, error);
		return 0;
	}
	job->spilled = spilled;
	if (spilled)
		store_save(agent, job);
	job_update_permissions(agent, job);
	job_index_add(agent->jobs, job);
	return 0;
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(basename(*(char *const *)a), basename(*(char *const *)b));
}

static int load_jobs(struct agent *agent, struct error *error)
{
	const struct store *store = agent->store;
	AUTO_PATH_LIST struct path_list files = {};
	int r = list_matching(store->jobs_directory, "[0-9]*.json", &files);

	if (r < 0 && r != -ENOENT)
		return error_errno(error, r, "cannot read %s", store->jobs_directory);
	list_matching(store->spill_directory, "[0-9]*.json", &files);
	if (files.count)
		qsort(files.paths, files.count, sizeof(*files.paths), compare_names);
	r = 0;
	for (size_t i = 0; r == 0 && i < files.count; i++) {
		char *rest;
		uint64_t id = strtoull(basename(files.paths[i]), &rest, 10);

		if (streq(rest, ".json") && !job_find_id(agent->jobs, id))
			r = load_job(agent, id, error);
	}
	return r;
}

int store_open(struct agent *agent, const struct boot_id *boot, struct error *error)
{
	struct store *store = agent->store = xcalloc(1, sizeof(*store));
	int r;

	store->boot = *boot;
	store->jobs_directory = xasprintf("%s/jobs", agent->options.state_directory);
	store->spill_directory = run_path("spilled-jobs");
	store->ids_path = xasprintf("%s/ids.json", agent->options.state_directory);
	make_directories(store->spill_directory, 0700);
	r = load_jobs(agent, error);
	read_ids(agent);
	skip_ids_of_events(agent);
	return r;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	free(store->jobs_directory);
	free(store->spill_directory);
	free(store->ids_path);
	free(store);
}

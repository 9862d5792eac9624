// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/store.h"

#include "agent/job_format.h"
#include "base/file.h"

#define FILE_LIMIT_BYTES (64 * MIB)
#define IDS_FORMAT_VERSION 1
#define IDS_RESERVED_AT_ONCE 100

struct store {
	char *jobs_directory, *ids_path;
	uint64_t reserved_id; /* no id above it has been given out */
};

static json_t *read_json(const char *path)
{
	AUTO_FREE char *text = NULL;

	return file_read(path, FILE_LIMIT_BYTES, &text, NULL) < 0 ? NULL :
								    json_loads(text, 0, NULL);
}

static int write_json(struct agent *agent, const char *path, const json_t *value,
		      enum durability durability)
{
	AUTO_FREE char *text = json_line(value);
	int r = file_replace(path, text, 0600, durability);

	if (r < 0)
		agent_warn(agent, "store",
			   "cannot write in %s (%s); limits hold, but a restart would lose track "
			   "of new jobs",
			   agent->options.state_directory, strerror(-r));
	else
		agent_clear_warning(agent, "store");
	return r;
}

static char *job_path(const struct job *job)
{
	return xasprintf("%s/%" PRIu64 ".json", job->agent->store->jobs_directory, job->id);
}

void store_save(struct job *job)
{
	AUTO_JSON json_t *stored = NULL;
	AUTO_FREE char *path = NULL;

	job->unsaved = false;
	if (!job->agent->store)
		return;
	path = job_path(job);
	stored = job_to_stored(job);
	job->unsaved = write_json(job->agent, path, stored, SURVIVES_CRASH) < 0;
}

void store_delete(struct job *job)
{
	AUTO_FREE char *path = job->agent->store ? job_path(job) : NULL;

	if (path)
		unlink(path);
}

uint64_t store_new_job_id(struct agent *agent)
{
	struct store *store = agent->store;
	uint64_t id = ++agent->last_job_id, reserve = id + IDS_RESERVED_AT_ONCE - 1;
	AUTO_JSON json_t *ids = NULL;

	/* Job files are not synced, so after a power cut only this file says which ids are used. */
	if (!store || id <= store->reserved_id)
		return id;
	ids = json_pack("{s:i, s:s, s:I}", "version", IDS_FORMAT_VERSION, "boot_id",
			agent->boot_id.text, "reserved", (json_int_t)reserve);
	if (write_json(agent, store->ids_path, ids, SURVIVES_POWER_LOSS) == 0)
		store->reserved_id = reserve;
	return id;
}

static void read_ids(struct agent *agent)
{
	AUTO_JSON json_t *ids = read_json(agent->store->ids_path);
	uint64_t reserved = json_get_u64(ids, "reserved");
	bool same_boot = streq(json_get_text(ids, "boot_id") ?: "", agent->boot_id.text);

	if (reserved == NO_VALUE)
		return;
	if (same_boot && agent->last_job_id + IDS_RESERVED_AT_ONCE > reserved)
		agent->store->reserved_id = reserved;
	else
		agent->last_job_id = MAX(agent->last_job_id, reserved);
}

static int load_job(struct agent *agent, const char *path, struct error *error)
{
	AUTO_JSON json_t *stored = read_json(path);
	AUTO_FREE char *aside = NULL;
	struct job *job = NULL;
	int r = job_from_stored(agent, stored, &job, error);

	if (r == -EPROTONOSUPPORT)
		return error_set(error, r, "%s: %s", path, error->text);
	if (r < 0) {
		aside = xasprintf("%s.damaged", path);
		agent_warn(agent, "damaged job", "%s is set aside, because %s",
			   rename(path, aside) == 0 ? aside : path, error->text);
		return 0;
	}
	if (group_is_over(&job->group)) {
		TAILQ_INSERT_TAIL(&agent->finished, job, link);
		agent->finished_count++;
	} else {
		TAILQ_INSERT_TAIL(&agent->jobs, job, link);
	}
	agent->last_job_id = MAX(agent->last_job_id, job->id);
	return 0;
}

static int is_job_file(const struct dirent *entry)
{
	return streq(entry->d_name + strspn(entry->d_name, "0123456789"), ".json");
}

int store_open(struct agent *agent, struct error *error)
{
	struct store *store = agent->store = xcalloc(1, sizeof(*store));
	AUTO_FREE struct dirent **entries = NULL;
	int count, r = 0;

	store->jobs_directory = xasprintf("%s/jobs", agent->options.state_directory);
	store->ids_path = xasprintf("%s/ids.json", agent->options.state_directory);
	make_directories(store->jobs_directory, 0700);
	count = scandir(store->jobs_directory, &entries, is_job_file, versionsort);
	if (count < 0)
		return error_errno(error, -errno, "cannot read %s", store->jobs_directory);
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *path =
			xasprintf("%s/%s", store->jobs_directory, entries[i]->d_name);

		r = r ?: load_job(agent, path, error);
		free(entries[i]);
	}
	read_ids(agent);
	return r;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	free(store->jobs_directory);
	free(store->ids_path);
	free(store);
}

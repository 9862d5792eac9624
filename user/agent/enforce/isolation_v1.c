// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "agent/core/work.h"
#include "agent/enforce/isolation_parts.h"
#include "apply/gpu_access_v1.h"
#include "apply/journal.h"
#include "base/file.h"

#define THOROUGH_ROUNDS 10 /* at least, from one thorough write of a cgroup to the next */

struct round {
	struct gpu_access access;
	uint64_t number;
	bool thorough;
	uint64_t *exempt_uids; /* of those who have a slice */
	size_t exempt_count;
	struct path_list unwanted; /* places that still have processes */
	char *logins_to_allow; /* as the journal has it; NULL: nothing is to be lifted */
};

static void free_round(void *data)
{
	struct round *round = data;

	gpu_access_clear(&round->access);
	path_list_free(&round->unwanted);
	free(round->exempt_uids);
	free(round->logins_to_allow);
	free(round);
}

static const char *journalled(const struct agent *agent, const char *dir)
{
	return journal_original(agent->journal, dir, JOURNAL_ACCESS_VALUE);
}

/* The list only grows, since a device that is no longer a GPU's stays denied. */
static int journal_logins(struct agent *agent, const struct gpu_access *access, struct error *error)
{
	const char *before = journalled(agent, JOURNAL_ACCESS_LOGINS);
	AUTO_FREE char *others = xstrdup(before ?: "");

	for (size_t i = 0; i < access->device_count; i++) {
		const struct access_device *device = &access->devices[i];
		AUTO_FREE char *word = xasprintf("%u:%u", device->major, device->minor);

		if (!is_nvidia_gpu(device->major, device->minor) && !words_include(others, word))
			REPLACE_PTR(others, xasprintf("%s%s%s", others, *others ? " " : "", word));
	}
	if (before && streq(before, others))
		return 0;
	return journal_replace_value(agent->journal, JOURNAL_ACCESS_LOGINS, JOURNAL_ACCESS_VALUE,
				     others, error);
}

int v1_journal(struct agent *agent, const struct gpu_access *access, struct error *error)
{
	int r = journal_remember_value(agent->journal, JOURNAL_ACCESS_PLACES, JOURNAL_ACCESS_VALUE,
				       "", error);

	return r < 0 || !access->denies_users ? r : journal_logins(agent, access, error);
}

/* That takes 254 writes, so user.slice, which is 0, and the jobs have it in turn. */
static bool is_thorough_for(const struct round *round, size_t turn)
{
	return round->thorough ||
		round->number % MAX(round->access.job_count + 1, THOROUGH_ROUNDS) == turn;
}

/* It goes on past a failure, and keeps the last. Whoever is allowed leaves before the denial. */
static int run_round(void *data, struct error *error)
{
	const struct round *round = data;
	const struct gpu_access *access = &round->access;
	int r = round->logins_to_allow ? v1_devices_allow_logins(round->logins_to_allow, error) : 0;

	if (!gpu_access_is_restricted(access))
		return v1_devices_release_all(error) ?: r;
	for (size_t i = 0; i < round->unwanted.count; i++)
		r = v1_devices_release(round->unwanted.paths[i], error) ?: r;
	for (size_t i = 0; i < access->job_count; i++) {
		const struct access_job *job = &access->jobs[i];
		bool thorough = is_thorough_for(round, i + 1);

		if (thorough || job->gpus ||
		    (round->number + job->id) % ISOLATION_SWEEP_ROUNDS == 0)
			r = v1_devices_keep_job(access, job, thorough, error) ?: r;
	}
	for (size_t i = 0; i < round->exempt_count; i++)
		r = v1_devices_keep_exempt(round->exempt_uids[i], error) ?: r;
	if (access->denies_users)
		r = v1_devices_deny_logins(access, is_thorough_for(round, 0), error) ?: r;
	return r;
}

static void on_round_done(struct agent *agent, void *owner, void *data, int r,
			  const struct error *error)
{
	const struct round *round = data;
	struct v1_state *state = owner;
	bool wanted = gpu_access_is_restricted(&round->access);

	isolation_report(agent, &state->announced, &round->access, r, error);
	state->has_failed = r < 0 || (state->has_failed && !round->thorough);
	/* New settings may have put it back in force meanwhile. */
	if (r < 0 || state->thorough_due)
		return;
	if (round->logins_to_allow)
		journal_forget(agent->journal, JOURNAL_ACCESS_LOGINS);
	if (!wanted)
		journal_forget(agent->journal, JOURNAL_ACCESS_PLACES);
}

static void find_exempt(struct round *round)
{
	AUTO_FREE char *everyone = xasprintf("%s/user.slice", cgroup_top());
	AUTO_PATH_LIST struct path_list slices = {};

	list_matching(everyone, "user-[0-9]*.slice", &slices);
	for (size_t i = 0; i < slices.count; i++) {
		uint64_t uid = strtoull(basename(slices.paths[i]) + strlen("user-"), NULL, 10);

		if (gpu_access_exempts(&round->access, uid))
			ARRAY_APPEND(round->exempt_uids, round->exempt_count, uid);
	}
}

static bool is_wanted(const struct round *round, const char *place)
{
	const char *name = basename(place), *uid = skip_prefix(name, "user-");
	uint64_t number = strtoull(uid ?: name, NULL, 10);

	for (size_t i = 0; uid && i < round->exempt_count; i++)
		if (round->exempt_uids[i] == number)
			return true;
	/* A job's id is the first thing in it. */
	return !uid && round->access.job_count &&
		bsearch(&number, round->access.jobs, round->access.job_count,
			sizeof(struct access_job), compare_u64);
}

/* Not by the worker, which would take the place of a job that starts meanwhile for one of these. */
static void find_unwanted(struct round *round)
{
	AUTO_PATH_LIST struct path_list places = {};

	list_subdirectories(V1_PLACES, &places);
	for (size_t i = 0; i < places.count; i++)
		if (!is_wanted(round, places.paths[i]) && host.files->rmdir(places.paths[i]) < 0)
			ARRAY_APPEND(round->unwanted.paths, round->unwanted.count,
				     xstrdup(places.paths[i]));
}

/* Returns whether they have changed. */
static bool note_devices(struct v1_state *state, const struct gpu_access *access)
{
	size_t size = access->device_count * sizeof(*access->devices);

	if (state->device_count == access->device_count &&
	    (!size || memcmp(state->devices, access->devices, size) == 0))
		return false;
	REPLACE_PTR(state->devices, size ? memcpy(xmalloc(size), access->devices, size) : NULL);
	state->device_count = access->device_count;
	return true;
}

void v1_follow(struct agent *agent, struct v1_state *state, struct gpu_access *access,
	       uint64_t number)
{
	static const struct work_steps steps = { LANE_LAUNCH, run_round, on_round_done,
						 free_round };
	const char *logins = journalled(agent, JOURNAL_ACCESS_LOGINS);
	bool wanted = gpu_access_is_restricted(access);
	struct error error;
	struct round *round;

	if (state->round || (!wanted && !logins && !journalled(agent, JOURNAL_ACCESS_PLACES)))
		return;
	if (wanted && v1_journal(agent, access, &error) < 0) {
		isolation_report(agent, &state->announced, access, -EIO, &error);
		return;
	}
	round = xcalloc(1, sizeof(*round));
	*round = (struct round){ *access, number, .thorough = note_devices(state, access) };
	*access = (struct gpu_access){};
	gpu_access_detach(&round->access);
	round->thorough |=
		state->thorough_due || (state->has_failed && number % THOROUGH_ROUNDS == 0);
	state->thorough_due = false;
	if (round->access.denies_users)
		find_exempt(round);
	else if (logins)
		round->logins_to_allow = xstrdup(logins);
	if (wanted)
		find_unwanted(round);
	work_start(agent, &state->round, &steps, state, round);
}

void v1_clear(struct v1_state *state)
{
	work_abandon(&state->round);
	free(state->devices);
}

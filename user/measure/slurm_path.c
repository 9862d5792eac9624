// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/slurm_path.h"

#include <fnmatch.h>

#define DIGITS "0123456789"
#define BASE32 DIGITS "ABCDEFGHJKMNPQRSTVWXYZ" /* Crockford's */
#define UNIQUE_ID_LENGTH 13

/* What the path so far has named. */
enum level {
	NOTHING,
	ROOT,
	SLICE,
	SCOPE,
	JOB,
	STEP,
	TASKS,
	V1_HIERARCHY,
	V1_SLURM,
	V1_USER,
	LEVELS
};

static bool matches(const char *name, const char *pattern)
{
	return fnmatch(pattern, name, 0) == 0;
}

/* Slurm's numbers have 32 bits, and no leading zeros. */
static uint64_t number_ending_at(const char *text, char end)
{
	size_t length = text ? strspn(text, DIGITS) : 0;
	uint64_t number;

	if (length == 0 || length > 10 || text[length] != end || (length > 1 && *text == '0'))
		return NO_VALUE;
	number = strtoull(text, NULL, 10);
	return number <= UINT32_MAX ? number : NO_VALUE;
}

static uint64_t number_after(const char *name, const char *prefix)
{
	return number_ending_at(skip_prefix(name, prefix), '\0');
}

static enum level enter_slice(enum level level, const char *name)
{
	if (streq(name, "slurmstepd.scope") || matches(name, "?*_slurmstepd.scope"))
		return SCOPE;
	/* Users can make cgroups in theirs, and must not make up jobs. */
	if (streq(name, "user.slice"))
		return NOTHING;
	if (level == ROOT && (streq(name, "memory") || streq(name, "freezer")))
		return V1_HIERARCHY;
	return matches(name, "?*.slice") ? SLICE : NOTHING;
}

static enum level enter_job(const char *name, struct slurm_path *path)
{
	bool is_unique_id = !path->is_v1 && *name == 's' && strlen(name + 1) == UNIQUE_ID_LENGTH &&
		strspn(name + 1, BASE32) == UNIQUE_ID_LENGTH;

	path->job_id = number_after(name, "job_");
	return path->job_id != NO_VALUE || is_unique_id ? JOB : NOTHING;
}

static enum level enter_step(const char *name, struct slurm_path *path)
{
	const char *step = skip_prefix(name, "step_");

	if (!step || !slurm_step_is_valid(step))
		return NOTHING;
	snprintf(path->step, sizeof(path->step), "%s", step);
	return path->is_v1 ? TASKS : STEP;
}

static enum level enter(enum level level, const char *name, struct slurm_path *path)
{
	switch (level) {
	case ROOT:
	case SLICE:
		return enter_slice(level, name);
	case V1_HIERARCHY:
		path->is_v1 = true;
		return streq(name, "slurm") || matches(name, "slurm_?*") ? V1_SLURM : NOTHING;
	case V1_SLURM:
		path->uid = number_after(name, "uid_");
		return path->uid == NO_VALUE ? NOTHING : V1_USER;
	case V1_USER:
	case SCOPE:
		return enter_job(name, path);
	case JOB:
		return enter_step(name, path);
	case STEP:
		return streq(name, "user") ? TASKS : NOTHING;
	default:
		return NOTHING;
	}
}

struct slurm_path slurm_path_parse(const char *path)
{
	static const struct slurm_path elsewhere = { .job_id = NO_VALUE, .uid = NO_VALUE };
	static const enum slurm_place places[LEVELS] = {
		[JOB] = SLURM_JOB,
		[TASKS] = SLURM_STEP,
	};
	AUTO_FREE char *names = xstrdup(path);
	struct slurm_path result = elsewhere;
	enum level level = ROOT;
	char *rest;

	for (char *name = strtok_r(names, "/", &rest); name; name = strtok_r(NULL, "/", &rest)) {
		level = enter(level, name, &result);
		if (level == NOTHING)
			return elsewhere;
		if (level == JOB)
			result.job_length = name - names + strlen(name);
	}
	result.place = places[level] ?: SLURM_ABOVE;
	return result;
}

bool slurm_path_is_inside(const char *path)
{
	return strstr(path, "slurmstepd.scope/") || skip_prefix(path, "/freezer/slurm");
}

uint64_t slurm_title_job_id(const char *title)
{
	return number_ending_at(skip_prefix(title, "slurmstepd: ["), '.');
}

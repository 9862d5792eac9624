// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Every stored field of a job comes back as it was stored. */

#include "agent/jobs/fields.h"
#include "agent/jobs/format.h"
#include "agent/scenario.h"
#include "agent/sources/sources.h"

static const struct boot_id this_boot = { "this" };

static const char first_releases_keys[] =
	"admitted_cap_watts admitted_khz anon_before_push_bytes anon_peak_bytes asked_to_leave "
	"boot_id boot_time_ns cause cgroup charged_cpu_ns claimant_job claimant_step client_pid "
	"client_start_ticks cpu_freq cpu_ns cpus displaced_by due_mib due_millicpus "
	"due_milliwatts end_time_ns energy_joules energy_modelled exit_code extra_swap_bytes "
	"frozen has_own_cpus high_lifted holds id incomplete kill_at_ns leader_pid "
	"leader_start_ticks limited_by_administrator limits_basis managers_memory_high "
	"managers_memory_max managers_swap_max mem_bytes memory_high memory_max "
	"memory_peak_bytes memsw name next_step no_wait oom_comm oom_kills oom_pid oom_reported "
	"owed own_cpus owner_unknown parent_cgroup power_quota_cpus priority processes protect "
	"queue ran_ns reason reported_status running_since_ns slurm_cpus slurm_job_id "
	"slurm_nodes slurm_partition slurm_qos slurm_sets_frequency slurm_spared_holds "
	"slurm_spared_until_ns source standing_since_ns start_time_ns state step steps "
	"submit_time_ns suspensions swap_max swap_peak_bytes throttled_ns time_ns uid verdict "
	"version warn_signal warned_ns written_memory_high written_memory_max written_swap_max ";

/* No two numbers get the same value, so a key that is used twice shows. */
static void fill(const struct field *field, void *member, unsigned serial)
{
	switch (field->type) {
	case FIELD_REAL:
		*(double *)member = serial + 0.25;
		break;
	case FIELD_FLAG:
		*(bool *)member = true;
		break;
	case FIELD_CHOICE:
		*(int *)member = 1 + (int)(serial % 2);
		break;
	case FIELD_TEXT:
		free(*(char **)member);
		*(char **)member = xasprintf(CGROUPS "/\"é\n%u", serial);
		break;
	case FIELD_LIST:
		json_decref(*(json_t **)member);
		*(json_t **)member = json_pack("[s, o]", "word", json_sprintf("%u", serial));
		break;
	case FIELD_OBJECT:
		json_decref(*(json_t **)member);
		*(json_t **)member = json_pack("{s:o}", "key", json_sprintf("%u", serial));
		break;
	case FIELD_SHORT_NAME:
		snprintf(member, SHORT_NAME_BYTES, "name %u", serial);
		break;
	case FIELD_INTEGER:
		*(int64_t *)member = -(int64_t)serial;
		break;
	default:
		*(uint64_t *)member = (UINT64_C(1) << 55) + serial; /* more than a double holds */
	}
}

static void fill_all(const struct field *fields, struct group *group, unsigned *serial)
{
	for (const struct field *field = fields; field && field->type; field++)
		if (field->stored && group_has_field(group, field))
			fill(field, field_in(field, group), ++*serial);
}

static bool is_same(const struct field *field, const void *before, const void *after)
{
	if (field->type == FIELD_TEXT)
		return streq(*(char *const *)before, *(char *const *)after ?: "");
	if (field->type == FIELD_LIST || field->type == FIELD_OBJECT)
		return json_equal(*(json_t *const *)before, *(json_t *const *)after);
	return memcmp(before, after, field_member_size(field)) == 0;
}

static void assert_same(const struct field *fields, const struct group *a, const struct group *b)
{
	for (const struct field *field = fields; field && field->type; field++) {
		const void *before = field_in(field, a), *after = field_in(field, b);

		if (!field->stored || !group_has_field(a, field))
			continue;
		if (!is_same(field, before, after))
			fail_msg("%s of a job from %s comes back changed", field->stored,
				 a->job->source->name);
	}
}

static struct job *filled_job(const struct job_source *source)
{
	struct job *job = job_new(7, source, &this_boot);
	unsigned serial = 0;

	step_new(job, 0);
	step_new(job, 3);
	for_each_group(group, job)
		fill_all(job_fields, group, &serial);
	fill_all(source->fields, &job->group, &serial);
	for_each_step(step, job)
		for (int i = 0; i < LIVE_RESOURCES; i++)
			step->schedule.notes.due.of[i] = ++serial;
	return job;
}

static void assert_round_trip(const struct job_source *source)
{
	struct job *job = filled_job(source), *loaded = NULL;
	AUTO_JSON json_t *stored = job_to_stored(job);
	AUTO_FREE char *text = json_dumps(stored, 0);
	AUTO_JSON json_t *parsed = json_loads(text, 0, NULL);
	struct error error;

	if (job_from_stored(parsed, job_sources, &this_boot, &loaded, &error) < 0)
		fail_msg("%s", error.text);
	assert_ptr_equal(loaded->source, source);
	assert_same(job_fields, &job->group, &loaded->group);
	assert_same(source->fields, &job->group, &loaded->group);
	for_each_step(step, job) {
		const struct step *twin = job_find_step(loaded, step->group.step);

		assert_same(job_fields, &step->group, &twin->group);
		assert_memory_equal(&step->schedule.notes.due, &twin->schedule.notes.due,
				    sizeof(struct amount));
	}
	job_free(job);
	job_free(loaded);
}

SCENARIO(every_stored_field_of_every_source_comes_back)
{
	boot();
	for (const struct job_source *const *source = job_sources; *source; source++)
		assert_round_trip(*source);
}

SCENARIO(every_key_of_the_first_release_is_still_stored)
{
	AUTO_JSON json_t *keys = json_object();
	AUTO_FREE char *list = xstrdup(first_releases_keys);
	char *rest = NULL;

	boot();
	for (const struct job_source *const *source = job_sources; *source; source++) {
		struct job *job = filled_job(*source);
		AUTO_JSON json_t *stored = job_to_stored(job);

		json_object_update(keys, stored);
		json_object_update(keys, json_array_get(json_object_get(stored, "steps"), 0));
		job_free(job);
	}
	for (char *key = strtok_r(list, " ", &rest); key; key = strtok_r(NULL, " ", &rest))
		if (!json_object_get(keys, key))
			fail_msg("%s is no longer stored", key);
}

int main(int argc, char **argv)
{
	return scenarios_run(argc, argv, NULL);
}

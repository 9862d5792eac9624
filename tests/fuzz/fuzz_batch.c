// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * What a submitted job is made of: an array, dependencies, GPUs as Slurm asks for them, its tasks'
 * marks, a reference to it, and what its launcher reads. Each parser is given the whole input.
 */

#include "agent/jobs/marks.h"
#include "base/credentials.h"
#include "base/job_name.h"
#include "config/sbatch.h"
#include "fuzz/fuzz.h"
#include "fuzz/mutator.h"
#include "launch/environment.h"
#include "policy/array.h"
#include "policy/dependency.h"

#define MOST_TASKS 2000

void fuzz_setup(void)
{
	mutator_add_keys(
		"version command environment script directory output error_output input affinity "
		"submit_directory umask append slurm_tasks slurm_tasks_per_node "
		"slurm_cpus_per_task "
		"slurm_cpus slurm_mem_per_cpu_bytes uid gid groups account nice limits "
		"no_new_privileges capability_bound");
}

/* A second opinion on a text that has been accepted, which walks each range in full. */
static void check_has_indexes(const struct array *array, const char *text)
{
	AUTO_FREE bool *named = xcalloc(array->tasks, sizeof(*named));

	for (char *next = (char *)text; *next && *next != '%'; next += *next == ',') {
		uint64_t first = strtoull(next, &next, 10);
		uint64_t last = *next == '-' ? strtoull(next + 1, &next, 10) : first;
		uint64_t step = *next == ':' ? strtoull(next + 1, &next, 10) : 1;

		check(strchr(",%", *next) && step > 0);
		for (uint64_t index = first; index <= last; index += step) {
			check(array_position_of(array, index) < array->tasks);
			named[array_position_of(array, index)] = true;
		}
	}
	check(!memchr(named, false, array->tasks));
}

static void try_array(const char *text)
{
	CLEANUP(array_clear) struct array array = {}, again = {};
	AUTO_FREE char *written = NULL;
	struct error error;

	if (!accepted(&error, array_parse(text, MOST_TASKS, &array, &error)))
		return;
	check(array.tasks > 0 && array.tasks <= MOST_TASKS);
	check_has_indexes(&array, text);
	written = array_format(&array, SIZE_MAX);
	check(array_parse(written, MOST_TASKS, &again, &error) == 0 && again.tasks == array.tasks);
	for (uint64_t i = 0; i < array.tasks; i++) {
		uint32_t index = array_index_at(&array, i);

		check(index <= ARRAY_INDEX_LIMIT && index == array_index_at(&again, i));
		check(i == 0 || index > array_index_at(&array, i - 1));
	}
}

static void try_dependencies(const char *text)
{
	struct dependencies all = {};
	struct error error;

	if (accepted(&error, dependencies_parse(text, &all, &error))) {
		AUTO_FREE char *explained = dependencies_explain(&all);

		check(all.count > 0 && all.count <= DEPENDENCIES_LIMIT && *explained);
		check(all.any == (strchr(text, '?') != NULL));
		check(dependencies_state(&all) == DEPENDENCY_PENDING);
		all.list[0].state = DEPENDENCY_NEVER;
		check((dependencies_state(&all) == DEPENDENCY_NEVER) ==
		      (!all.any || all.count == 1));
		for (size_t i = 0; i < all.count; i++)
			check(strcasestr(text, dependency_kind_names[all.list[i].kind]));
	}
	free(all.list);
}

static void try_gpus(const char *text)
{
	struct sbatch_gpus gpus = {};
	struct error error;

	if (accepted(&error, sbatch_parse_gpus(text, &gpus, &error)))
		check(gpus.count >= 0 && (!gpus.typed || strchr(text, ':')));
	if (accepted(&error, sbatch_parse_gres(text, &gpus, &error)))
		check(gpus.count >= 0 && (gpus.count == 0 || strcasestr(text, "gpu")));
}

static void try_marks(const char *text)
{
	CLEANUP(marks_clear) struct marks marks = {}, again = {};
	AUTO_FREE char *written = NULL;
	uint64_t tasks = 0;

	for (const char *word = text; word; word = strchr(word + (*word != '\0'), ' '))
		tasks += strtoull(word, NULL, 10);
	tasks = CLAMP(tasks, 1, MOST_TASKS);
	if (marks_parse(text, tasks, &marks) < 0)
		return;
	check(marks.waiting + marks.running + marks.completed + marks.failed == tasks);
	check((marks_next_waiting(&marks, 0) == NO_VALUE) == (marks.waiting == 0));
	written = marks_format(&marks);
	check(marks_parse(written, tasks, &again) == 0 && again.run_count == marks.run_count);
	for (uint64_t i = 0; i < tasks; i++)
		check(marks_get(&marks, i).state == marks_get(&again, i).state &&
		      marks_get(&marks, i).number == marks_get(&again, i).number);
}

static void try_reference(const char *text)
{
	struct slurm_reference slurm, again;
	struct slurm_label label;
	uint64_t array, index;

	check(job_reference_is_id(text) + job_reference_is_task(text, &array, &index) +
		      job_reference_is_slurm(text, &slurm) <=
	      1);
	if (!job_reference_is_slurm(text, &slurm) || slurm.het_offset != NO_VALUE)
		return;
	label = slurm_label(slurm.id, slurm.array_index == NO_VALUE ? NO_VALUE : slurm.id,
			    slurm.array_index, *slurm.step ? slurm.step : NULL);
	check(job_reference_is_slurm(label.text, &again) && again.id == slurm.id &&
	      again.array_index == slurm.array_index && streq(again.step, slurm.step));
}

/* Whatever the user has submitted, the job learns its own id and writes to an absolute path. */
static void check_launch(const struct payload *payload)
{
	const struct launch_facts facts = { { 7, 5, 2, "a/%j", "alice", "n1" },
					    "default",
					    .cpus = 2,
					    .mem_bytes = GIB,
					    .threads = 2 };
	AUTO_FREE char *path = output_name(payload->output, "/home", &facts.of);
	char **own = environ;

	check(*path == '/');
	environment_set(payload, &facts);
	check(streq(getenv("BALLAST_JOB_ID"), "7"));
	check(streq(getenv("SLURM_JOB_ID") ?: "", payload->submit_directory ? "7" : ""));
	environ = own;
}

static void try_payload(const char *text)
{
	CLEANUP(payload_clear) struct payload payload = {}, again = {};
	AUTO_FREE char *written = NULL, *rewritten = NULL;
	struct error error;

	if (!accepted(&error, payload_decode(text, &payload, &error)))
		return;
	check(payload_encode(&payload, &written, &error) == 0);
	check(payload_decode(written, &again, &error) == 0);
	check(payload_encode(&again, &rewritten, &error) == 0 && streq(written, rewritten));
	check_launch(&payload);
}

/* No number wraps around to root's. */
static void try_credentials(const char *text)
{
	CLEANUP(credentials_clear) struct credentials credentials = {}, again = {};
	AUTO_JSON json_t *given = json_loads(text, 0, NULL), *written = NULL, *rewritten = NULL;

	if (credentials_from_json(given, &credentials) < 0)
		return;
	check(credentials.uid == json_get_u64(given, "uid") && credentials.uid != (uid_t)-1);
	check(credentials.gid == json_get_u64(given, "gid") && credentials.gid != (gid_t)-1);
	written = credentials_to_json(&credentials);
	check(json_equal(json_object_get(written, "groups"), json_object_get(given, "groups")) ||
	      credentials.group_count == 0);
	check(credentials_from_json(written, &again) == 0);
	rewritten = credentials_to_json(&again);
	check(json_equal(written, rewritten));
}

void fuzz_one(char *text, size_t size)
{
	try_array(text);
	try_dependencies(text);
	try_gpus(text);
	try_marks(text);
	try_reference(text);
	try_payload(text);
	try_credentials(text);
}

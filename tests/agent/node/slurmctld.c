// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/node/slurmctld.h"

#include "agent/node/parts.h"
#include "base/clock.h"

struct sim_slurmctld slurmctld;
static json_t *rows; /* by job id */

void tell_slurmctld(unsigned job, const char *format, ...)
{
	AUTO_FREE char *fields = format_arguments(format), *text = xasprintf("{%s}", fields);
	const char *id = sim_text("%u", job);
	AUTO_JSON json_t *changes = NULL;

	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	changes = json_loads(text, 0, NULL);
	rows = rows ?: json_object();
	if (!json_object_get(rows, id))
		json_object_set_new(rows, id,
				    json_pack("{s:i, s:i, s:i, s:s, s:I, s:i, s:i, s:s}", "job_id",
					      job, "uid", ALICE, "restart_count", 0, "state",
					      "RUNNING", "start_time",
					      (json_int_t)(realtime_ns() / NS_PER_SEC), "nodes", 1,
					      "array_job_id", job, "partition", "main"));
	if (json_object_update(json_object_get(rows, id), changes) < 0)
		abort();
}

void slurmctld_forgets(unsigned job)
{
	json_object_del(rows, sim_text("%u", job));
}

static void add_rows(json_t *found, const json_t *question)
{
	uint64_t id = json_get_u64(question, "id");
	size_t packed = 0, i;
	json_t *row, *wanted;
	const char *key;

	json_object_foreach(rows, key, row) {
		if (json_get_u64(row, "job_id") != id && json_get_u64(row, "array_job_id") != id)
			continue;
		packed++;
		json_array_foreach(json_object_get(question, "jobs"), i, wanted)
			if (json_equal(wanted, json_object_get(row, "job_id")))
				json_array_append(found, row);
	}
	slurmctld.most_rows = MAX(slurmctld.most_rows, packed);
}

json_t *sim_slurmctld_answer(const json_t *request, bool as_root)
{
	const json_t *questions = json_object_get(request, "questions"), *question;
	json_t *found;
	size_t i;

	slurmctld.questions +=
		slurmctld.hangs || slurmctld.is_down ? 1 : json_array_size(questions);
	if (slurmctld.hangs)
		return NULL;
	if (slurmctld.is_down)
		return json_pack("{s:[], s:i, s:s}", "jobs", "answered", 0, "trouble",
				 "Unable to contact slurm controller");
	found = json_array();
	json_array_foreach(questions, i, question)
		if (as_root || !slurmctld.hides_jobs)
			add_rows(found, question);
	return json_pack("{s:o, s:i}", "jobs", found, "answered", (int)json_array_size(questions));
}

void sim_slurmctld_clear(void)
{
	json_decref(TAKE_PTR(rows));
	slurmctld = (struct sim_slurmctld){};
}

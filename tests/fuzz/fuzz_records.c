// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Task lines, Slurm's cgroup paths, history's series and requests, the cluster's records, base64,
 * addresses, readings of GPUs and users' text. Each is given the whole input.
 */

#include <sys/mman.h>

#include "base/address.h"
#include "base/gpu.h"
#include "base/job_name.h"
#include "base/task_line.h"
#include "base/text.h"
#include "cluster/base64.h"
#include "cluster/records.h"
#include "fuzz/fuzz.h"
#include "fuzz/mutator.h"
#include "history/database.h"
#include "history/lines.h"
#include "history/query.h"
#include "history/usage_split.h"
#include "measure/slurm_path.h"
#include "policy/gpus.h"

#define ASKING_UID 2001

static char *database_path;

static void check_task_survives(const struct task *task)
{
	AUTO_FREE char *line = xcalloc(TASK_LINE_BYTES + 1, 1);
	AUTO_FREE char *name = text_valid_utf8(task->comm);
	struct task again;

	*task_write_line(line, task) = '\0';
	check(task_read_line(line, &again) && streq(again.comm, name));
	check(memcmp(&again.pid, &task->pid, sizeof(again) - offsetof(struct task, pid)) == 0);
	task_write_object(line, task);
}

static void try_task_line(const char *text)
{
	struct task task = {};

	/* A process can give itself any name. */
	strncpy(task.comm, text, 15);
	check_task_survives(&task);
	if (task_read_line(text, &task))
		check_task_survives(&task);
}

static void try_slurm_path(const char *text)
{
	struct slurm_path path = slurm_path_parse(text), of_job;
	AUTO_FREE char *job = xasprintf("%.*s", (int)path.job_length, text);
	uint64_t id = slurm_title_job_id(text);

	check(id <= UINT32_MAX || id == NO_VALUE);
	if (path.place != SLURM_JOB && path.place != SLURM_STEP)
		return;
	check(!strstr(text, "/user.slice/") && (path.place == SLURM_STEP) == (path.step[0] != 0));
	of_job = slurm_path_parse(job);
	check(of_job.place == SLURM_JOB && of_job.job_id == path.job_id && of_job.uid == path.uid);
}

static void check_series_survives(const struct series *series)
{
	uint8_t encoded[SERIES_ENCODED_LIMIT_BYTES];
	struct series again;

	check(series_decode(encoded, series_encode(series, encoded), &again) == 0);
	check(again.count == series->count && again.width_shift == series->width_shift);
	check(memcmp(again.points, series->points, again.count * sizeof(again.points[0])) == 0);
}

static void try_series(const char *bytes, size_t size)
{
	struct series series;
	struct sample sample;

	if (series_decode((const uint8_t *)bytes, size, &series) < 0)
		return;
	check_series_survives(&series);
	json_decref(series_to_json(&series));
	for (; size >= sizeof(sample); size -= sizeof(sample))
		series_add(&series, memcpy(&sample, bytes + size - sizeof(sample), sizeof(sample)));
	check_series_survives(&series);
}

/* What the agent sends ballast-history reads the same once it is written. */
static void try_sample_lines(const char *text)
{
	AUTO_FREE char *copy = xstrdup(text), *written = NULL;
	struct gpu_sample gpus = {}, gpus_again = {};
	struct sample sample = {}, again = {};
	uint64_t id = sample_line_parse(copy, &sample);
	size_t size;
	FILE *out = text_stream(&written, &size);

	sample_line_print(out, id, &sample);
	gpu_line_print(out, gpu_line_parse(copy, &gpus), &gpus);
	fclose(out);
	check(sample_line_parse(written + strlen(SAMPLE_LINE), &again) == id);
	check(gpu_line_parse(strstr(written, GPU_LINE) + strlen(GPU_LINE), &gpus_again) == id);
	check(!memcmp(&sample, &again, sizeof(again)) && !memcmp(&gpus, &gpus_again, sizeof(gpus)));
}

static void try_cluster_records(const json_t *record)
{
	struct ledger_entry entry = entry_parse(record), entry_again;
	AUTO_JSON json_t *written = entry_record(&entry), *rewritten = NULL;
	struct node_report report;

	entry_again = entry_parse(written);
	check(entry.charge_mw >= entry.grant_mw && entry.grant_mw >= 0);
	check(memcmp(&entry, &entry_again, sizeof(entry)) == 0);
	if (!report_parse(record, &report))
		return;
	check(report.level_count <= DEMAND_LEVELS_LIMIT && report_wanted(&report) >= 0);
	json_decref(written);
	written = report_record(&report);
	check(report_parse(written, &report));
	rewritten = report_record(&report);
	check(json_equal(written, rewritten));
}

/* One job of the user who asks, and one of root's. */
void fuzz_setup(void)
{
	AUTO_DATABASE sqlite3 *database = NULL;
	struct error error;

	mutator_add_keys("job uid user name states since until limit by sort zone days serial "
			 "watts priority");
	database_path = xasprintf("%s/history.db", fuzz_scratch);
	check(database_open(database_path, DATABASE_WRITE, &database, &error) == 0);
	for (int id = 1; id <= 2; id++) {
		AUTO_JSON json_t *job =
			json_pack("{si si ss ss ss si si si}", "id", id, "uid",
				  id == 1 ? ASKING_UID : 0, "name", id == 1 ? "own" : "hidden",
				  "state", "completed", "queue", "default", "start_time", 100,
				  "end_time", 300000, "cpu_ns", id == 1 ? 1000 : 1000000);

		check(database_add_job(database, job, &(struct series){}, &error) == 0);
	}
}

/* It is always answered, and never with another user's job. */
static void try_history_request(const json_t *request)
{
	AUTO_CLOSE int fd = memfd_create("answer", MFD_CLOEXEC);
	AUTO_FCLOSE FILE *answer = fdopen(dup(fd), "r");
	int r = query_answer(&(struct query){
		.path = database_path, .request = request, .only_uid = ASKING_UID, .fd = fd });
	bool ended = false;

	check(r != -EBADMSG);
	rewind(answer);
	while (!ended) {
		AUTO_JSON json_t *line = json_loadf(answer, JSON_DISABLE_EOF_CHECK, NULL);

		check(line);
		ended = json_object_get(line, r < 0 ? "error" : "result");
		check(json_get_u64(json_object_get(line, ended ? "result" : "job"), "uid") != 0);
		check(!(json_number_value(json_at(
				line, ended ? "result.total.cpu_ns" : "sum.cpu_ns")) > 1000));
	}
}

/* However odd a job's figures and its series are, the parts of a split add up to it. */
static void try_split(const char *bytes, size_t size)
{
	struct usage_row row = { .end_ms = 1 + (int64_t)size * 1000 };
	double before[FIGURE_COUNT], after[FIGURE_COUNT];
	struct usage_split split;
	struct series series;

	series_decode((const uint8_t *)bytes, size, &series);
	for (int i = 0; i < FIGURE_COUNT; i++)
		row.figures[i] = 1e9;
	usage_split_init(&split, &row, &series);
	usage_split_figures(&split, &row, 0, row.end_ms / 3, before);
	usage_split_figures(&split, &row, row.end_ms / 3, row.end_ms, after);
	for (int i = 0; i < FIGURE_COUNT; i++)
		check(before[i] >= 0 && after[i] >= 0 && fabs(before[i] + after[i] - 1e9) < 1);
}

static void try_texts(const char *text)
{
	AUTO_FREE char *encoded = base64_encode(text), *decoded = base64_decode(encoded);
	AUTO_FREE char *printable = text_printable(text), *name = job_name_for(text);
	AUTO_JSON json_t *string = json_text(text);
	union address address;
	struct error error;

	check(streq(decoded, text));
	free(base64_decode(text));
	check(json_is_string(string));
	for (const unsigned char *byte = (unsigned char *)printable; *byte; byte++)
		check(*byte >= ' ' && *byte != 0x7f);
	check(text_bytes_fitting(printable, text_width(printable)) == strlen(printable));
	check(job_name_check(name, &error) == 0);
	if (accepted(&error, parse_address(text, &address, &error)))
		check(strlen(text) < ADDRESS_TEXT_BYTES);
}

/* What is accepted is safe to put in a list with commas, and reads the same once it is written. */
static void try_gpu_reading(const json_t *value)
{
	CLEANUP(gpu_reading_clear) struct gpu_reading reading = {}, again = {};
	AUTO_JSON json_t *written = NULL, *rewritten = NULL;
	struct error error;

	if (gpu_reading_from_json(value, &reading, &error) < 0)
		return;
	check(!strpbrk(reading.uuid ?: "", ",/ \n") && !(reading.utilization > 1));
	written = gpu_reading_to_json(&reading);
	check(gpu_reading_from_json(written, &again, &error) == 0);
	rewritten = gpu_reading_to_json(&again);
	check(json_equal(written, rewritten));
}

void fuzz_one(char *text, size_t size)
{
	AUTO_JSON json_t *value = json_loadb(text, size, 0, NULL);

	try_task_line(text);
	try_slurm_path(text);
	try_series(text, size);
	try_split(text, size);
	try_sample_lines(text);
	json_decref(usage_entry(value, 1e9));
	try_texts(text);
	try_cluster_records(value);
	try_gpu_reading(value);
	check(gpu_ids_parse(text) <= INT64_MAX);
	if (json_get_text(value, "op"))
		try_history_request(value);
}

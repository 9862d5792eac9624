// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's helper programs. The one for history keeps the records that it is sent. */

#include "agent/node/gpus.h"
#include "agent/node/parts.h"
#include "agent/node/recording.h"
#include "agent/node/slurmctld.h"
#include "base/gpu.h"
#include "base/job_name.h"
#include "history/lines.h"
#include "recording/lines.h"

struct helper {
	LIST_ENTRY(helper) link;
	struct sim_process *process;
	const char *command;
	int fd, passed_fd;
	bool as_root; /* ballast-slurm */
	char *unfinished_line;
	json_t *unanswered; /* by ballast-gpu */
	uint64_t jobs, unwritten, requests;
};

static LIST_HEAD(, helper) helpers;
static json_t *records;
static struct series first_series;

json_t *history_records(void)
{
	return records = records ?: json_array();
}

json_t *history_series(const json_t *record)
{
	struct series series = first_series;

	series_finish(&series, record, (double)sim_clock_ns(CLOCK_REALTIME) / NS_PER_SEC);
	return series_to_json(&series);
}

static void keep_sample(const char *line)
{
	AUTO_FREE char *text = xstrdup(line);
	struct sample sample;

	if (sample_line_parse(text, &sample) == 1)
		series_add(&first_series, &sample);
}

static void revise_record(json_t *known, json_t *record)
{
	const char *key;
	json_t *value;

	json_object_foreach(record, key, value)
		if (json_get_text(record, "slurm_state") &&
		    (skip_prefix(key, "slurm_") || streq(key, "state") || streq(key, "reason") ||
		     streq(key, "exit_code")))
			json_object_set(known, key, value);
}

/* The real database tells jobs apart by these two, and keeps the first that it is sent. */
static void keep_record(const char *text)
{
	AUTO_JSON json_t *record = json_loads(text, 0, NULL);
	json_t *known;
	size_t i;

	json_array_foreach(history_records(), i, known) {
		if (json_get_u64(known, "id") != json_get_u64(record, "id") ||
		    json_get_real(known, "submit_time") != json_get_real(record, "submit_time"))
			continue;
		revise_record(known, record);
		return;
	}
	sim_trace("history", "has job %" PRIu64 " (%s): %s", json_get_u64(record, "id"),
		  json_get_text(record, "name"), json_get_text(record, "state"));
	json_array_append(records, record);
}

static void say(int fd, json_t *message)
{
	AUTO_FREE char *line = json_line(message);

	json_decref(message);
	send(fd, line, strlen(line), MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* With no message, it sends only a forged one. */
static void report(const struct helper *helper, json_t *message)
{
	const char *forged = faults.forged_reply ? faults.forged_reply(helper->command) : NULL;

	if (forged) {
		send(helper->fd, sim_text("%s\n", forged), strlen(forged) + 1,
		     MSG_NOSIGNAL | MSG_DONTWAIT);
		json_decref(message);
	} else if (message) {
		say(helper->fd, message);
	}
}

static bool names_slurm_job(const json_t *message)
{
	const char *text = json_get_text(json_object_get(message, "request"), "job") ?: "";
	struct slurm_reference reference;
	json_t *record;
	size_t i;

	json_array_foreach(history_records(), i, record)
		if (job_reference_is_slurm(text, &reference) &&
		    json_get_u64(record, "slurm_job_id") == reference.id)
			return true;
	return false;
}

/* Its answer is what it was handed, so that a test sees what the real one would go by. */
static void answer(struct helper *helper, const char *text)
{
	json_t *message = json_loads(text, 0, NULL);

	helper->requests++;
	say(helper->passed_fd,
	    json_pack("{s:{s:o, s:s*}}", "result", "handed_to_history", message, "source",
		      names_slurm_job(message) ? "slurm" : NULL));
	close_and_reset(&helper->passed_fd);
}

static void take_line(struct helper *helper, const char *line)
{
	if (streq(helper->process->name, GPU_HELPER)) {
		helper->unanswered = json_loads(line, 0, NULL);
		return;
	}
	if (streq(helper->process->name, RECORDING_HELPER)) {
		json_t *reply = sim_recording_take(line, &helper->passed_fd);

		if (reply)
			report(helper, reply);
		return;
	}
	if (streq(helper->process->name, "ballast-hook"))
		report(helper, NULL);
	if (skip_prefix(line, SAMPLE_LINE))
		keep_sample(line + strlen(SAMPLE_LINE));
	if (streq(helper->process->name, "ballast-slurm")) {
		AUTO_JSON json_t *request = json_loads(line, 0, NULL);
		json_t *reply = sim_slurmctld_answer(request, helper->as_root);

		if (reply)
			report(helper, reply);
		return;
	}
	if (skip_prefix(line, REQUEST_LINE)) {
		answer(helper, line + strlen(REQUEST_LINE));
	} else if (!skip_prefix(line, JOB_LINE)) {
		return;
	} else if (faults.history_disk_full) {
		helper->unwritten++;
	} else {
		helper->jobs++;
		keep_record(line + strlen(JOB_LINE));
	}
	report(helper,
	       json_pack("{s:s?, s:I, s:I, s:I, s:i, s:i}", "trouble",
			 faults.history_disk_full ? "the disk is full" : NULL, "requests",
			 (json_int_t)helper->requests, "jobs_done", (json_int_t)helper->jobs,
			 "unwritten", (json_int_t)helper->unwritten, "lost", 0, "bytes", 4096));
}

static void end_helper(struct helper *helper)
{
	sim_exit(helper->process, 0);
	close_and_reset(&helper->fd);
	close_and_reset(&helper->passed_fd);
	free(helper->unfinished_line);
	json_decref(helper->unanswered);
	LIST_REMOVE(helper, link);
}

/* Returns whether it did anything. */
static bool run_helper(struct helper *helper)
{
	char control[CMSG_SPACE(sizeof(int))] __attribute__((aligned(sizeof(size_t))));
	char piece[16 * KIB], *line, *end;
	struct msghdr message = { .msg_iov = &(struct iovec){ piece, sizeof(piece) },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	ssize_t n = recvmsg(helper->fd, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	AUTO_FREE char *text = NULL;

	if (helper->process->exited || n == 0 || (n < 0 && errno != EAGAIN)) {
		end_helper(helper);
		return true;
	}
	if (n < 0)
		return false;
	if (CMSG_FIRSTHDR(&message))
		memcpy(&helper->passed_fd, CMSG_DATA((struct cmsghdr *)control), sizeof(int));
	text = xasprintf("%s%.*s", helper->unfinished_line ?: "", (int)n, piece);
	for (line = text; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		take_line(helper, line);
	}
	free(helper->unfinished_line);
	helper->unfinished_line = xstrdup(line);
	return true;
}

/* While it is in a call to the driver, it notices nothing else. */
static bool run_gpu_call(struct helper *helper)
{
	bool exits = helper->process->exited;
	json_t *reply = exits ? NULL : sim_gpu_answer(helper->unanswered, &exits);

	if (reply) {
		json_decref(TAKE_PTR(helper->unanswered));
		report(helper, reply);
	}
	if (exits)
		end_helper(helper);
	return reply || exits;
}

static bool hangs(const struct helper *helper)
{
	return streq(helper->process->name, RECORDING_HELPER) ? sim_recording()->hangs :
								faults.history_hangs;
}

bool sim_run_helpers(void)
{
	struct helper *helper;

	sim_gpus_follow_time();
	LIST_FOREACH(helper, &helpers, link)
		if (helper->unanswered ?
			    run_gpu_call(helper) :
			    (!hangs(helper) || helper->process->exited) && run_helper(helper))
			return true;
	return false;
}

/* Each reads what it has been sent, and then finds that its agent has gone. */
void sim_cut_off_helpers(void)
{
	while (sim_run_helpers())
		continue;
	while (!LIST_EMPTY(&helpers))
		end_helper(LIST_FIRST(&helpers));
}

int sim_spawn_helper(char *const *argv, int *ret_pidfd, struct error *error)
{
	const char *command = argv[0];
	struct helper *helper;
	int ends[2];

	sim_may_block("starting a helper");
	if (faults.no_helpers || sim_agent_state == AGENT_DYING ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return error_errno(error, -ENOENT, "cannot start %s", argv[0]);
	for (char *const *word = argv + 1; *word; word++)
		command = **word ? sim_text("%s %s", command, *word) : command;
	if (!streq(argv[0], RECORDING_HELPER))
		sim_trace("helper", "%s", command);
	helper = sim_new(struct helper);
	*helper = (struct helper){ .process = sim_fork(ROOT, argv[0], (struct sim_work){}),
				   .command = sim_text("%s", command),
				   .fd = ends[1],
				   .passed_fd = -1,
				   .as_root = streq(argv[1] ?: "", "root") };
	LIST_INSERT_HEAD(&helpers, helper, link);
	if (streq(argv[0], RECORDING_HELPER))
		report(helper, sim_recording_greeting());
	*ret_pidfd = sim_open_pidfd(helper->process);
	return ends[0];
}

struct sim_process *helper_process(const char *name)
{
	struct helper *helper;

	LIST_FOREACH(helper, &helpers, link)
		if (streq(helper->process->name, name))
			return helper->process;
	return NULL;
}

void sim_helpers_clear(void)
{
	json_decref(TAKE_PTR(records));
	memset(&first_series, 0, sizeof(first_series));
	sim_gpus_clear();
	sim_recording_clear();
	sim_slurmctld_clear();
}

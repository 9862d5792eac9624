// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A job that takes memory and gives it back at once, started as ballast run starts any. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "apply/cgroup_memory.h"
#include "apply/cgroup_tree.h"
#include "base/process.h"
#include "cli/probe/parts.h"
#include "command/view.h"

#define REQUEST_BYTES (256 * MIB)
#define SPIKE_US 40000

/* Told through the gate how much to take. */
static __attribute__((noreturn)) void spike(int gate, size_t page_bytes)
{
	volatile char *memory;
	uint64_t bytes;

	if (read(gate, &bytes, sizeof(bytes)) != sizeof(bytes))
		_exit(EXIT_FAILURE);
	memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		_exit(EXIT_FAILURE);
	for (size_t at = 0; at < bytes; at += page_bytes)
		memory[at] = 1;
	usleep(SPIKE_US);
	munmap((void *)memory, bytes);
	_exit(EXIT_SUCCESS);
}

/* The next message that has that key, or the job's end. */
static int await_message(struct client *client, const char *key, json_t **ret, struct error *error)
{
	for (;;) {
		AUTO_JSON json_t *message = NULL;
		int r = client_receive(client, &message, error);

		if (r == -EBUSY)
			return error_set(error, r,
					 "it would have to wait; ballast events says why");
		if (r < 0)
			return r;
		if (json_object_get(message, key)) {
			*ret = json_incref(json_object_get(message, key));
			return 0;
		}
		if (json_object_get(message, "finished"))
			return error_set(
				error, -EIO, "it %s",
				field_text(json_object_get(message, "finished"), "reason"));
	}
}

static int submit(struct client *client, pid_t child, struct error *error)
{
	AUTO_JSON json_t *request = request_new("run");
	AUTO_CLOSE int pidfd = process_open(child);

	if (pidfd < 0)
		return error_errno(error, pidfd, "cannot open a pidfd");
	json_put_text(request, "name", "probe");
	json_put_u64(request, "mem_bytes", REQUEST_BYTES);
	json_put_bool(request, "no_wait", true);
	return client_connect(client, error) ?: client_send(client, request, pidfd, error);
}

/* The job's cgroup is the one around its command's. The settings may give less than was asked. */
static void read_ceiling(const char *step_cgroup, struct job_measurement *job)
{
	AUTO_FREE char *cgroup = xstrdup(step_cgroup);

	*(strrchr(cgroup, '/') ?: cgroup) = '\0';
	if (cgroup_read_ceiling(cgroup, LIMIT_MEMORY, &job->kernel_ceiling_bytes) < 0)
		job->kernel_ceiling_bytes = NO_VALUE;
	job->spike_bytes = MIN(REQUEST_BYTES, job->kernel_ceiling_bytes) / 2;
}

static int follow_job(pid_t child, int gate, struct job_measurement *job, struct error *error)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *cgroup = NULL, *record = NULL;
	double start = monotonic_seconds();
	int r = submit(&client, child, error) ?: await_message(&client, "started", &cgroup, error);

	if (r < 0)
		return r;
	job->start_seconds = monotonic_seconds() - start;
	read_ceiling(json_string_value(cgroup) ?: "", job);
	send(gate, &job->spike_bytes, sizeof(job->spike_bytes), MSG_NOSIGNAL);
	r = await_message(&client, "finished", &record, error);
	if (r < 0)
		return r;
	if (!streq(field_text(record, "state"), "completed"))
		return error_set(error, -EIO, "it ended as %s, with status %s",
				 field_text(record, "state"),
				 field_count(record, "exit_code").text);
	job->ceiling_bytes = json_get_u64(json_object_get(record, "limits"), "memory_max");
	job->peak_bytes = json_get_u64(record, "anon_peak_bytes");
	job->incomplete = json_get_bool(record, "incomplete");
	return 0;
}

static int run_job(struct job_measurement *job, struct error *error)
{
	int gate[2], r;
	pid_t child;

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return error_errno(error, -errno, "cannot prepare its process");
	child = fork_tied(SIGKILL);
	if (child == 0) {
		close(gate[1]);
		spike(gate[0], job->page_bytes);
	}
	r = child < 0 ? error_errno(error, -errno, "cannot fork") :
			follow_job(child, gate[1], job, error);
	close(gate[0]);
	close(gate[1]);
	if (child > 0)
		waitpid(child, NULL, 0);
	return r;
}

static json_t *describe_job(const struct job_measurement *job)
{
	json_t *object = json_object();

	json_put_real(object, "start_seconds", job->start_seconds);
	json_put_u64(object, "ceiling_bytes", job->ceiling_bytes);
	json_put_u64(object, "kernel_ceiling_bytes", job->kernel_ceiling_bytes);
	json_put_u64(object, "spike_bytes", job->spike_bytes);
	json_put_real(object, "spike_seconds", job->spike_seconds);
	json_put_u64(object, "peak_bytes", job->peak_bytes);
	json_put_bool(object, "incomplete", job->incomplete);
	return object;
}

void probe_job(struct probe *probe)
{
	struct job_measurement job = { .page_bytes = sysconf(_SC_PAGESIZE),
				       .spike_seconds = SPIKE_US / 1e6 };
	struct error error;

	probe->doctor->check = "ceiling";
	if (!cgroup_has_controller(CGROUP_ROOT, "memory")) {
		doctor_warn(probe->doctor, NULL,
			    "skipped, and so is the peak: there is no memory controller");
	} else if (run_job(&job, &error) < 0) {
		doctor_fail(probe->doctor, NULL, "the job did not run: %s", error.text);
	} else {
		json_object_set_new(probe->measurements, "job", describe_job(&job));
		probe_find(probe, "ceiling", judge_ceiling(&job));
		probe_find(probe, "peak", judge_peak(&job));
	}
	probe->doctor->check = "probe";
}

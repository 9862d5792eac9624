// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/gpu_control.h"

#include <signal.h>

#include "base/bytes.h"
#include "base/clock.h"
#include "base/process.h"
#include "base/units.h"

/* A twentieth of what an H100 is reported to do. */
#define LEAST_COPY_BYTES_PER_SEC (128 * MIB)
#define EXIT_PATIENCE_NS NS_PER_SEC

const char *const gpu_control_command[] = { GPU_HELPER, "control", NULL };

json_t *gpu_limits_request(json_t *limits)
{
	return json_pack("{s:s, s:o}", "op", "set_limits", "limits_mw", limits);
}

json_t *gpu_checkpoint_request(const char *op, const json_t *processes)
{
	return json_pack("{s:s, s:O?, s:I}", "op", op, "processes", processes, "lock_timeout_ms",
			 (json_int_t)(GPU_LOCK_TIMEOUT_NS / NS_PER_MS));
}

uint64_t gpu_checkpoint_bytes(const json_t *processes)
{
	json_t *process, *amount;
	uint64_t bytes = 0;
	const char *uuid;
	size_t i;

	json_array_foreach(processes, i, process)
		json_object_foreach(json_object_get(process, "memory_bytes"), uuid, amount)
			bytes = MIN(bytes + MAX(json_integer_value(amount), 0), SIZE_LIMIT_BYTES);
	return bytes;
}

uint64_t gpu_copy_timeout_ns(const json_t *processes)
{
	return GPU_CALL_TIMEOUT_NS +
		gpu_checkpoint_bytes(processes) / LEAST_COPY_BYTES_PER_SEC * NS_PER_SEC;
}

static json_t *read_reply(int fd, uint64_t deadline_ns)
{
	CLEANUP(bytes_clear) struct bytes input = {};

	while (!bytes_find_newline(&input) && bytes_size(&input) < GPU_REPORT_LIMIT_BYTES) {
		ssize_t n = host.wait(fd, subtract_or_zero(deadline_ns, monotonic_ns())) ?
			read(fd, bytes_reserve(&input, 4 * KIB), 4 * KIB) :
			0;

		if (n <= 0)
			return NULL;
		input.end += n;
	}
	return json_loadb(bytes_front(&input), bytes_size(&input), JSON_DISABLE_EOF_CHECK, NULL);
}

static int check_reply(const json_t *reply, struct error *error)
{
	const char *code = json_get_text(reply, "code") ?: "";

	if (!json_get_text(reply, "error"))
		return 0;
	return error_set(error,
			 streq(code, "busy")		  ? -EBUSY :
				 streq(code, "not_found") ? -ENODEV :
							    -EIO,
			 "%s", json_get_text(reply, "error"));
}

/* Takes over the request. */
static int call_and_wait(json_t *request, uint64_t timeout_ns, struct error *error)
{
	AUTO_FREE char *line = json_line(request);
	AUTO_JSON json_t *reply = NULL;
	AUTO_CLOSE int pidfd = -1;
	uint64_t deadline_ns = monotonic_ns() + timeout_ns;
	int fd = host.processes->spawn_helper((char *const *)gpu_control_command, &pidfd, error);

	json_decref(request);
	if (fd < 0)
		return -EIO; /* not -ENOENT, which would count as nothing to put back */
	if (send(fd, line, strlen(line), MSG_NOSIGNAL) > 0)
		reply = read_reply(fd, deadline_ns);
	close(fd);
	process_signal(pidfd, SIGKILL);
	host.wait(pidfd, EXIT_PATIENCE_NS);
	host.processes->reap_helper(pidfd);
	if (!reply && monotonic_ns() < deadline_ns)
		return error_set(error, -EIO, GPU_HELPER " ended without an answer");
	if (!reply)
		return error_set(error, -ETIMEDOUT, GPU_HELPER " gave no answer in %s",
				 format_duration(timeout_ns).text);
	return check_reply(reply, error);
}

int gpu_restore_limit(const char *uuid, const char *milliwatts, struct error *error)
{
	json_t *limits = json_object();

	json_put_u64(limits, uuid, strtoull(milliwatts, NULL, 10));
	return call_and_wait(gpu_limits_request(limits), GPU_CALL_TIMEOUT_NS, error);
}

int gpu_restore_checkpoint(const char *processes, struct error *error)
{
	AUTO_JSON json_t *list = json_loads(processes, 0, NULL);
	int r = call_and_wait(gpu_checkpoint_request("restore", list), gpu_copy_timeout_ns(list),
			      error);
	struct error later;

	if (r == -EBUSY || r == -ETIMEDOUT)
		return r;
	/* If one process is broken, the others have their memory back all the same. */
	r = call_and_wait(gpu_checkpoint_request("unlock", list), GPU_CALL_TIMEOUT_NS, r < 0 ? &later : error) ?:
		r;
	return r == -ENODEV ? -EIO : r;
}

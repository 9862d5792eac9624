// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpu/control.h"

#include "gpu/checkpoint.h"
#include "gpu/nvidia.h"

#define LOCK_TIMEOUT_LIMIT_MS 3600000
#define LIMIT_LIMIT_MW 100000000
#define PROCESSES_LIMIT (GPUS_LIMIT * GPU_PROCESSES_LIMIT)

static bool is_open[BACKEND_COUNT];

static void close_backend(size_t i)
{
	backend_at(i)->close();
	is_open[i] = false;
}

void control_end(void)
{
	for (size_t i = 0; i < BACKEND_COUNT; i++)
		if (is_open[i])
			close_backend(i);
}

typedef int gpu_action(const struct backend *backend, const char *uuid, uint64_t *amount,
		       struct error *error);

/* It opens only the GPU's own back end, and does so again if the driver has changed under it. */
static int act_on(const char *uuid, gpu_action *action, uint64_t *amount, struct error *error)
{
	for (size_t i = 0; i < BACKEND_COUNT; i++) {
		const struct backend *backend = backend_at(i);
		int r;

		if (!backend->owns(uuid))
			continue;
		if (is_open[i]) {
			r = action(backend, uuid, amount, error);
			if (r != -ESTALE)
				return r;
			close_backend(i);
		}
		if (backend->open(backend->vendors, error) < 0) {
			close_backend(i);
			return -EIO;
		}
		is_open[i] = true;
		return action(backend, uuid, amount, error);
	}
	return error_set(error, -ENODEV, "no driver has such a GPU");
}

static int set_limit(const struct backend *backend, const char *uuid, uint64_t *mw,
		     struct error *error)
{
	return backend->set_limit(uuid, *mw, error);
}

static int get_free(const struct backend *backend, const char *uuid, uint64_t *ret_bytes,
		    struct error *error)
{
	return backend == &nvidia_backend ? nvidia_free_memory(uuid, ret_bytes, error) :
					    error_set(error, -ENODEV, "it is not NVIDIA's");
}

static int read_free(const char *uuid, uint64_t *ret_bytes, struct error *error)
{
	return act_on(uuid, get_free, ret_bytes, error);
}

static json_t *reply(const char *code, const char *text)
{
	return code ? json_pack("{s:o, s:s}", "error", json_text(text), "code", code) :
		      json_pack("{s:n}", "error");
}

static json_t *set_limits(json_t *limits)
{
	json_t *failed, *value, *answer;
	const char *uuid, *code = NULL;
	struct error shown = {};

	if (!json_is_object(limits) || json_object_size(limits) > GPUS_LIMIT)
		return reply("refused", "limits_mw must give milliwatts for at most 64 UUIDs");
	failed = json_object();
	json_object_foreach(limits, uuid, value) {
		uint64_t mw = json_get_u64(limits, uuid);
		struct error error;
		int r = mw > 0 && mw <= LIMIT_LIMIT_MW ?
			act_on(uuid, set_limit, &mw, &error) :
			error_set(&error, -EINVAL, "a limit is a whole number of milliwatts");

		if (r == 0)
			continue;
		json_put_text(failed, uuid, error.text);
		/* not_found means that there is nothing to try again, so any other failure wins. */
		if (code && (r == -ENODEV || streq(code, "failed")))
			continue;
		code = r == -ENODEV ? "not_found" : "failed";
		error_format(&shown, "cannot set the power limit of %.96s: %s", uuid, error.text);
	}
	answer = reply(code, shown.text);
	json_object_set_new(answer, "failed", failed);
	return answer;
}

static bool are_processes(const json_t *list)
{
	json_t *process;
	size_t i;

	json_array_foreach(list, i, process)
		if (json_get_u64(process, "pid") - 1 >= INT_MAX ||
		    json_get_u64(process, "start_ticks") == NO_VALUE)
			return false;
	return json_is_array(list) && json_array_size(list) <= PROCESSES_LIMIT;
}

json_t *control_answer(const json_t *request)
{
	const char *op = json_get_text(request, "op") ?: "", *code = "failed";
	const json_t *processes = json_object_get(request, "processes");
	uint64_t timeout_ms = json_get_u64(request, "lock_timeout_ms");
	struct error error;
	int r;

	if (streq(op, "set_limits"))
		return set_limits(json_object_get(request, "limits_mw"));
	if (!streq(op, "lock") && !streq(op, "checkpoint") && !streq(op, "restore") &&
	    !streq(op, "unlock"))
		return reply("refused",
			     "a request is a line of JSON whose op is set_limits, lock, "
			     "checkpoint, restore or unlock");
	if (!are_processes(processes))
		return reply("refused",
			     "processes must list at most 16384, each with pid and start_ticks");
	if (streq(op, "lock")) {
		if (timeout_ms == 0 || timeout_ms > LOCK_TIMEOUT_LIMIT_MS)
			return reply("refused", "lock_timeout_ms must be from 1 to 3600000");
		r = checkpoint_lock(processes, timeout_ms, &error);
		code = "refused";
	} else if (streq(op, "checkpoint")) {
		r = checkpoint_copy(processes, &error);
	} else if (streq(op, "restore")) {
		r = checkpoint_restore(processes, read_free, &error);
	} else {
		r = checkpoint_unlock(processes, &error);
	}
	return reply(r == 0 ? NULL : r == -EBUSY ? "busy" : code, error.text);
}

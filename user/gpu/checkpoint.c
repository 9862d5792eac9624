// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpu/checkpoint.h"

#include <dlfcn.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/units.h"
#include "gpu/cuda_api.h"

/* Beside CUDA's own states. */
enum {
	STATE_GONE = -1,
	STATE_NONE = -2, /* it has nothing that could be checkpointed */
};

static struct {
#define X(name, parameters) unsigned(*name) parameters;
	CUDA_CALLS(X)
#undef X
} cuda;

static const char *describe(unsigned code)
{
	const char *text = NULL;

	return cuda.cuGetErrorString(code, &text) == CUDA_OK && text ? text : "an unknown error";
}

/* -EOPNOTSUPP: this driver has no checkpoints. A restore needs cuInit() or persistence mode. */
static int start_cuda(struct error *error)
{
	static bool started;
	bool is_whole = true;
	void *library;
	unsigned code;

	if (started)
		return 0;
	library = dlopen(CUDA_LIBRARY, RTLD_LAZY | RTLD_LOCAL);
	if (!library)
		return error_set(error, -ENOENT, "cannot load CUDA's library (%s)", dlerror());
#define X(name, parameters) is_whole &= (cuda.name = dlsym(library, #name)) != NULL;
	CUDA_CALLS(X)
#undef X
	code = is_whole ? cuda.cuInit(0) : CUDA_OK;
	started = is_whole && code == CUDA_OK;
	if (started)
		return 0;
	if (is_whole)
		error_format(error, "CUDA does not start: %s", describe(code));
	else
		error_format(error, "checkpoints need NVIDIA's driver 570 or later");
	dlclose(library);
	return is_whole ? -EIO : -EOPNOTSUPP;
}

static pid_t pid_of(const json_t *process)
{
	return (pid_t)json_get_int(process, "pid");
}

static bool is_gone(const json_t *process)
{
	AUTO_CLOSE int pidfd =
		process_reopen(pid_of(process), json_get_u64(process, "start_ticks"));

	/* EINVAL and ENOENT: the pid is now a thread's. */
	return pidfd == -ESRCH || pidfd == -EINVAL || pidfd == -ENOENT ||
		(pidfd >= 0 && process_has_exited(pidfd));
}

/* A call that fails because its process has ended is no failure. */
static int check(unsigned code, const char *verb, const json_t *process, struct error *error)
{
	if (code == CUDA_OK || is_gone(process))
		return 0;
	return error_set(error, -EIO, "cannot %s process %d: %s", verb, pid_of(process),
			 code == CUDA_NOT_READY ? "its work on the GPU did not pause in time" :
						  describe(code));
}

static int read_state(const json_t *process, int *ret, struct error *error)
{
	unsigned state = 0, code;
	int r;

	*ret = STATE_GONE;
	if (is_gone(process))
		return 0;
	r = start_cuda(error);
	if (r == -EOPNOTSUPP) {
		*ret = STATE_NONE;
		return 0;
	}
	if (r < 0)
		return r;
	code = cuda.cuCheckpointProcessGetState(pid_of(process), &state);
	if (code == CUDA_OK) {
		*ret = (int)MIN(state, CUDA_FAILED);
		return 0;
	}
	r = check(code, "ask CUDA about", process, error);
	if (r < 0 &&
	    (code == CUDA_NOT_INITIALIZED || code == CUDA_NOT_SUPPORTED ||
	     code == CUDA_INVALID_VALUE)) {
		*ret = STATE_NONE; /* and the error says why */
		return 0;
	}
	return r;
}

static int is_broken(const json_t *process, struct error *error)
{
	return error_set(error, -EIO, "CUDA says that an earlier step has broken process %d",
			 pid_of(process));
}

static int unlock(const json_t *process, struct error *error)
{
	return check(
		cuda.cuCheckpointProcessUnlock(pid_of(process), &(struct cuda_unlock_options){}),
		"unlock", process, error);
}

/* A thread of its own has to answer, even to tell its state. */
static int check_not_stopped(const json_t *process, struct error *error)
{
	if (process_is_stopped(pid_of(process)) && !is_gone(process))
		return error_set(error, -EIO, "process %d is stopped", pid_of(process));
	return 0;
}

/* Returns 1 if it locked it. */
static int lock(const json_t *process, uint64_t deadline_ns, struct error *error)
{
	struct cuda_lock_options options;
	int state, r;

	r = check_not_stopped(process, error) ?: read_state(process, &state, error);
	if (r < 0 || state == STATE_NONE)
		return -EIO;
	if (state == CUDA_FAILED)
		return is_broken(process, error);
	if (state != CUDA_RUNNING)
		return 0;
	memset(&options, 0, sizeof(options)); /* its padding too */
	options.timeout_ms = subtract_or_zero(deadline_ns, monotonic_ns()) / NS_PER_MS + 1;
	return check(cuda.cuCheckpointProcessLock(pid_of(process), &options), "lock", process, error) ?:
		1;
}

int checkpoint_lock(const json_t *processes, uint64_t timeout_ms, struct error *error)
{
	AUTO_JSON json_t *locked = json_array();
	uint64_t deadline_ns;
	json_t *process;
	size_t i;
	int r = 0;

	/* That can take seconds, which are not the processes' to lose. */
	if (json_array_size(processes))
		start_cuda(error);
	deadline_ns = monotonic_ns() + timeout_ms * NS_PER_MS;
	for (i = 0; r >= 0 && (process = json_array_get(processes, i)); i++) {
		r = lock(process, deadline_ns, error);
		if (r > 0)
			json_array_append(locked, process);
	}
	if (r >= 0)
		return 0;
	json_array_foreach(locked, i, process) {
		struct error second;

		if (unlock(process, &second) < 0)
			error_prefix(error, "%s, after this: ", second.text);
	}
	return r;
}

int checkpoint_copy(const json_t *processes, struct error *error)
{
	json_t *process;
	size_t i;

	json_array_foreach(processes, i, process) {
		struct cuda_checkpoint_options options = {};
		int state, r = read_state(process, &state, error);

		if (r == 0 && state == CUDA_FAILED)
			r = is_broken(process, error);
		if (r == 0 && state == CUDA_LOCKED)
			r = check(cuda.cuCheckpointProcessCheckpoint(pid_of(process), &options),
				  "checkpoint", process, error);
		if (r < 0)
			return r;
	}
	return 0;
}

static int add_needs(const json_t *process, json_t *needs, struct error *error)
{
	json_t *amounts = json_object_get(process, "memory_bytes"), *amount;
	bool is_known = json_object_size(amounts) > 0;
	const char *uuid;

	json_object_foreach(amounts, uuid, amount) {
		uint64_t bytes = json_get_u64(amounts, uuid);

		is_known &= bytes <= SIZE_LIMIT_BYTES;
		if (is_known)
			json_put_u64(needs, uuid,
				     MIN(json_get_int(needs, uuid) + bytes, SIZE_LIMIT_BYTES));
	}
	return is_known ?
		0 :
		error_set(error, -EBUSY, "how much GPU memory process %d needs is not known",
			  pid_of(process));
}

static int check_room(json_t *needs, free_memory_reader *read_free, struct error *error)
{
	const char *uuid;
	json_t *need;

	json_object_foreach(needs, uuid, need) {
		uint64_t free_bytes = 0, bytes = json_integer_value(need);

		if (read_free(uuid, &free_bytes, error) < 0) {
			error_prefix(error, "cannot tell how much of %.96s is free: ", uuid);
			return -EBUSY;
		}
		if (free_bytes < bytes)
			return error_set(error, -EBUSY, "%s has %s free, and %s is needed", uuid,
					 format_size(free_bytes).text, format_size(bytes).text);
	}
	return 0;
}

/* One failure does not keep the others from their GPUs. */
int checkpoint_restore(const json_t *processes, free_memory_reader *read_free, struct error *error)
{
	AUTO_JSON json_t *saved = json_array(), *needs = json_object();
	const json_t *broken = NULL;
	struct error later;
	json_t *process;
	int state, r;
	size_t i;

	json_array_foreach(processes, i, process) {
		if (check_not_stopped(process, error) < 0 ||
		    read_state(process, &state, error) < 0 ||
		    (state == CUDA_CHECKPOINTED && add_needs(process, needs, error) < 0))
			return -EBUSY;
		if (state == CUDA_CHECKPOINTED)
			json_array_append(saved, process);
		else if (state == CUDA_FAILED)
			broken = process;
	}
	if (check_room(needs, read_free, error) < 0)
		return -EBUSY;
	r = broken ? is_broken(broken, error) : 0;
	json_array_foreach(saved, i, process) {
		struct cuda_restore_options options = {};
		unsigned code = cuda.cuCheckpointProcessRestore(pid_of(process), &options);

		r = check(code, "restore", process, r < 0 ? &later : error) ?: r;
	}
	return r;
}

int checkpoint_unlock(const json_t *processes, struct error *error)
{
	json_t *process;
	int result = 0;
	size_t i;

	json_array_foreach(processes, i, process) {
		struct error own;
		int state, r = read_state(process, &state, &own);

		if (r == 0 && state == CUDA_LOCKED)
			r = unlock(process, &own);
		if (r < 0 && result == 0)
			result = error_set(error, r, "%s", own.text);
	}
	return result;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A stand-in for libcuda.so.1: the checkpoint calls, which OLD_DRIVER lacks. gpu-load does the
 * work. */

#include "gpu/cuda_api.h"
#include "gpu/state.h"

#define X(name, parameters) __attribute__((visibility("default"))) unsigned name parameters;
CUDA_CALLS(X)
#undef X

static bool initialized;

unsigned cuInit(unsigned flags)
{
	if (!state_open())
		return CUDA_NO_DEVICE;
	driver_attach();
	if (has_fault(0, FAULT_MISMATCH))
		return CUDA_SYSTEM_DRIVER_MISMATCH;
	if (has_fault(0, FAULT_NOT_LOADED) || has_fault(0, FAULT_DENIED) || node_refusal(255))
		return CUDA_NO_DEVICE;
	initialized = true;
	return flags ? CUDA_INVALID_VALUE : CUDA_OK;
}

unsigned cuGetErrorString(unsigned code, const char **text)
{
	static const struct {
		unsigned code;
		const char *text;
	} texts[] = {
		{ CUDA_INVALID_VALUE, "invalid argument" },
		{ CUDA_OUT_OF_MEMORY, "out of memory" },
		{ CUDA_NOT_INITIALIZED, "initialization error" },
		{ CUDA_NO_DEVICE, "no device" },
		{ CUDA_ILLEGAL_STATE, "illegal state" },
		{ CUDA_NOT_READY, "device not ready" },
		{ CUDA_NOT_SUPPORTED, "operation not supported" },
		{ CUDA_SYSTEM_DRIVER_MISMATCH, "driver mismatch" },
		{ CUDA_UNKNOWN, "unknown error" },
	};

	*text = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		if (texts[i].code == code)
			*text = texts[i].text;
	return *text ? CUDA_OK : CUDA_INVALID_VALUE;
}

#ifndef OLD_DRIVER

/* For as long as it takes: a frozen process never answers. False if it died. */
static bool await_idle(struct client *client, int pid)
{
	for (unsigned order; client_find(pid) == client;) {
		order = client->order;
		if (order == ORDER_NONE)
			return true;
		order_wait(client, order, STEP_NS);
	}
	return false;
}

static unsigned give_order(int pid, enum order order, unsigned timeout_ms)
{
	struct client *client = initialized ? client_find(pid) : NULL;
	unsigned none;

	if (!client)
		return CUDA_NOT_INITIALIZED;
	driver_misbehave(0);
	do {
		if (!await_idle(client, pid))
			return CUDA_UNKNOWN;
		none = ORDER_NONE;
		client->timeout_ms = timeout_ms;
	} while (!atomic_compare_exchange_strong(&client->order, &none, order));
	order_wake(client);
	return await_idle(client, pid) ? client->result : CUDA_UNKNOWN;
}

static unsigned check_zero(const unsigned long long *words, size_t size)
{
	for (size_t i = 0; i < size / sizeof(*words); i++)
		if (words[i])
			return CUDA_INVALID_VALUE;
	return CUDA_OK;
}

#define CHECK(options) \
	(options ? check_zero(options->reserved, sizeof(options->reserved)) : CUDA_OK)

unsigned cuCheckpointProcessGetState(int pid, unsigned *ret)
{
	unsigned r = give_order(pid, ORDER_STATE, 0);
	const struct client *client = r ? NULL : client_find(pid);

	return client ? (*ret = client->state, CUDA_OK) : r ?: CUDA_UNKNOWN;
}

unsigned cuCheckpointProcessLock(int pid, struct cuda_lock_options *options)
{
	return CHECK(options) ?: give_order(pid, ORDER_LOCK, options ? options->timeout_ms : 0);
}

unsigned cuCheckpointProcessCheckpoint(int pid, struct cuda_checkpoint_options *options)
{
	return CHECK(options) ?: give_order(pid, ORDER_CHECKPOINT, 0);
}

unsigned cuCheckpointProcessRestore(int pid, struct cuda_restore_options *options)
{
	return CHECK(options) ?: give_order(pid, ORDER_RESTORE, 0);
}

unsigned cuCheckpointProcessUnlock(int pid, struct cuda_unlock_options *options)
{
	return CHECK(options) ?: give_order(pid, ORDER_UNLOCK, 0);
}

#endif

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The made-up GPUs: one file, which the stand-in libraries, gpu-load and fake-gpus all map. Any of
 * them may be frozen or killed at any point, so none ever waits for a lock.
 */

#include <stdatomic.h>

#include "base/util.h"

#define STATE_FILE "gpus.state" /* in a directory of LD_LIBRARY_PATH, or else in this one: */
#define STATE_FALLBACK_DIRECTORY "/dev/shm/gpus"

#define FAKE_GPUS_LIMIT 16
#define CLIENTS_LIMIT 512
#define MIG_INSTANCES 2
#define STEP_NS (100 * NS_PER_MS) /* of the energy counter */
#define MEAN_STEPS 10 /* of the power reading */
#define IDLE_MW 50000
#define LEAST_LIMIT_MW 100000
#define DEFAULT_LIMIT_MW 300000
#define RESERVED_BYTES (8 * MIB) /* of each GPU, by the driver */

/* tests/system/gpus.bash says what each does. */
/* clang-format off */
#define FAULTS(X) \
	X(HANG, "hang") X(HANG_INIT, "hang-init") X(CRASH, "crash") X(MISMATCH, "mismatch") \
	X(NOT_LOADED, "not-loaded") X(DENIED, "denied") X(ENTRIES_535, "entries-535") \
	X(GROWING, "growing") X(CHATTY, "chatty") X(NO_PERSISTENCE, "no-persistence") \
	X(LOST, "lost") X(REFUSED, "refused") X(MIG, "mig") X(NO_ENERGY, "no-energy") \
	X(NO_POWER, "no-power") X(NO_LIMITS, "no-limits") X(LIMIT_FAILS, "limit-fails") \
	X(NO_MEMORY, "no-memory") X(NO_PROCESS_MEMORY, "no-process-memory") \
	X(NO_PROCESSES, "no-processes") X(NO_UTILIZATION, "no-utilization") \
	X(NO_SAMPLES, "no-samples") \
	X(UNSUPPORTED, "unsupported") X(LOCK_TIMEOUT, "lock-timeout") \
	X(CHECKPOINT_FAILS, "checkpoint-fails") X(CHECKPOINT_HANGS, "checkpoint-hangs") \
	X(RESTORE_FAILS, "restore-fails") X(RESTORE_HANGS, "restore-hangs")

enum fault {
#define X(name, text) FAULT_##name,
	FAULTS(X)
#undef X
};
/* clang-format on */

enum context {
	CONTEXT_COMPUTE = 1,
	CONTEXT_GRAPHICS = 2,
	CONTEXT_MPS = 4,
};

enum order {
	ORDER_NONE,
	ORDER_STATE,
	ORDER_LOCK,
	ORDER_CHECKPOINT,
	ORDER_RESTORE,
	ORDER_UNLOCK,
};

struct fake_gpu {
	char uuid[48], name[64], pci[16];
	unsigned minor, cuda_number;
	uint64_t memory_bytes;
	_Atomic uint64_t faults, energy_mj;
	_Atomic unsigned limit_mw, limit_writes, drawn_mw[MEAN_STEPS];
};

/* A gpu-load. It is alive while it holds a lock on the byte of the file that has its number. */
struct client {
	_Atomic int pid; /* 0: the place is free */
	unsigned gpus, contexts; /* as bits */
	uint64_t memory_bytes; /* on each of them */
	_Atomic unsigned percent, wanted_mw;
	_Atomic uint64_t faults, beat_ns, progress_ms;
	_Atomic unsigned state; /* CUDA's */
	_Atomic bool on_gpu, copying;

	/* It carries an order out, sets the result and then clears the order. */
	_Atomic unsigned order, timeout_ms, result;
};

struct state {
	unsigned gpu_count;
	bool has_nodes; /* /dev/nvidiaN are there */
	_Atomic unsigned driver_loads, client_count;
	_Atomic uint64_t faults, steps;
	struct fake_gpu gpus[FAKE_GPUS_LIMIT];
	struct client clients[CLIENTS_LIMIT];
};

extern struct state *state;

#define for_each_client(each)                                                                   \
	for (struct client *each = state->clients; each < state->clients + state->client_count; \
	     each++)

/* Sets `state`. */
bool state_open(void);

uint64_t now_ns(void);
void nap(void);

/* -1 if there is none of that name. */
int fault_named(const char *name);

/* Whether it is set for all, or among those bits. */
static inline bool has_fault(uint64_t own, enum fault fault)
{
	return (state->faults | own) >> fault & 1;
}

/* What loading either library does: it may hang or crash, and without persistence resets limits. */
void driver_attach(void);
void driver_reload(void);
void driver_misbehave(uint64_t own_faults);

/* The errno of opening /dev/nvidiaMINOR; 0 if all that it lacks is a driver. */
int node_refusal(unsigned minor);

struct client *client_claim(void); /* the caller fills it in, and sets pid last */
struct client *client_find(int pid);
bool client_is_alive(struct client *client);
bool client_is_on(struct client *client, const struct fake_gpu *gpu);
bool client_is_working(struct client *client);

uint64_t gpu_used_bytes(const struct fake_gpu *gpu);
uint64_t gpu_free_bytes(const struct fake_gpu *gpu);
unsigned gpu_wanted_mw(const struct fake_gpu *gpu);
unsigned gpu_drawn_mw(const struct fake_gpu *gpu);

/* Brings the sensors up to now. Whoever changes what a GPU draws calls it first. */
void sensors_advance(void);

void order_wait(struct client *client, unsigned unchanged, uint64_t timeout_ns);
void order_wake(struct client *client);

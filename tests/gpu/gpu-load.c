// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Plays a CUDA application on the made-up GPUs. */

#include <err.h>
#include <getopt.h>
#include <sys/mman.h>

#include "base/file.h"
#include "base/units.h"
#include "gpu/cuda_api.h"
#include "gpu/state.h"

#define BEAT_NS (50 * NS_PER_MS)
#define EXIT_DAMAGED 3

static const char help[] =
	"Usage: gpu-load [OPTION]...\n"
	"Uses the GPUs of CUDA_VISIBLE_DEVICES, or the first of CUDA's order if that is not set.\n"
	"Exits 1 if it cannot have them, and 3 if its memory was damaged.\n\n"
	"  --gpus LIST        these instead: UUIDs or CUDA's numbers, with commas, or all\n"
	"  --memory SIZE      on each GPU (16M); it takes host memory only while checkpointed\n"
	"  --utilization N    percent (90)\n"
	"  --watts N          what it would draw on each GPU (250, or 0 with no utilization)\n"
	"  --work TIME        ends after that much work at full power; 0 only opens the GPUs\n"
	"  --ready FILE       gets its pid once it is on the GPUs\n"
	"  --progress         prints a line for each second of work\n"
	"  --graphics, --mps, --compute   the lists that it is in (--compute)\n"
	"  --fault NAME       a fault of checkpoints, for this process alone\n";

static struct client *self;

/* On the GPU its memory is only a seed. The host's copy is real, and is all there is meanwhile. */
static uint64_t seed, *copy;
static size_t copy_words;

static uint64_t word_at(uint64_t from_seed, size_t i)
{
	return (from_seed + i) * UINT64_C(0x9e3779b97f4a7c15);
}

static uint64_t checksum_of(uint64_t from_seed)
{
	return word_at(from_seed, 1) >> 32;
}

static void say(const char *format, ...) PRINTF_LIKE(1);
static void say(const char *format, ...)
{
	AUTO_FREE char *text = format_arguments(format);

	printf("gpu-load: %s\n", text);
	fflush(stdout);
}

static bool fits(void)
{
	for (unsigned i = 0; i < state->gpu_count; i++)
		if (self->gpus >> i & 1 && gpu_free_bytes(&state->gpus[i]) < self->memory_bytes)
			return false;
	return true;
}

static bool survives_mid_copy(enum fault hangs, enum fault fails)
{
	while (has_fault(self->faults, hangs))
		nap();
	return !has_fault(self->faults, fails);
}

static unsigned become(unsigned cuda_state, const char *text, unsigned result)
{
	sensors_advance();
	self->state = cuda_state;
	self->copying = false;
	say("%s", text);
	return result;
}

static unsigned lock(void)
{
	uint64_t deadline_ns = now_ns() + self->timeout_ms * NS_PER_MS;

	if (has_fault(self->faults, FAULT_UNSUPPORTED) || self->contexts & CONTEXT_MPS)
		return CUDA_NOT_SUPPORTED;
	while (has_fault(self->faults, FAULT_LOCK_TIMEOUT)) {
		if (self->timeout_ms && now_ns() >= deadline_ns)
			return CUDA_NOT_READY;
		self->beat_ns = now_ns();
		nap();
	}
	return become(CUDA_LOCKED, "locked", CUDA_OK);
}

static unsigned checkpoint(void)
{
	copy_words = self->memory_bytes * __builtin_popcount(self->gpus) / sizeof(*copy) + 1;
	copy = mmap(NULL, copy_words * sizeof(*copy), PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (copy == MAP_FAILED)
		return become(CUDA_FAILED, "failed: no host memory", CUDA_OUT_OF_MEMORY);
	self->copying = true;
	for (size_t i = 0; i < copy_words; i++) {
		if (i == copy_words / 2 &&
		    !survives_mid_copy(FAULT_CHECKPOINT_HANGS, FAULT_CHECKPOINT_FAILS))
			return become(CUDA_FAILED, "failed in mid-copy", CUDA_UNKNOWN);
		copy[i] = i ? word_at(seed, i) : seed;
	}
	seed = 0;
	self->on_gpu = false;
	return become(CUDA_CHECKPOINTED, "checkpointed", CUDA_OK);
}

static unsigned restore(void)
{
	if (!fits())
		return become(CUDA_FAILED, "stranded: too little GPU memory", CUDA_OUT_OF_MEMORY);
	self->on_gpu = self->copying = true;
	if (!survives_mid_copy(FAULT_RESTORE_HANGS, FAULT_RESTORE_FAILS))
		return become(CUDA_FAILED, "failed in mid-copy", CUDA_UNKNOWN);
	seed = copy[0];
	for (size_t i = 1; i < copy_words; i++)
		if (copy[i] != word_at(seed, i))
			errx(EXIT_DAMAGED, "its memory came back damaged");
	munmap(copy, copy_words * sizeof(*copy));
	say("checksum %08" PRIx64 ": its memory is intact", checksum_of(seed));
	return become(CUDA_LOCKED, "restored", CUDA_OK);
}

static unsigned carry_out(enum order order)
{
	if (order == ORDER_STATE)
		return CUDA_OK;
	if (order == ORDER_LOCK && self->state == CUDA_RUNNING)
		return lock();
	if (order == ORDER_CHECKPOINT && self->state == CUDA_LOCKED)
		return checkpoint();
	if (order == ORDER_RESTORE && self->state == CUDA_CHECKPOINTED)
		return restore();
	if (order == ORDER_UNLOCK && self->state == CUDA_LOCKED)
		return become(CUDA_RUNNING, "running", CUDA_OK);
	return CUDA_ILLEGAL_STATE;
}

/* The slowest of its GPUs sets the pace, by the share that it gets of the watts that it wants. */
static double pace(void)
{
	double least = 1;

	for (unsigned i = 0; i < state->gpu_count; i++)
		if (self->gpus >> i & 1)
			least = MIN(least,
				    (double)state->gpus[i].limit_mw / MAX(self->wanted_mw, 1));
	return least;
}

static void work(uint64_t work_ns, bool shows_progress)
{
	for (uint64_t done_ns = 0; done_ns < work_ns;) {
		uint64_t before_ns = done_ns, passed_ns;

		order_wait(self, ORDER_NONE, BEAT_NS);
		sensors_advance();
		passed_ns = now_ns() - self->beat_ns;
		self->beat_ns += passed_ns;
		if (self->state == CUDA_RUNNING)
			done_ns += (uint64_t)(pace() * MIN(passed_ns, 2 * BEAT_NS));
		self->progress_ms = done_ns / NS_PER_MS;
		if (shows_progress && done_ns / NS_PER_SEC > before_ns / NS_PER_SEC)
			say("%" PRIu64 " s of work done", done_ns / NS_PER_SEC);
		if (self->order != ORDER_NONE) {
			self->result = carry_out(self->order);
			self->order = ORDER_NONE;
			order_wake(self);
		}
	}
}

/* As CUDA does, it stops at the first word that names no GPU. */
static unsigned find_gpus(const char *list)
{
	AUTO_FREE char *words = xstrdup(list);
	unsigned gpus = 0;

	if (streq(list, "all"))
		return (1U << state->gpu_count) - 1;
	for (char *rest = words, *word; (word = strsep(&rest, ","));) {
		unsigned found = 0;

		for (unsigned i = 0; i < state->gpu_count; i++) {
			AUTO_FREE char *number = xasprintf("%u", state->gpus[i].cuda_number);

			if (streq(word, state->gpus[i].uuid) || streq(word, number))
				found = 1U << i;
		}
		if (!found)
			break;
		gpus |= found;
	}
	return gpus;
}

static void open_gpus(void)
{
	if (!self->gpus)
		errx(EXIT_FAILURE, "no GPU is visible");
	errno = node_refusal(255);
	if (errno)
		err(EXIT_FAILURE, "/dev/nvidiactl");
	for (unsigned i = 0; i < state->gpu_count; i++) {
		errno = self->gpus >> i & 1 ? node_refusal(state->gpus[i].minor) : 0;
		if (errno)
			err(EXIT_FAILURE, "/dev/nvidia%u", state->gpus[i].minor);
	}
	if (!fits())
		errx(EXIT_FAILURE, "out of GPU memory");
	sensors_advance();
	seed = now_ns();
	self->beat_ns = now_ns();
	self->on_gpu = true;
	self->pid = getpid();
	for (unsigned i = 0; i < state->gpu_count; i++)
		if (self->gpus >> i & 1)
			say("on %s (/dev/nvidia%u) with %s, checksum %08" PRIx64,
			    state->gpus[i].uuid, state->gpus[i].minor,
			    format_size(self->memory_bytes).text, checksum_of(seed));
}

struct options {
	const char *gpus, *ready;
	uint64_t work_ns;
	int64_t percent, watts;
	bool shows_progress;
};

static int take_option(int letter, struct options *options, struct error *error)
{
	switch (letter) {
	case 'g':
		options->gpus = optarg;
		return 0;
	case 'm':
		return parse_size(optarg, &self->memory_bytes, error);
	case 'u':
		return parse_integer(optarg, 0, 100, &options->percent, error);
	case 'w':
		return parse_integer(optarg, 0, 2000, &options->watts, error);
	case 't':
		return parse_duration(optarg, &options->work_ns, error);
	case 'r':
		options->ready = optarg;
		return 0;
	case 'p':
		options->shows_progress = true;
		return 0;
	case 'f':
		if (fault_named(optarg) < 0)
			return error_set(error, -EINVAL, "there is no fault \"%s\"", optarg);
		self->faults |= UINT64_C(1) << fault_named(optarg);
		return 0;
	case CONTEXT_COMPUTE:
	case CONTEXT_GRAPHICS:
	case CONTEXT_MPS:
		self->contexts |= letter;
		return 0;
	default:
		fputs(help, stderr);
		exit(EXIT_USAGE);
	}
}

int main(int argc, char **argv)
{
	static const struct option known[] = {
		{ "gpus", 1, NULL, 'g' },
		{ "memory", 1, NULL, 'm' },
		{ "utilization", 1, NULL, 'u' },
		{ "watts", 1, NULL, 'w' },
		{ "work", 1, NULL, 't' },
		{ "ready", 1, NULL, 'r' },
		{ "progress", 0, NULL, 'p' },
		{ "fault", 1, NULL, 'f' },
		{ "compute", 0, NULL, CONTEXT_COMPUTE },
		{ "graphics", 0, NULL, CONTEXT_GRAPHICS },
		{ "mps", 0, NULL, CONTEXT_MPS },
		{},
	};
	struct options options = { getenv("CUDA_VISIBLE_DEVICES") ?: "0", .work_ns = NO_VALUE,
				   .percent = 90, .watts = -1 };
	AUTO_FREE char *pid = xasprintf("%d\n", getpid());
	struct error error;

	if (!state_open())
		errx(EXIT_FAILURE, "there are no made-up GPUs\n%s", help);
	driver_attach();
	self = client_claim();
	if (!self)
		errx(EXIT_FAILURE, "%d are running already", CLIENTS_LIMIT);
	self->memory_bytes = 16 * MIB;
	for (int letter; (letter = getopt_long(argc, argv, "", known, NULL)) >= 0;)
		if (take_option(letter, &options, &error) < 0)
			errx(EXIT_USAGE, "%s", error.text);
	self->gpus = find_gpus(options.gpus);
	self->contexts = self->contexts ?: CONTEXT_COMPUTE;
	self->percent = options.percent;
	self->wanted_mw = 1000 * (options.watts >= 0 ? options.watts : options.percent ? 250 : 0);
	open_gpus();
	if (options.ready && file_replace(options.ready, pid, 0644, SURVIVES_CRASH) < 0)
		errx(EXIT_FAILURE, "cannot write %s", options.ready);
	work(options.work_ns, options.shows_progress);
	say("done, checksum %08" PRIx64, checksum_of(seed));
	return 0;
}

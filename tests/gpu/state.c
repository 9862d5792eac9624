// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpu/state.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "gpu/cuda_api.h"

#define FRESH_BEAT_NS (200 * NS_PER_MS)

struct state *state;
static int state_fd = -1;
static struct client *own;

static bool open_in(const char *directory, int length)
{
	char path[PATH_MAX];
	void *map;

	snprintf(path, sizeof(path), "%.*s/" STATE_FILE, length, directory);
	state_fd = open(path, O_RDWR | O_CLOEXEC);
	if (state_fd < 0)
		return false;
	map = mmap(NULL, sizeof(*state), PROT_READ | PROT_WRITE, MAP_SHARED, state_fd, 0);
	state = map == MAP_FAILED ? NULL : map;
	return state;
}

bool state_open(void)
{
	for (const char *rest = getenv("LD_LIBRARY_PATH") ?: ""; !state && *rest;) {
		int length = (int)strcspn(rest, ":");

		open_in(rest, length);
		rest += length + (rest[length] == ':');
	}
	return state || open_in(STATE_FALLBACK_DIRECTORY, PATH_MAX);
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

void nap(void)
{
	usleep(50000);
}

int fault_named(const char *name)
{
#define X(fault, text) text,
	static const char *const names[] = { FAULTS(X) };
#undef X

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (streq(name, names[i]))
			return (int)i;
	return -1;
}

static void reset_gpus(void)
{
	sensors_advance();
	for (unsigned i = 0; i < state->gpu_count; i++) {
		state->gpus[i].limit_mw = DEFAULT_LIMIT_MW;
		state->gpus[i].energy_mj = 0;
	}
}

void driver_reload(void)
{
	reset_gpus();
	state->driver_loads++;
}

void driver_misbehave(uint64_t own_faults)
{
	static const char chatter[] = "WARNING: the stand-in has something to say\n{}\n";

	while (has_fault(own_faults, FAULT_HANG))
		nap();
	if (has_fault(own_faults, FAULT_CRASH)) {
		signal(SIGSEGV, SIG_DFL);
		raise(SIGSEGV);
	}
	if (has_fault(own_faults, FAULT_CHATTY))
		(void)!write(STDOUT_FILENO, chatter, strlen(chatter));
}

void driver_attach(void)
{
	driver_misbehave(0);
	while (has_fault(0, FAULT_HANG_INIT))
		nap();
	if (has_fault(0, FAULT_NO_PERSISTENCE) && flock(state_fd, LOCK_EX | LOCK_NB) == 0)
		reset_gpus();
	flock(state_fd, LOCK_SH | LOCK_NB);
}

int node_refusal(unsigned minor)
{
	char path[32] = "/dev/nvidiactl";
	int fd;

	if (!state->has_nodes)
		return 0;
	if (minor != 255)
		snprintf(path, sizeof(path), "/dev/nvidia%u", minor);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return errno == ENXIO ? 0 : errno;
	close(fd);
	return 0;
}

static bool set_lock(const struct client *client, short type)
{
	struct flock lock = { .l_type = type, .l_start = client - state->clients, .l_len = 1 };

	return fcntl(state_fd, F_OFD_SETLK, &lock) == 0;
}

struct client *client_claim(void)
{
	for (unsigned i = 0; i < CLIENTS_LIMIT; i++) {
		unsigned count = state->client_count;

		if (!set_lock(&state->clients[i], F_WRLCK))
			continue;
		while (count <= i &&
		       !atomic_compare_exchange_weak(&state->client_count, &count, i + 1))
			;
		own = memset(&state->clients[i], 0, sizeof(*own));
		return own;
	}
	return NULL;
}

bool client_is_alive(struct client *client)
{
	if (client->pid && client != own && set_lock(client, F_WRLCK)) {
		client->pid = 0;
		set_lock(client, F_UNLCK);
	}
	return client->pid;
}

struct client *client_find(int pid)
{
	for_each_client(client)
		if (client->pid == pid && client_is_alive(client))
			return client;
	return NULL;
}

bool client_is_on(struct client *client, const struct fake_gpu *gpu)
{
	return client->gpus >> (gpu - state->gpus) & 1 && client->on_gpu && client_is_alive(client);
}

static bool waits_for_cpu(int pid)
{
	char path[32], text[128] = {};
	AUTO_CLOSE int fd = -1;

	snprintf(path, sizeof(path), "/proc/%d/stat", pid);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && strstr(text, ") R ");
}

/* One that is silent and does not even want a CPU is frozen or stopped. */
bool client_is_working(struct client *client)
{
	uint64_t beat_ns = client->beat_ns, silent_ns = subtract_or_zero(now_ns(), beat_ns);

	if (client->state != CUDA_RUNNING)
		return false;
	if (client == own)
		return silent_ns < NS_PER_SEC;
	return silent_ns < FRESH_BEAT_NS || waits_for_cpu(client->pid) ||
		client->beat_ns != beat_ns;
}

uint64_t gpu_used_bytes(const struct fake_gpu *gpu)
{
	uint64_t bytes = 0;

	for_each_client(client)
		if (client_is_on(client, gpu))
			bytes += client->memory_bytes;
	return bytes;
}

uint64_t gpu_free_bytes(const struct fake_gpu *gpu)
{
	return subtract_or_zero(gpu->memory_bytes, RESERVED_BYTES + gpu_used_bytes(gpu));
}

unsigned gpu_wanted_mw(const struct fake_gpu *gpu)
{
	unsigned mw = 0;

	for_each_client(client)
		if (client_is_on(client, gpu) && client_is_working(client))
			mw += client->wanted_mw;
	return MAX(mw, IDLE_MW);
}

unsigned gpu_drawn_mw(const struct fake_gpu *gpu)
{
	unsigned wanted_mw = gpu_wanted_mw(gpu), limit_mw = gpu->limit_mw;

	return MIN(wanted_mw, limit_mw);
}

void sensors_advance(void)
{
	uint64_t last = state->steps, now = now_ns() / STEP_NS;

	if (now <= last || !atomic_compare_exchange_strong(&state->steps, &last, now))
		return;
	for (struct fake_gpu *gpu = state->gpus; gpu < state->gpus + state->gpu_count; gpu++) {
		unsigned mw = gpu_drawn_mw(gpu);

		gpu->energy_mj += mw * (now - last) / (NS_PER_SEC / STEP_NS);
		for (uint64_t step = now; step > last && step + MEAN_STEPS > now; step--)
			gpu->drawn_mw[step % MEAN_STEPS] = mw;
	}
}

void order_wait(struct client *client, unsigned unchanged, uint64_t timeout_ns)
{
	syscall(SYS_futex, &client->order, FUTEX_WAIT, unchanged,
		&(struct timespec){ .tv_nsec = (long)timeout_ns }, NULL, 0);
}

void order_wake(struct client *client)
{
	syscall(SYS_futex, &client->order, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

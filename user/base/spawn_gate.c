// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/spawn_gate.h"

#include <fcntl.h>
#include <pthread.h>

#include "base/util.h"

#define PAUSE_US 500
#define PAUSES_LIMIT 4000

static struct {
	pthread_mutex_t mutex;
	unsigned spawns;
	int *unwanted;
	size_t count;
} gate = { .mutex = PTHREAD_MUTEX_INITIALIZER };

/*
 * close() frees the number at once and may then wait for ever, so its caller cannot tell us. But
 * an unwanted descriptor is the only kind that we keep without FD_CLOEXEC.
 */
static bool has_unwanted(void)
{
	for (size_t i = 0; i < gate.count; i++)
		if (fcntl(gate.unwanted[i], F_GETFD) == 0)
			return true;
	return false;
}

int spawn_gate_enter(void)
{
	for (int pauses = 0; pauses < PAUSES_LIMIT; pauses++) {
		bool is_open;

		pthread_mutex_lock(&gate.mutex);
		is_open = !has_unwanted();
		gate.spawns += is_open;
		pthread_mutex_unlock(&gate.mutex);
		if (is_open)
			return 0;
		usleep(PAUSE_US);
	}
	return -EAGAIN;
}

void spawn_gate_leave(void)
{
	pthread_mutex_lock(&gate.mutex);
	gate.spawns--;
	pthread_mutex_unlock(&gate.mutex);
}

bool spawn_gate_shut(void)
{
	pthread_mutex_lock(&gate.mutex);
	if (gate.spawns == 0)
		return true;
	pthread_mutex_unlock(&gate.mutex);
	return false;
}

void spawn_gate_open(int unwanted_fd)
{
	if (unwanted_fd >= 0) {
		fcntl(unwanted_fd, F_SETFD, 0);
		gate.unwanted = xreallocarray(gate.unwanted, gate.count + 1, sizeof(int));
		gate.unwanted[gate.count++] = unwanted_fd;
	}
	pthread_mutex_unlock(&gate.mutex);
}

void spawn_gate_forget(int unwanted_fd)
{
	size_t i = 0;

	pthread_mutex_lock(&gate.mutex);
	while (i < gate.count && gate.unwanted[i] != unwanted_fd)
		i++;
	if (i < gate.count)
		gate.unwanted[i] = gate.unwanted[--gate.count];
	pthread_mutex_unlock(&gate.mutex);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * ranks COUNT SIZE: an MPI job's shape. Each rank has a cgroup of its own, under the present one,
 * and is pinned to the next CPU. All take SIZE together, hold it for 40 ms, and free it.
 */

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "apply/cgroup_tree.h"
#include "base/file.h"
#include "base/units.h"

#define SPIKE_US 40000

static void check(bool succeeded, const char *what)
{
	if (succeeded)
		return;
	fprintf(stderr, "ranks: cannot %s: %s\n", what, strerror(errno));
	exit(1);
}

static void move_to(const char *top, const char *name)
{
	AUTO_FREE char *cgroup = xasprintf("%s/%s", top, name);

	check(make_directories(cgroup, 0755) == 0 &&
		      attribute_write(cgroup, "cgroup.procs", "%d", getpid()) == 0,
	      "move to a cgroup");
}

static void run_rank(const char *top, int rank, size_t bytes, pthread_barrier_t *barrier)
{
	AUTO_FREE char *name = xasprintf("task_%d", rank);
	cpu_set_t cpus;
	void *memory;

	CPU_ZERO(&cpus);
	CPU_SET(rank % sysconf(_SC_NPROCESSORS_ONLN), &cpus);
	check(sched_setaffinity(0, sizeof(cpus), &cpus) == 0, "pin a rank");
	move_to(top, name);
	pthread_barrier_wait(barrier);
	memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	check(memory != MAP_FAILED, "take memory");
	pthread_barrier_wait(barrier);
	usleep(SPIKE_US);
	munmap(memory, bytes);
	pthread_barrier_wait(barrier);
}

int main(int argc, char **argv)
{
	pthread_barrier_t *barrier = mmap(NULL, sizeof(*barrier), PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_barrierattr_t shared;
	AUTO_FREE char *top = NULL;
	struct error error;
	uint64_t bytes = 0;
	int64_t count = 0;

	errno = EINVAL;
	check(argc == 3 && parse_integer(argv[1], 1, 4096, &count, &error) == 0 &&
		      parse_size(argv[2], &bytes, &error) == 0,
	      "read COUNT and SIZE");
	check(cgroup_of_process(getpid(), "memory", &top) == 0, "find the cgroup");
	move_to(top, "launcher");
	check(cgroups_are_v1() || attribute_write(top, "cgroup.subtree_control", "+memory") == 0,
	      "share the memory controller");
	pthread_barrierattr_init(&shared);
	pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
	pthread_barrier_init(barrier, &shared, count);
	for (int rank = 0; rank < count; rank++) {
		pid_t child = fork();

		check(child >= 0, "fork");
		if (child == 0) {
			run_rank(top, rank, bytes, barrier);
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		continue;
	return 0;
}

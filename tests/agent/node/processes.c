// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Processes, their signals and their pidfds, which are pipes that become readable at the exit. */

#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "agent/node/affinity.h"
#include "base/process.h"
#include "base/signal_name.h"
#include "recording/lines.h"

/* Above any real pid, since the agent knows its own and will not signal it. */
#define FIRST_PID 5000000
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

struct sim_process_list sim_living = TAILQ_HEAD_INITIALIZER(sim_living);
struct sim_process_list sim_dead = TAILQ_HEAD_INITIALIZER(sim_dead);

static pid_t forks;

struct sim_process *sim_fork(uid_t uid, const char *name, struct sim_work work)
{
	const struct sim_process *parent = work.parent ?: TAILQ_FIRST(&sim_living);
	struct sim_process *process = sim_new(struct sim_process);

	*process = (struct sim_process){ .pid = parent ? FIRST_PID + ++forks : 1,
					 .parent_pid = parent ? parent->pid : 0,
					 .uid = uid,
					 .name = sim_text("%s", name),
					 .work = work,
					 .start_ns = sim.now_ns,
					 .pipe = { -1, -1 } };
	/* Every agent starts this one, and the traces are about the others. */
	if (streq(name, RECORDING_HELPER)) {
		process->pid = FIRST_PID;
		forks--;
	}
	for (enum sim_controller each = 0; each < CONTROLLERS; each++)
		if (!process->cgroups[each])
			sim_join(process, parent ? parent->cgroups[each] : sim_root_cgroup(each));
	TAILQ_INSERT_TAIL(&sim_living, process, link);
	sim_inherit_affinity(process, parent);
	sim_proc_add(process);
	if (parent)
		sim_regroup(process, sim_group_of(parent));
	sim_note_program(process);
	return process;
}

void sim_exit(struct sim_process *process, int status)
{
	if (process->exited)
		return;
	process->exited = true;
	process->status = status;
	process->exit_ns = sim.now_ns;
	process->cpus = 0;
	TAILQ_REMOVE(&sim_living, process, link);
	TAILQ_INSERT_TAIL(&sim_dead, process, link);
	sim_leave_cgroups(process);
	sim_unlink(process->proc);
	sim_probes_notice(process, false);
	if (process->pipe[1] >= 0 && write(process->pipe[1], "", 1) != 1)
		sim_fail("cannot write to a pipe");
	close_and_reset(&process->pipe[0]);
	close_and_reset(&process->pipe[1]);
}

static bool must_freeze(const struct sim_process *process)
{
	return !process->work.unfreezable && sim_freeze_began_ns(process->cgroups[FREEZER]);
}

bool sim_can_run(const struct sim_process *process)
{
	return !process->held && !process->stopped && !must_freeze(process);
}

/* Any signal but these is ignored, as by a program that has asked for a warning. */
void sim_signal(struct sim_process *process, int number)
{
	process->terminated |= number == SIGTERM;
	if (number == SIGSTOP || number == SIGTSTP || number == SIGCONT)
		process->stopped = number != SIGCONT;
	else if (number == SIGKILL || number == SIGINT ||
		 (number == SIGTERM &&
		  (process->held || process->work.on_sigterm != IGNORES_SIGTERM)))
		process->pending_signals |= SIGNAL_BIT(number);
}

/* A frozen process dies of a signal on v2, but handles none. On v1 it cannot even die. */
static bool deliver(struct sim_process *process)
{
	bool frozen = must_freeze(process);
	int number = __builtin_ctzll(process->pending_signals) + 1;
	bool handled;

	if (process->pending_signals & SIGNAL_BIT(SIGKILL))
		number = SIGKILL;
	handled =
		number == SIGTERM && !process->held && process->work.on_sigterm == HANDLES_SIGTERM;
	if ((frozen && (sim.machine.v1 || handled)) || (process->stopped && number != SIGKILL))
		return false;
	sim_exit(process, handled ? 0 : number);
	return true;
}

bool sim_deliver_signals(void)
{
	for_each_process(process)
		if (process->pending_signals && deliver(process))
			return true;
	return false;
}

struct sim_process *sim_process_with_pid(pid_t pid)
{
	for_each_process(process)
		if (process->pid == pid)
			return process;
	return NULL;
}

struct sim_process *sim_process_of(int pidfd)
{
	struct sim_process *dead;
	struct stat status;

	if (fstat(pidfd, &status) < 0 || !S_ISFIFO(status.st_mode))
		return NULL;
	for_each_process(process)
		if (process->pipe_inode == status.st_ino)
			return process;
	TAILQ_FOREACH_REVERSE(dead, &sim_dead, sim_process_list, link)
		if (dead->pipe_inode == status.st_ino)
			return dead;
	return NULL;
}

int sim_open_pidfd(struct sim_process *process)
{
	struct stat status;

	if (!process || process->exited)
		return -ESRCH;
	if (process->pipe[0] < 0) {
		if (pipe2(process->pipe, O_CLOEXEC) < 0 || fstat(process->pipe[0], &status) < 0)
			sim_fail("cannot make a pipe: %s", strerror(errno));
		process->pipe_inode = status.st_ino;
	}
	return fcntl(process->pipe[0], F_DUPFD_CLOEXEC, 0);
}

void sim_processes_clear(void)
{
	while (!TAILQ_EMPTY(&sim_living))
		sim_exit(TAILQ_FIRST(&sim_living), SIGKILL);
	TAILQ_INIT(&sim_dead);
	sim_affinity_clear();
	forks = 0;
}

/* What the agent calls. */

static int open_process(pid_t pid)
{
	return sim_open_pidfd(sim_process_with_pid(pid));
}

static pid_t pid_of(int pidfd)
{
	const struct sim_process *process = sim_process_of(pidfd);

	return !process ? -EBADF : process->exited ? -ESRCH : process->pid;
}

static int signal_process(int pidfd, int number)
{
	struct sim_process *process = sim_process_of(pidfd);

	if (!process || process->exited)
		return process ? -ESRCH : -EBADF;
	if (number && sim_sure_effect()) {
		sim_trace("signal", "%s to %s", signal_name(number) ?: "RT", process->name);
		sim_signal(process, number);
	}
	return 0;
}

static int affinity(pid_t tid, struct cpumask *ret)
{
	const struct sim_process *process = sim_process_with_pid(tid);

	if (!process)
		return -ESRCH;
	*ret = (struct cpumask){ { sim_affinity(process) } };
	return 0;
}

static int reap_helper(int pidfd)
{
	const struct sim_process *process = sim_process_of(pidfd);

	return process ? exit_code_of(process->status) : -EBADF;
}

const struct host_processes sim_processes = {
	.open = open_process,
	.pid = pid_of,
	.signal = signal_process,
	.affinity = affinity,
	.set_affinity = sim_set_affinity,
	.inheritance = sim_inheritance,
	.spawn_detached = sim_spawn_detached,
	.spawn_helper = sim_spawn_helper,
	.reap_helper = reap_helper,
	.write_terminals = sim_write_terminals,
};

/* What scenarios call. */

struct sim_process *sim_spawn(uid_t uid, const char *name, struct sim_work work)
{
	struct sim_process *process = sim_fork(uid, name, work);

	sim_trace(">", "%s starts, with a load of %g and %" PRIu64 "M", name, work.load, work.mib);
	sim_settle();
	return process;
}

void set_load(struct sim_process *process, double cpus)
{
	sim_trace(">", "%s wants %g CPUs", process->name, cpus);
	process->work.load = cpus;
}

void set_memory(struct sim_process *process, uint64_t mib)
{
	sim_trace(">", "%s wants %" PRIu64 "M", process->name, mib);
	process->work.mib = mib;
	sim_settle();
}

void send_signal(struct sim_process *process, int number)
{
	sim_trace(">", "someone sends %s to %s", signal_name(number), process->name);
	sim_signal(process, number);
	sim_settle();
}

void end_process(struct sim_process *process, int exit_code)
{
	sim_trace(">", "%s exits with %d", process->name, exit_code);
	sim_exit(process, W_EXITCODE(exit_code, 0));
	sim_settle();
}

bool is_alive(const struct sim_process *process)
{
	return !process->exited;
}

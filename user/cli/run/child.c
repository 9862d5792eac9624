// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/run/child.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cpumask.h"
#include "base/file.h"
#include "base/gpu_variables.h"
#include "base/log.h"
#include "base/process.h"
#include "base/runtime_settings.h"
#include "base/thread_hints.h"
#include "command/command.h"

static void export_number(const char *name, uint64_t value)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRIu64, value);
	setenv(name, text, 1);
}

/* Before Linux 6.2, entering a cpuset undoes taskset, and so does a new cpuset above a process. */
static void restore_affinity(const struct cpumask *affinity)
{
	if (cpumask_count(affinity) > 0 && cpumask_count(affinity) < sysconf(_SC_NPROCESSORS_ONLN))
		sched_setaffinity(0, sizeof(*affinity), (const cpu_set_t *)affinity);
}

static __attribute__((noreturn)) void become_command(int gate, char **command,
						     const struct cpumask *affinity)
{
	struct child_facts facts;
	int r;

	if (TEMP_FAILURE_RETRY(recv(gate, &facts, sizeof(facts), MSG_WAITALL)) != sizeof(facts))
		_exit(EXIT_RUN_FAILED);
	restore_affinity(affinity);
	/* Inside its job, the caller may have picked some of the job's GPUs for this step. */
	if (facts.step == 0 || strtoull(getenv("BALLAST_JOB_ID") ?: "", NULL, 10) != facts.job)
		gpu_variables_export(json_loads(facts.gpu_variables, 0, NULL));
	export_number("BALLAST_JOB_ID", facts.job);
	export_number("BALLAST_STEP_ID", facts.step);
	runtime_settings_export(facts.keep_runtimes);
	thread_hints_export(facts.threads, NULL);
	execvp(command[0], command);
	r = log_errno(-errno, "cannot run %s", command[0]);
	_exit(r == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE);
}

static void find_ignored(sigset_t *ret)
{
	struct sigaction action;

	sigemptyset(ret);
	for (int number = 1; number < NSIG; number++)
		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(ret, number);
}

int child_fork(struct child *child, char **command, struct error *error)
{
	sigset_t all, inherited_mask;
	sighandler_t inherited_handler;
	struct cpumask affinity = {};
	int gate[2];

	*child = (struct child){ .pidfd = -1, .gate = -1 };
	find_ignored(&child->ignored);
	host.processes->affinity(0, &affinity);
	sigfillset(&all);
	child->signal_fd = signalfd(-1, &all, SFD_CLOEXEC);
	if (child->signal_fd < 0 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0)
		return error_errno(error, -errno, "cannot prepare the command's process");
	sigprocmask(SIG_BLOCK, &all, &inherited_mask);
	inherited_handler = signal(SIGCHLD, SIG_DFL);
	child->pid = fork();
	if (child->pid < 0)
		return error_errno(error, -errno, "cannot fork");
	if (child->pid == 0) {
		close(gate[1]);
		signal(SIGCHLD, inherited_handler);
		sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
		become_command(gate[0], command, &affinity);
	}
	close(gate[0]);
	child->gate = gate[1];
	child->pidfd = process_open(child->pid);
	return child->pidfd < 0 ? error_errno(error, child->pidfd, "cannot open a pidfd") : 0;
}

void child_release(struct child *child, const struct child_facts *facts)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	send(child->gate, facts, sizeof(*facts), MSG_NOSIGNAL);
	close_and_reset(&child->gate);
	/* When the command closes its end of a pipe, the other end must notice. */
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
}

void child_kill(struct child *child)
{
	if (child->pid <= 0 || child->exited)
		return;
	kill(child->pid, SIGKILL);
	waitpid(child->pid, &child->status, 0);
	child->exited = true;
}

static void deliver_to_self(int number)
{
	sighandler_t handler = signal(number, SIG_DFL);
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(number, handler);
}

void child_stop_with(struct child *child, int number)
{
	child->stop_was_asked = false;
	deliver_to_self(number);
}

static void follow_child(struct child *child)
{
	int status;

	if (child->exited || waitpid(child->pid, &status, WNOHANG | WUNTRACED) <= 0)
		return;
	if (!WIFSTOPPED(status)) {
		child->exited = true;
		child->status = status;
	} else if (WSTOPSIG(status) != SIGSTOP || child->stop_was_asked) {
		/* Whoever sends the command alone a SIGSTOP will not think to continue us. */
		child_stop_with(child, WSTOPSIG(status));
	}
}

static void forward_signal(const struct child *child, const struct signalfd_siginfo *signal)
{
	int number = (int)signal->ssi_signo;
	/* The terminal signals our whole process group, but a hang-up may be for us alone. */
	bool from_terminal = signal->ssi_code == SI_KERNEL && number != SIGHUP && number != SIGALRM;
	pid_t sender = (pid_t)signal->ssi_pid;

	if (child->exited || sender == child->pid || sender == getpid())
		return;
	/* timeout(1) and others lead a group of their own, which the terminal does not reach. */
	if (getpgid(child->pid) == child->pid && (from_terminal || number == SIGCONT))
		kill(-child->pid, number);
	else if (!from_terminal)
		kill(child->pid, number);
}

/*
 * The command may be nohup itself. Only a hang-up is judged so: system() ignores SIGINT for a
 * while, and Ctrl-C must still end a job that was frozen then.
 */
static bool ignores_hangup(const struct child *child)
{
	AUTO_FREE char *dir = xasprintf("/proc/%d", child->pid);
	AUTO_FREE char *status = NULL;
	const char *line =
		attribute_read(dir, "status", &status) < 0 ? NULL : strstr(status, "\nSigIgn:");

	return line && strtoull(line + strlen("\nSigIgn:"), NULL, 16) & 1 << (SIGHUP - 1);
}

int child_handle_signal(struct child *child)
{
	struct signalfd_siginfo signal;
	int number;

	if (read(child->signal_fd, &signal, sizeof(signal)) != sizeof(signal))
		return 0;
	number = (int)signal.ssi_signo;
	if (number == SIGCHLD) {
		follow_child(child);
		return SIGCHLD;
	}
	/* Even one that we ignore: the command may have set a handler for it. */
	forward_signal(child, &signal);
	if (number == SIGINT && signal.ssi_code == SI_KERNEL)
		child->interrupted_from_terminal = true;
	if (sigismember(&child->ignored, number) || (number == SIGHUP && ignores_hangup(child)))
		return 0;
	if (number == SIGTSTP || number == SIGCONT)
		child->stop_was_asked = number == SIGTSTP;
	return number;
}

int child_mirror_exit(const struct child *child)
{
	/* A shell leaves its loop on Ctrl-C only if the command died of it. */
	if (child->interrupted_from_terminal && WIFSIGNALED(child->status) &&
	    WTERMSIG(child->status) == SIGINT)
		deliver_to_self(SIGINT);
	return exit_code_of(child->status);
}

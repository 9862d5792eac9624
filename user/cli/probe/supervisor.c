// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"
#include "cli/power/stimulus.h"
#include "cli/probe/parts.h"
#include "protocol.h"

#define POLL_US 20000
#define JOB_END_NS (2 * NS_PER_SEC)
#define AGENT_STOP_NS (5 * NS_PER_SEC)
#define KILL_NS NS_PER_SEC
#define LIMITS_SHOW_NS NS_PER_SEC

struct children {
	pid_t worker, agent; /* 0 once reaped */
};

static __attribute__((noreturn)) void work(struct probe *probe, struct workspace *workspace)
{
	struct client client = CLIENT_UNCONNECTED;
	struct error error;

	/* A meter may keep this process in the kernel for long after it is killed. */
	workspace_free(workspace);
	while (client_connect(&client, &error) == -ENOTCONN && probe->own_agent)
		usleep(POLL_US);
	if (node_is_free(probe, &client)) {
		probe_job(probe);
		probe_send(probe);
		probe_steps(probe, &client);
	}
	probe_send(probe);
	_exit(EXIT_SUCCESS);
}

static bool reap(pid_t *pid, int *ret_status)
{
	if (*pid <= 0 || waitpid(*pid, ret_status, WNOHANG) != *pid)
		return false;
	*pid = 0;
	return true;
}

/* Returns whether the probe goes on. */
static bool take_signal(struct probe *probe, const struct workspace *workspace,
			struct children *children, int signals)
{
	struct signalfd_siginfo signal;
	int status;

	if (read(signals, &signal, sizeof(signal)) != sizeof(signal))
		return true;
	if (signal.ssi_signo != SIGCHLD) {
		doctor_fail(probe->doctor, "run it again", "its supervisor was told to stop");
		return false;
	}
	if (reap(&children->agent, &status)) {
		doctor_fail(probe->doctor, NULL, "%s", own_agent_failure(workspace, status).text);
		return false;
	}
	if (reap(&children->worker, &status) && status != 0)
		doctor_fail(probe->doctor, NULL, "its worker ended with status %d",
			    exit_code_of(status));
	return children->worker > 0;
}

static void await_end(struct probe *probe, const struct workspace *workspace,
		      struct children *children, int signals)
{
	struct pollfd sources[] = { { probe->channel, POLLIN, 0 }, { signals, POLLIN, 0 } };

	do {
		uint64_t left_ns = subtract_or_zero(probe->deadline_ns, monotonic_ns());

		if (poll(sources, ARRAY_SIZE(sources), (int)(left_ns / NS_PER_MS)) == 0) {
			doctor_fail(probe->doctor, "give it longer with --step",
				    "it ran out of time, and was stopped");
			return;
		}
	} while (!sources[0].revents &&
		 (!sources[1].revents || take_signal(probe, workspace, children, signals)));
}

/* Returns whether it ended in time. */
static bool end_child(pid_t pid, int number, uint64_t patience_ns)
{
	uint64_t until_ns = monotonic_ns() + patience_ns;

	kill(pid, number);
	while (!reap(&pid, NULL) && monotonic_ns() < until_ns)
		usleep(POLL_US);
	return pid == 0;
}

/* An agent that hangs must not hold up the clearing up. */
static int connect_briefly(struct client *client, struct error *error)
{
	const struct timeval patience = { .tv_sec = 2 };
	int r = client_connect(client, error);

	if (r == 0)
		setsockopt(client->fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	return r;
}

/* The hold would lapse by itself, but later. */
static void release_frequency(void)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	AUTO_JSON json_t *ignored = NULL;
	struct error error;

	if (connect_briefly(&client, &error) == 0)
		hold_frequency(&client, NO_VALUE, OWN_METERS, &ignored, &error);
}

/* It removes the job's cgroups once it sees the job end. If killed, it leaves its journal. */
static void stop_agent(pid_t agent)
{
	AUTO_CLIENT struct client client = CLIENT_UNCONNECTED;
	uint64_t until_ns = monotonic_ns() + JOB_END_NS;
	struct error error;
	size_t jobs;

	if (connect_briefly(&client, &error) == 0)
		while (count_jobs(&client, "run", &jobs, &error) == 0 && jobs &&
		       monotonic_ns() < until_ns)
			usleep(POLL_US);
	if (!end_child(agent, SIGTERM, AGENT_STOP_NS))
		end_child(agent, SIGKILL, KILL_NS);
}

static size_t count_changed_policies(const struct policies *before)
{
	size_t changed = 0;

	for (size_t i = 0; i < before->count; i++) {
		const struct cpufreq_attributes *old = &before->list[i].held;
		CLEANUP(cpufreq_free) struct cpufreq_policy now = {};
		struct error error;

		if (cpufreq_read(CPU_SYSFS_ROOT, before->numbers[i], &now, &error) == 0 &&
		    now.count)
			changed += !streq(now.held.governor, old->governor) ||
				now.held.min_khz != old->min_khz ||
				now.held.max_khz != old->max_khz;
	}
	return changed;
}

void probe_clear_up(struct probe *probe, struct workspace *workspace)
{
	struct error error;
	uint64_t until_ns;
	size_t changed;
	int r;

	if (!probe->own_agent)
		release_frequency();
	r = workspace_close(workspace, &error);
	until_ns = monotonic_ns() + LIMITS_SHOW_NS;
	while ((changed = count_changed_policies(&probe->policies)) && monotonic_ns() < until_ns)
		usleep(POLL_US);
	probe->doctor->check = "restored";
	if (r < 0)
		doctor_fail(probe->doctor, NULL, "%s", error.text);
	else if (changed)
		doctor_warn(
			probe->doctor, "look for a limit from the firmware, or another writer",
			"%zu of %zu cpufreq policies have another governor or limit than before",
			changed, probe->policies.count);
	else
		doctor_ok(probe->doctor, "everything is as it was");
}

/* Out of reach of the terminal, and of a kill of the command's group. Returns a signalfd. */
static int detach(void)
{
	AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	static const int numbers[] = { SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT };
	sigset_t set;

	setsid();
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		sigaddset(&set, numbers[i]);
	sigprocmask(SIG_SETMASK, &set, NULL);
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(null, fd);
	return signalfd(-1, &set, SFD_CLOEXEC);
}

static int start_children(struct probe *probe, struct workspace *workspace,
			  struct children *children, struct error *error)
{
	if (probe->own_agent) {
		int r = own_agent_start(workspace, probe->channel, &children->agent, error);

		if (r < 0)
			return r;
	}
	children->worker = fork_tied(SIGKILL);
	if (children->worker == 0)
		work(probe, workspace);
	return children->worker < 0 ? error_errno(error, -errno, "cannot start a process") : 0;
}

void supervise_probe(struct probe *probe, struct workspace *workspace)
{
	struct children children = {};
	int signals = detach();
	struct error error;

	json_array_clear(probe->doctor->findings);
	if (probe->own_agent)
		setenv(RUN_DIRECTORY_VARIABLE, workspace->directory, 1);
	if (start_children(probe, workspace, &children, &error) < 0)
		doctor_fail(probe->doctor, NULL, "not run: %s", error.text);
	else
		await_end(probe, workspace, &children, signals);
	if (children.worker > 0)
		end_child(children.worker, SIGKILL, KILL_NS);
	if (children.agent > 0)
		stop_agent(children.agent);
	probe_clear_up(probe, workspace);
	probe_send(probe);
	shutdown(probe->channel, SHUT_RDWR);
	_exit(EXIT_SUCCESS);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The probe's command: says what will be done, starts the supervisor, and prints what comes. */
#include "cli/admin/probe.h"

#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"
#include "cli/admin/findings.h"
#include "cli/probe/parts.h"
#include "command/view.h"

#define REPORT_VERSION 1
#define DEFAULT_STEP_NS (12 * NS_PER_SEC)
#define MOST_STEP_NS (3600 * NS_PER_SEC)
#define PREPARATION_NS (14 * NS_PER_SEC) /* for the checks, the agent's start and the job */
#define CLEARING_UP_NS (10 * NS_PER_SEC)

static volatile sig_atomic_t interrupted_by, channel_to_hang_up = -1;

static void on_signal(int number)
{
	int saved = errno;

	interrupted_by = interrupted_by ?: number;
	shutdown(channel_to_hang_up, SHUT_WR);
	errno = saved;
}

static void catch_signals(void)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE };
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART }, old;

	/* Not one that is ignored, as under nohup. */
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	signal(SIGCHLD, SIG_DFL);
}

static uint64_t time_limit_ns(const struct probe *probe)
{
	return PREPARATION_NS + PHASES * MAX(probe->step_ns, DEFAULT_STEP_NS);
}

static void announce(const struct probe *probe, FILE *out)
{
	fprintf(out, "In under %s, the probe will:\n",
		probe->step_ns <= DEFAULT_STEP_NS ?
			"a minute" :
			format_duration(time_limit_ns(probe) + CLEARING_UP_NS).text);
	if (probe->own_agent)
		fputs("  - start an agent for itself, since none is enforcing\n", out);
	fputs("  - run a short job under a memory ceiling\n"
	      "  - load every CPU, at the highest frequency and then the lowest: full power is "
	      "drawn\n"
	      "  - put everything back, also if it is interrupted\n\n",
	      out);
	fflush(out);
}

/* Makes the findings since the last call fit to show, and without --json shows them. */
static void publish(const struct doctor *doctor, bool as_json, size_t *published)
{
	hide_paths(doctor, *published);
	if (!as_json)
		print_findings(doctor->findings, *published);
	fflush(stdout);
	*published = json_array_size(doctor->findings);
}

static void follow_supervisor(struct probe *probe, struct workspace *workspace, bool as_json,
			      size_t *published)
{
	AUTO_CLIENT struct client channel = CLIENT_UNCONNECTED;
	int ends[2] = { -1, -1 }, status = -1;
	pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();

	if (pid == 0) {
		close(ends[0]);
		probe->channel = ends[1];
		supervise_probe(probe, workspace);
	}
	if (pid < 0)
		doctor_fail(probe->doctor, NULL, "cannot start a process: %s", strerror(errno));
	close_and_reset(&ends[1]);
	channel_to_hang_up = channel.fd = ends[0];
	if (interrupted_by)
		on_signal(interrupted_by);
	while (pid > 0 && probe_receive(probe, &channel))
		publish(probe->doctor, as_json, published);
	channel_to_hang_up = -1;
	if (pid > 0 && waitpid(pid, &status, 0) == pid && status != 0)
		doctor_fail(probe->doctor, "run it again", "one of its processes was killed");
	/* The channel has closed, so the supervisor's children have gone too. */
	if (status != 0)
		probe_clear_up(probe, workspace);
}

static void try_node(struct probe *probe, bool as_json, size_t *published)
{
	CLEANUP(workspace_free) struct workspace workspace;
	struct error error;

	catch_signals();
	if (workspace_open(&workspace, probe->own_agent, &error) == 0) {
		follow_supervisor(probe, &workspace, as_json, published);
	} else {
		doctor_fail(probe->doctor, NULL, "not run: %s", error.text);
		workspace_close(&workspace, &error);
	}
	probe->doctor->check = "probe";
	if (interrupted_by)
		doctor_fail(probe->doctor, "run it again", "interrupted");
}

static void probe_free(struct probe *probe)
{
	policies_free(&probe->policies);
	meter_list_free(&probe->meters);
	json_decref(probe->measurements);
}

int run_probe(const struct arguments *arguments, struct doctor *doctor)
{
	CLEANUP(probe_free) struct probe probe = { doctor, .step_ns = DEFAULT_STEP_NS };
	AUTO_JSON json_t *report = json_pack("{s:i}", "format", REPORT_VERSION);
	bool as_json = option_given(arguments, "json");
	size_t published = 0;

	if (!option_duration(arguments, "step", &probe.step_ns))
		return EXIT_USAGE;
	if (probe.step_ns < LEAST_STEP_NS || probe.step_ns > MOST_STEP_NS)
		return usage_error(arguments, "--step must be from 1s to 1h");
	occupy_standard_descriptors();
	probe.deadline_ns = monotonic_ns() + time_limit_ns(&probe);
	probe.measurements = json_object();
	doctor->gpu_patience_ns = probe.step_ns;
	gather_facts_without_names(doctor);
	probe.own_agent = !streq(field_text(doctor->status, "mode"), "enforce");
	if (geteuid() == 0)
		announce(&probe, as_json ? stderr : stdout);
	facts_add(report, &probe);
	if (!as_json)
		facts_print(report);
	run_checks(doctor, probe.meter_unanswered_ns ? "power" : NULL);
	publish(doctor, as_json, &published);
	probe_gpus(&probe);
	publish(doctor, as_json, &published);

	doctor->check = "probe";
	if (probe_may_run(&probe))
		try_node(&probe, as_json, &published);
	publish(doctor, as_json, &published);
	json_object_set(report, "checks", doctor->findings);
	json_object_set(report, "measurements", probe.measurements);
	if (as_json)
		print_json(report);
	else
		print_totals(doctor->findings);
	if (interrupted_by) {
		fflush(stdout);
		signal(interrupted_by, SIG_DFL);
		raise(interrupted_by);
	}
	return findings_exit_status(doctor->findings);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballastd: its command line, and the process's own set-up. */

#include <getopt.h>
#include <malloc.h>
#include <signal.h>
#include <sys/mman.h>
#include <systemd/sd-daemon.h>

#include "agent/agent.h"
#include "agent/check.h"
#include "agent/sample/snapshot.h"
#include "apply/cgroup_tree.h"
#include "apply/device_filter.h"
#include "apply/systemd.h"
#include "base/file.h"
#include "base/footprint.h"
#include "base/host_loop.h"
#include "base/host_pressure.h"
#include "base/log.h"
#include "base/process.h"
#include "measure/kernel_support.h"
#include "measure/probes.h"
#include "measure/program_time.h"
#include "protocol.h"
#include "version.h"

#define KEEP_GOING (-1)
#define RETURNED_AT_ONCE_BYTES (64 * 1024)

static const char help[] =
	"Usage: ballastd [OPTIONS]\n\n"
	"Measures every task of this node, and holds jobs to their limits.\n\n"
	"Options:\n"
	"  --config FILE         settings (default " DEFAULT_CONFIG_PATH ", if it exists)\n"
	"  --check               only check the settings; this needs no privileges\n"
	"  --observe             measure only, and log what would be done\n"
	"  --watch CGROUP        count an existing cgroup as a job; may be repeated\n"
	"  --state-dir DIR       jobs, events and the journal (default " STATE_DIRECTORY ")\n"
	"  --version\n\n"
	"With --check it prints a FILE:LINE line for each mistake, and exits 2 if there is one.\n"
	"What is wrong only on this machine, such as a missing account, is a warning.\n\n"
	"Signals:\n"
	"  HUP                   reload the settings; ballast reload also tells the outcome\n"
	"  TERM, INT             put back what was changed, and stop; jobs run on\n"
	"  USR2                  stop with everything left in place, for a restart\n\n"
	"Examples:\n"
	"  sudo ballastd --observe\n"
	"  ballastd --check --config new.conf\n";

static int add_watched(struct agent_options *options, const char *path)
{
	char *cgroup = realpath(path, NULL);

	ARRAY_APPEND(options->watched, options->watched_count, cgroup);
	if (cgroup && cgroup_is_within(cgroup, CGROUP_ROOT))
		return KEEP_GOING;
	log_error("--watch: %s is not a cgroup; give a directory under " CGROUP_ROOT, path);
	return EXIT_USAGE;
}

/* Jobs are given paths in the state directory. This lasts for as long as the process. */
static const char *absolute_path(const char *path)
{
	AUTO_FREE char *here = getcwd(NULL, 0);
	static char absolute[2 * PATH_MAX];

	snprintf(absolute, sizeof(absolute), "%s/%s", here ?: ".", path);
	return *path == '/' ? path : absolute;
}

static int take_option(struct agent_options *options, int option)
{
	if (option == 'c') {
		options->config_path = optarg;
	} else if (option == 'o') {
		options->observe = true;
	} else if (option == 's') {
		options->state_directory = absolute_path(optarg);
	} else if (option == 'w') {
		return add_watched(options, optarg);
	} else if (option == 'h' || option == 'v') {
		fputs(option == 'h' ? help : "ballastd " BALLAST_VERSION "\n", stdout);
		return EXIT_SUCCESS;
	} else {
		log_error("see ballastd --help");
		return EXIT_USAGE;
	}
	return KEEP_GOING;
}

static int parse_options(int argc, char **argv, struct agent_options *options, bool *ret_check)
{
	static const struct option known[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "check", no_argument, NULL, 'k' },
		{ "observe", no_argument, NULL, 'o' },
		{ "watch", required_argument, NULL, 'w' },
		{ "state-dir", required_argument, NULL, 's' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'v' },
		{},
	};
	int option, status = KEEP_GOING;

	while (status == KEEP_GOING && (option = getopt_long(argc, argv, "h", known, NULL)) >= 0) {
		if (option == 'k')
			*ret_check = true;
		else
			status = take_option(options, option);
	}
	if (status == KEEP_GOING && optind < argc) {
		log_error("unexpected argument \"%.64s\" (see ballastd --help)", argv[optind]);
		return EXIT_USAGE;
	}
	return status;
}

/* The agent is needed most when memory is short. A launcher sheds this before it becomes a job. */
static void withstand_memory_pressure(struct agent *agent)
{
	/* Most of what it has touched was for the start alone, and would be locked for good. */
	release_unused_memory();
	if (mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) < 0)
		agent_warn(agent, "locking",
			   "the agent is not locked in memory (%s); give it CAP_IPC_LOCK",
			   strerror(errno));
	if (attribute_write("/proc/self", "oom_score_adj", "-1000") < 0)
		agent_warn(agent, "oom",
			   "the agent is not exempt from the OOM killer; give it CAP_SYS_RESOURCE");
}

static const int handled_signals[] = { SIGHUP, SIGTERM, SIGINT, SIGUSR2 };

/* From the first, so that one that comes during the start waits for the loop. */
static void block_signals(void)
{
	sigset_t blocked;

	sigemptyset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(handled_signals); i++)
		sigaddset(&blocked, handled_signals[i]);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
}

static int on_signal(sd_event_source *source, const struct signalfd_siginfo *signal, void *context)
{
	struct agent *agent = context;

	if (signal->ssi_signo != SIGHUP)
		return sd_event_exit(agent->loop,
				     signal->ssi_signo == SIGUSR2 ? STOP_FOR_HANDOVER :
								    STOP_AND_RESTORE);
	agent_reload(agent);
	return 0;
}

static int run_loop(struct agent *agent)
{
	int r = sd_event_set_watchdog(agent->loop, true);

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(handled_signals); i++)
		r = sd_event_add_signal(agent->loop, NULL, handled_signals[i], on_signal, agent);
	if (r < 0)
		return r;
	agent_start(agent);
	sd_notify(0, "READY=1");
	r = sd_event_loop(agent->loop);
	sd_notify(0, "STOPPING=1");
	return r;
}

static int run_agent(const struct agent_options *options)
{
	CLEANUP(agent_close) struct agent agent;
	struct error error;
	int r = agent_open(&agent, options, &error);

	if (r < 0) {
		log_error("%s", error.text);
		return agent.settings ? EXIT_FAILURE : EXIT_USAGE;
	}
	withstand_memory_pressure(&agent);
	if (!options->observe && agent.node->cgroup_mode == CGROUP_V2 &&
	    kernel_check_pressure(&error) < 0)
		log_warning("%s", error.text);
	r = run_loop(&agent);
	if (r < 0)
		log_errno(r, "the event loop failed");
	return agent_stop(&agent, r < 0 ? STOP_FOR_HANDOVER : r) && r >= 0 ? EXIT_SUCCESS :
									     EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	struct agent_options options = { .state_directory = STATE_DIRECTORY };
	bool only_checks = false;
	int status = parse_options(argc, argv, &options, &only_checks);

	if (status == KEEP_GOING && only_checks)
		status = check_settings_file(options.config_path);
	if (status == KEEP_GOING) {
		host.loop = &linux_loop;
		host.pressure = &linux_pressure;
		host.probes = &bpf_probes;
		host.systemd = &dbus_systemd;
		host.device_filter = &bpf_device_filter;
		host.program_time = &bpf_program_time;
		block_signals();
		umask(022);
		signal(SIGPIPE, SIG_IGN);
		/* Locked memory must not outlast a burst, or be multiplied by threads. */
		mallopt(M_ARENA_MAX, 1);
		mallopt(M_MMAP_THRESHOLD, RETURNED_AT_ONCE_BYTES);
		file_keep_open(CPU_SYSFS_ROOT "/online");
		file_keep_open("/proc/meminfo");
		/* Each step takes a connection and two pidfds. */
		raise_descriptor_limit(65536);
		status = run_agent(&options);
	}
	for (size_t i = 0; i < options.watched_count; i++)
		free(options.watched[i]);
	free(options.watched);
	return status;
}

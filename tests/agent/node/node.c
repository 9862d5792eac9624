// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Puts the made-up node together, and behind the seam. */

#include "agent/node/parts.h"
#include "agent/node/pressure.h"
#include "protocol.h"
#include "support/testing.h"

#define UPTIME_AT_START_NS (10 * NS_PER_SEC)
#define FIRST_BOOT_TIME_NS (1800000000 * NS_PER_SEC - UPTIME_AT_START_NS)
#define REBOOT_NS (60 * NS_PER_SEC)

struct sim sim;
struct sim_faults faults;
void (*sim_failure_handler)(const char *message);

static struct host real_host;
static void **kept;
static size_t kept_count;

void sim_fail(const char *format, ...)
{
	char message[2 * KIB];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (sim_failure_handler)
		sim_failure_handler(message);
	fail_msg("%s", message);
	abort();
}

void *sim_keep(void *allocated)
{
	ARRAY_APPEND(kept, kept_count, allocated);
	return allocated;
}

static void name_node(char *ret, size_t size)
{
	snprintf(ret, size, "node1");
}

static void start_kernel(void)
{
	sim.boots++;
	sim.now_ns = UPTIME_AT_START_NS;
	sim_mount_proc();
	sim_mount_cpus();
	sim_mount_meters();
	sim_mount_cgroups();
	sim_fork(ROOT, "init", (struct sim_work){});
	sim_start_systemd();
}

static void stop_kernel(void)
{
	sim_agent_clear();
	sim_commands_clear();
	sim_processes_clear();
	sim_probes_clear();
	sim_devices_clear();
}

void sim_boot(struct sim_machine machine)
{
	static const struct host_loop loop = { .set_timer = sim_set_timer,
					       .watch = sim_add_inotify,
					       .inotify_open = sim_inotify_open,
					       .inotify_add = sim_inotify_add,
					       .inotify_remove = sim_inotify_remove,
					       .inotify_read = sim_inotify_read,
					       .start_thread = sim_start_thread };

	sim_remove();
	/* A reboot empties /run, and scenarios name files there. */
	unsetenv(RUN_DIRECTORY_VARIABLE);
	machine.cpus = machine.cpus ?: 2;
	machine.memory_mib = machine.memory_mib ?: 2048;
	machine.swap_mib = machine.no_swap ? 0 : machine.swap_mib ?: 1024;
	sim = (struct sim){ .machine = machine, .boot_time_ns = FIRST_BOOT_TIME_NS };
	real_host = host;
	host = (struct host){ .clock_ns = sim_clock_ns,
			      .wait = sim_wait,
			      .log = sim_log,
			      .name = name_node,
			      .files = &sim_files,
			      .processes = &sim_processes,
			      .accounts = &sim_accounts,
			      .sockets = &sim_sockets,
			      .loop = &loop,
			      .pressure = &sim_pressure,
			      .probes = &sim_probes,
			      .systemd = &sim_systemd,
			      .program_time = &sim_program_time,
			      .device_filter = &sim_device_filter };
	start_kernel();
}

void sim_remove(void)
{
	if (!sim.boots)
		return;
	stop_kernel();
	watch_from_next_start(NULL);
	sim_helpers_clear();
	sim_launchers_clear();
	sim_requests_clear();
	sim_effects_clear();
	sim_threads_clear();
	sim_files_clear();
	sim_trace_clear();
	while (kept_count)
		free(kept[--kept_count]);
	free(TAKE_PTR(kept));
	faults = (struct sim_faults){};
	sim = (struct sim){};
	host = real_host;
}

void reboot_node(void)
{
	sim_trace(">", "the node restarts");
	stop_kernel();
	sim_unlink(sim_find("/proc"));
	sim_unlink(sim_find("/sys"));
	sim_unlink(sim_find("/run"));
	sim.boot_time_ns += (int64_t)(sim.now_ns + REBOOT_NS - UPTIME_AT_START_NS);
	sim.elapsed_ns += REBOOT_NS;
	start_kernel();
}

void cut_power(enum power_cut kind)
{
	sim_trace(">", "the power fails, and unsynced files %s",
		  kind == FILES_EMPTY ? "are empty" : "revert");
	reboot_node();
	sim_lose_unsynced(kind);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * A made-up node behind the seam of base/host.h, on which the whole agent runs in-process. This is
 * what a scenario can do to it. Each action returns once the agent and the node have nothing left
 * to do at that instant, and time passes only when a scenario says so.
 * See docs/internals/simulated-node.md.
 */

#include "base/json.h"
#include "base/util.h"

#define CGROUPS "/sys/fs/cgroup"
#define POLICIES "/sys/devices/system/cpu/cpufreq"
#define ACPI_METER "/sys/class/hwmon/hwmon0"
#define RAPL_ZONE "/sys/class/powercap/intel-rapl:0"
#define SETTINGS_FILE "/etc/ballast/ballast.conf"

/* alice is in the group staff. NAMELESS has no account. */
enum {
	ROOT = 0,
	CLUSTER_USER = 990,
	ALICE = 2001,
	BOB = 2002,
	CAROL = 2003,
	NAMELESS = 2999
};

/* The node. */

/*
 * Each CPU has a cpufreq policy of its own, and when busy draws 16, 26, 40 or 60 W at 1.2, 1.8, 2.4
 * or 3 GHz. The rest of the node draws 60 W.
 */
struct sim_machine {
	unsigned cpus; /* 0: two */
	uint64_t memory_mib, swap_mib; /* 0: 2G of memory, and 1G of swap */
	bool v1, systemd;
	bool old_kernel; /* with no memory.reclaim and no cgroup.kill */
	bool hands_pages_on; /* from a removed cgroup to its parent, as Linux 7.3 does */
	bool no_swap, no_cpufreq, no_memory_controller;
	bool acpi_meter, rapl;
	bool cpu_pressure; /* waits for a CPU are counted; with old_kernel, there is no `full` */
};

/* boot(.cpus = 4, .systemd = true). It first removes the last node, if there is one. */
#define boot(...) sim_boot((struct sim_machine){ __VA_ARGS__ })
void sim_boot(struct sim_machine machine);
void sim_remove(void);

/* Everything dies, and only the disk keeps its files. */
void reboot_node(void);

/* The same, and each file that was replaced and not synced is as it was before, or empty. */
enum power_cut {
	FILES_REVERT,
	FILES_EMPTY
};

void cut_power(enum power_cut kind);

void pass_seconds(double seconds);
void step_clock(double seconds); /* the real-time one */
void set_cpu_online(unsigned cpu, bool online);

/* Without its final newline, or "absent". Valid until the node is removed. */
const char *read_file(const char *format, ...) PRINTF_LIKE(1);

/* As another program would. An ordinary file is made if need be, and NULL removes it. */
void write_file(const char *path, const char *text);
void write_bytes(const char *path, const char *bytes, size_t size);
void set_owner(const char *path, uid_t uid);
void make_cgroup(const char *path);
void remove_cgroup(const char *path); /* with those inside it, whose processes are killed */

/* What goes wrong. */

struct sim_faults {
	bool cpus_keep_freed_pages; /* what goes to swap does not become available */
	uint64_t thread_delay_ns; /* a worker thread runs that long after it is started */
	bool no_threads; /* none can be started */
	bool name_service_down, systemd_down, meter_down;
	bool systemd_hangs; /* a call is neither carried out nor answered */
	bool no_helpers; /* none can be started */
	bool launchers_hang; /* none reports to the agent */
	const char *failing_launch_step; /* each fails there, with ENOENT */
	bool systemd_shuts_down; /* it starts no unit */
	bool history_hangs, history_disk_full;
	bool no_inotify;
	uint64_t policy_delay_ns; /* a cpufreq policy is back that long after its CPU */
	bool maps_full;

	/* Is given a helper's command line, and returns a line to send in place of its reply, or
	 * NULL. */
	const char *(*forged_reply)(const char *command);
};

extern struct sim_faults faults;

/* The agent's changes to each path that matches fail with that errno. NULL ends it. */
void fail_writes(const char *pattern, int number);

/*
 * An effect is whatever the agent does that outlasts it: a write, a signal, a call to systemd or a
 * change to the pinned maps. These count from the next one, which is 1.
 */
void fail_effect(unsigned nth);
void crash_before_effect(unsigned nth);
void crash_after_effect(unsigned nth);

/* The first call that could block and that a running agent made on its event loop, or NULL. */
const char *blocking_call(void);

/* How often the agent has read a job or a step from the probes. */
uint64_t group_readings(void);

/* The most worker threads that there have been at once. */
size_t most_threads(void);

/* The agent. */

/* With that ballast.conf, or with NULL the one that is there. */
void start_agent(const char *settings);
void start_observer(const char *settings);
void reload_agent(const char *settings);

/* Returns NULL, or why the agent did not start. */
const char *try_start_agent(const char *settings);

/* --watch, from the next start on. NULL: none. */
void watch_from_next_start(const char *cgroup);

/* SIGTERM, which returns whether all was put back; SIGUSR2; and SIGKILL. */
bool stop_agent(void);
void stop_agent_for_handover(void);
void kill_agent(void);
bool agent_is_running(void);

/* Processes. */

enum on_sigterm {
	DIES_OF_SIGTERM,
	HANDLES_SIGTERM /* by exiting */,
	IGNORES_SIGTERM
};

struct sim_work {
	double load; /* in CPUs */
	uint64_t mib, locked_mib; /* of memory, and how much of that cannot go to swap */
	bool nice;
	bool in_container, in_sandbox;
	bool unfreezable; /* it is in an uninterruptible wait */
	enum on_sigterm on_sigterm;
	struct sim_process *parent; /* whose cgroups it starts in; NULL: PID 1 */
};

struct sim_process;

/* spawn(ALICE, "make", .load = 1, .parent = shell) */
#define spawn(uid, name, ...) sim_spawn(uid, name, (struct sim_work){ __VA_ARGS__ })
struct sim_process *sim_spawn(uid_t uid, const char *name, struct sim_work work);

void set_load(struct sim_process *process, double cpus);
void set_memory(struct sim_process *process, uint64_t mib);

/* A file in tmpfs, charged to the cgroup that the process is in now until it is deleted. */
struct sim_tmpfs_file *write_to_tmpfs(struct sim_process *process, uint64_t mib);
void delete_from_tmpfs(struct sim_tmpfs_file *file);

void move_process(struct sim_process *process, const char *cgroup);
void send_signal(struct sim_process *process, int number);
void end_process(struct sim_process *process, int exit_code);

bool is_alive(const struct sim_process *process);
bool is_frozen(const struct sim_process *process);
double cpus_used(const struct sim_process *process); /* just now */

/* Clients. */

/* A ballast run, and what it has heard. */
struct sim_command {
	struct sim_process *client, *process;
	uint64_t job, step; /* 0 until the agent has accepted it */
	const char *cgroup; /* NULL until it has started */
	json_t *record; /* NULL until it has finished */
	const char *gpu_variables; /* as JSON */
	const char *refusal, *notice; /* the latest */
};

/*
 * Requests are written as words: "update job=build mem=200M time=1h force=true". `mem`, `job_mem`,
 * `step_mem` and `time` take units, and stand for the protocol's `mem_bytes` and so on. A word
 * alone is true. `brief` is not sent: it keeps job records short in the trace.
 *
 * run(ALICE, "name=build cpus=1", .load = 1, .mib = 100): the work begins when the agent says so.
 */
#define run(uid, options, ...) sim_run(uid, options, (struct sim_work){ __VA_ARGS__ })
struct sim_command *sim_run(uid_t uid, const char *options, struct sim_work work);

/* The command exits, and the agent is given the moment that it needs to record that. */
void finish(struct sim_command *command, int exit_code);

/* submit(ALICE, "name=sweep array=1-9 cpus=1", .load = 1). These return the id, or 0. */
#define submit(uid, options, ...) sim_submit(uid, options, (struct sim_work){ __VA_ARGS__ })
uint64_t sim_submit(uid_t uid, const char *options, struct sim_work work);
uint64_t rerun(uid_t uid, const char *job);

/* Of a submitted job, by its own id, across reboots. The process is its latest, or NULL. */
unsigned times_run(uint64_t job);
bool has_had_launcher(uint64_t job);
struct sim_process *process_of_job(uint64_t job);
const char *gpu_variables_of_task(const struct sim_process *process); /* as JSON */
void finish_job(uint64_t job, int exit_code);

/* Keys on its terminal. */
void press_ctrl_c(struct sim_command *command);
void press_ctrl_z(struct sim_command *command);
void continue_command(struct sim_command *command);

/*
 * Time passes until the reply has come. Returns its result, which is valid until the next request,
 * or NULL after a refusal or a crash. look() is the same for root, and is left out of the trace.
 */
json_t *ask(uid_t uid, const char *format, ...) PRINTF_LIKE(2);
json_t *look(const char *format, ...) PRINTF_LIKE(1);
const char *last_refusal(void); /* "" if the last request was not refused */

/* A connection that stays open. */
struct sim_connection;
struct sim_connection *connect_as(uid_t uid);
json_t *ask_on(struct sim_connection *connection, const char *format, ...) PRINTF_LIKE(2);
void hang_up(struct sim_connection *connection);

/* A field of a job's record, such as "limits.memory_max", as text. */
const char *job_field(const char *job, const char *path);

/* systemd, Slurm and the helpers. */

/* Returns the session's shell. systemd removes the user's slice only at remove_slice(). */
struct sim_process *log_user_in(uid_t uid);
void remove_slice(uid_t uid);
uint64_t slice_property(const char *slice, const char *name);

/* slurmstepd makes the step's cgroups, and returns its task. The plugin's part is ask()'s. */
#define start_slurm_step(job, step, uid, ...) \
	sim_start_slurm_step(job, step, uid, (struct sim_work){ __VA_ARGS__ })
struct sim_process *sim_start_slurm_step(unsigned job, const char *step, uid_t uid,
					 struct sim_work work);
void end_slurm_step(unsigned job, const char *step);
void end_slurm_job(unsigned job);
const char *slurm_cgroup(unsigned job);

/* A runtime makes the cgroup, whose path is from the top of the tree, and returns its process. */
#define start_container(path, uid, ...) \
	sim_start_container(path, uid, (struct sim_work){ __VA_ARGS__ })
struct sim_process *sim_start_container(const char *path, uid_t uid, struct sim_work work);
void remove_container(const char *path);
size_t watched_directories(void); /* by inotify */

/* The finished jobs that history has, each once, as the real database would keep them. */
json_t *history_records(void);

/* The points of the first job's plots, from its samples and its record. The caller frees them. */
json_t *history_series(const json_t *record);
struct sim_process *helper_process(const char *name); /* NULL if none runs */

/* The trace. */

/* Before any boot: the trace will have each event's type and values, and each reply's fields. */
void trace_events(void);

/* All that has happened since the boot, or its last lines. The caller frees it. */
char *trace_text(size_t last_lines);
const char *trace_so_far(void); /* valid until the node is removed */
size_t trace_count(const char *text); /* of the lines that have it */

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the parts of the made-up node share. Scenarios use node.h. */

#include <sys/queue.h>

#include "agent/node/node.h"
#include "apply/device_filter.h"
#include "apply/systemd.h"
#include "base/host_loop.h"
#include "measure/probes.h"

#define SIM_CPUS_LIMIT 64
#define SIM_PAGE_BYTES 4096
#define RECORDING_SECONDS 0.01 /* that the agent needs to record an exit */

/* node.c */

struct sim {
	struct sim_machine machine;
	unsigned boots;
	uint64_t now_ns; /* monotonic */
	uint64_t elapsed_ns; /* since the first boot */
	uint64_t cpu_ns; /* of all processes, since then */
	int64_t boot_time_ns;
	uint64_t group_reads; /* from the probes */
};

extern struct sim sim;

/* Ends the test. A program that does not use cmocka sets the handler, which must not return. */
void sim_fail(const char *format, ...) PRINTF_LIKE(1) __attribute__((noreturn));
extern void (*sim_failure_handler)(const char *message);

/* Memory that is freed when the node is removed, so that no pointer to a thing ever dangles. */
void *sim_keep(void *allocated);
#define sim_new(type) ((type *)sim_keep(xcalloc(1, sizeof(type))))
#define sim_text(...) ((const char *)sim_keep(xasprintf(__VA_ARGS__)))

/* trace.c */

void sim_trace(const char *kind, const char *format, ...) PRINTF_LIKE(2);
void sim_trace_json(const char *kind, const char *title, json_t *value, bool in_full);
void sim_log(int priority, const char *line);
bool sim_traces_events(void);
void sim_trace_clear(void);

/* effects.c */

#define EFFECT_IGNORED 1

/* Before each effect: 0 to go on, EFFECT_IGNORED if the agent is dead, or a negative errno. */
int sim_effect(const char *path);

/* The same for one that cannot fail. Returns whether to go on. */
bool sim_sure_effect(void);
/* How many of each the plan has brought about. */
unsigned sim_crashes(void);
unsigned sim_failed_effects(void);
void sim_effects_clear(void);

/* daemon.c */

enum sim_agent_state {
	AGENT_ABSENT,
	AGENT_STARTING,
	AGENT_RUNNING,
	AGENT_STOPPING,
	AGENT_DYING
};

extern enum sim_agent_state sim_agent_state;

/* One turn of the event loop. Returns whether there was anything to do. */
bool sim_agent_turn(void);

/* It dies here, in the middle of a call, which it finishes to no effect. */
void sim_agent_dies(void);
void sim_agent_clear(void);

/* clock.c */

uint64_t sim_clock_ns(clockid_t clock);
bool sim_wait(int fd, uint64_t timeout_ns);
void sim_set_timer(sd_event_source *timer, uint64_t when_ns);
void sim_drop_timers(void);

/* Lets the agent and the node do all that is due now. */
void sim_settle(void);

/* Jumps to the next thing that is due, but not past that time, and settles. */
void sim_advance(uint64_t until_ns);

/* threads.c */

int sim_start_thread(void *(*function)(void *), void *argument);
bool sim_on_thread(void);
uint64_t sim_next_thread_ns(void);
bool sim_run_threads(uint64_t due_by_ns);
void sim_may_block(const char *call);
void sim_threads_clear(void);

/* files.c */

struct sim_file;

/* A file of the kernel's. Its directory's `object` is passed to each function. */
struct sim_attribute {
	const char *name;
	char *(*show)(void *object); /* NULL if it cannot be read, or the read fails */
	int (*store)(void *object, const char *text);
	unsigned needs; /* bits of what the directory's features() must give */
};

struct sim_directory_kind {
	const struct sim_attribute *attributes; /* ends with no name */
	unsigned (*features)(void *object);
	void (*made)(struct sim_file *child); /* without these two, mkdir and rmdir are refused */
	int (*removing)(void *object);
};

struct sim_file {
	const char *name;
	struct sim_file *parent, *children, *next;
	bool is_directory;
	ino_t inode;
	uid_t owner;
	long filesystem;
	char *contents;
	size_t size;
	uint64_t written_ns; /* real time */
	const char *synced; /* its contents when it was last synced; NULL: it never was */
	bool unsynced; /* it has been replaced since */
	const struct sim_directory_kind *kind;
	void *object;
};

extern const struct host_files sim_files;

struct sim_file *sim_find(const char *path);
struct sim_file *sim_make_directories(const char *path);
struct sim_file *sim_mount(const char *path, const struct sim_directory_kind *kind, void *object);
void sim_put(const char *path, const char *text);
int sim_store(const char *path, const char *text); /* to an attribute, and not by the agent */
int sim_remove_directory(struct sim_file *directory);
void sim_unlink(struct sim_file *file);
char *sim_path(const struct sim_file *file);
void sim_lose_unsynced(enum power_cut kind);
void sim_files_clear(void);

/* inotify.c */

typeof(sd_event_add_inotify) sim_add_inotify;
typeof(inotify_init1) sim_inotify_open;
typeof(inotify_add_watch) sim_inotify_add;
typeof(inotify_rm_watch) sim_inotify_remove;
typeof(read) sim_inotify_read;
void sim_notify(const struct sim_file *directory, uint32_t mask, const char *name);

/* cgroups.c */

enum sim_controller {
	MEMORY,
	CPU,
	CPUSET,
	PIDS,
	FREEZER,
	DEVICES,
	CONTROLLERS
};

/* Of the devices with NVIDIA's major number, by minor. */
struct sim_denials {
	bool of[512];
};

struct sim_cgroup {
	struct sim_cgroup *parent;
	struct sim_cgroup *children, *sibling; /* with those that have been removed */
	struct sim_file *directory;
	bool removed;
	unsigned hierarchy; /* its controllers, as bits */
	unsigned subtree_control;
	uint64_t freeze_ns; /* when it was told to; 0: it is not */
	uint64_t memory_max, memory_high, swap_max; /* on v1, the last two are soft and memsw */
	uint64_t swappiness, quota_us, pids_max;
	uint64_t cpus; /* as bits; 0: its parent's */
	bool has_memory_nodes;
	struct sim_denials denials; /* on v1 */
	bool lists_devices; /* and allows no others */

	/* These include the cgroups inside. */
	unsigned tasks;
	uint64_t resident_bytes, swap_bytes, resident_peak_bytes, swap_peak_bytes;
	uint64_t processes, cpu_ns, throttled_ns, memory_wait_ns, oom_kills;
	uint64_t read_bytes, written_bytes, cpu_wait_ns, cpu_full_ns, io_wait_ns, swapped_in_pages;
	uint64_t shared_bytes; /* of resident_bytes: files in tmpfs, which stay in memory */
	uint64_t written_shared_bytes; /* as of the last write, which is what the hooks see */
	const struct sim_process *oom_victim;
	const struct sim_cgroup *oom_site; /* that was full; the root for the node */
	uint64_t oom_limit_bytes, oom_ns;
	double wanted_cpus;
};

#define for_each_ancestor(each, cgroup) \
	for (struct sim_cgroup *each = (cgroup); each; each = each->parent)

void sim_mount_cgroups(void);
struct sim_cgroup *sim_cgroup_at(const char *path); /* NULL if there is none */
struct sim_cgroup *sim_root_cgroup(enum sim_controller controller);
const char *sim_hierarchy_path(enum sim_controller controller);
bool sim_is_inside(const struct sim_process *process, const struct sim_cgroup *cgroup);
void sim_join(struct sim_process *process, struct sim_cgroup *cgroup);
void sim_leave_cgroups(struct sim_process *process);
void sim_remove_cgroups(struct sim_cgroup *top);
uint64_t sim_allowed_cpus(const struct sim_cgroup *cgroup);
uint64_t sim_freeze_began_ns(const struct sim_cgroup *cgroup); /* 0: it need not freeze */

/* cgroup_files.c */

#define FEATURE_NOT_ROOT (1U << CONTROLLERS)
#define FEATURE_NEW_KERNEL (2U << CONTROLLERS)

extern const char *const sim_controller_names[CONTROLLERS];
extern const struct sim_attribute sim_v1_attributes[], sim_v2_attributes[];
unsigned sim_controllers_of(const struct sim_cgroup *cgroup);

/* devices.c */

extern const struct host_device_filter sim_device_filter;
int sim_deny_device(void *cgroup, const char *text);
int sim_allow_device(void *object, const char *text);
char *sim_list_devices(void *cgroup);
void sim_devices_clear(void);

/* memory.c */

/* Moves up to that much to swap, and returns whether all of it went. */
bool sim_swap_out(struct sim_cgroup *cgroup, uint64_t bytes);
void sim_oom_kill(struct sim_cgroup *cgroup);
void sim_charge(struct sim_process *process, int64_t resident_bytes, int64_t swap_bytes);

/* Lets each running process take what it wants. Returns whether the kernel killed one. */
bool sim_allocate(void);
void sim_memory_passes(uint64_t ns);
char *sim_meminfo(void *unused);
char *sim_zoneinfo(void *unused);

/* As the BPF programs give them. */
struct oom_site sim_oom_site(const struct sim_cgroup *cgroup);
struct memcg_id sim_memcg_id(const struct sim_cgroup *cgroup);
typeof(probes_read_shared) sim_read_shared;
typeof(probes_read_inherited) sim_read_inherited;
typeof(probes_find_memcg) sim_find_memcg;

/* processes.c */

struct sim_process {
	TAILQ_ENTRY(sim_process) link;
	pid_t pid, parent_pid;
	uid_t uid;
	const char *name, *title;
	struct sim_work work;
	bool held; /* its work has not begun */
	bool stopped, stalled, exited;
	bool terminated; /* it has been sent SIGTERM */
	uint64_t pending_signals;
	int status;
	uint64_t start_ns, exit_ns, cpu_ns;
	uint64_t resident_bytes, swap_bytes;
	double cpus; /* that it uses just now */
	struct sim_cgroup *cgroups[CONTROLLERS];
	struct group_id claim; /* that it counts toward from outside that group's cgroup */
	uint64_t claimed_cpu_ns; /* how much of cpu_ns is dealt with */
	struct sim_file *proc;
	int pipe[2]; /* a pidfd is a copy of the first */
	ino_t pipe_inode;
};

TAILQ_HEAD(sim_process_list, sim_process);
extern struct sim_process_list sim_living, sim_dead;
extern const struct host_processes sim_processes;

#define for_each_process(each)                                          \
	for (struct sim_process *each = TAILQ_FIRST(&sim_living); each; \
	     each = TAILQ_NEXT(each, link))

struct sim_process *sim_fork(uid_t uid, const char *name, struct sim_work work);
struct sim_process *sim_process_with_pid(pid_t pid); /* a living one */
struct sim_process *sim_process_of(int pidfd);
int sim_open_pidfd(struct sim_process *process);
void sim_signal(struct sim_process *process, int number);
void sim_exit(struct sim_process *process, int status);
bool sim_can_run(const struct sim_process *process);

/* Returns whether that ended any process. */
bool sim_deliver_signals(void);
void sim_processes_clear(void);

/* proc.c */

void sim_mount_proc(void);
void sim_proc_add(struct sim_process *process);

/* cpus.c */

struct sim_cpu {
	unsigned number;
	bool offline;
	uint64_t policy_back_ns;
	const char *governor;
	uint64_t min_khz, max_khz, setspeed_khz;
	double busy, nice; /* just now; `busy` includes `nice` */
	struct cpu_time time;
};

extern struct sim_cpu sim_cpus[SIM_CPUS_LIMIT];

void sim_mount_cpus(void);
uint64_t sim_online_cpus(void);
char *sim_cpu_list(uint64_t cpus);
double sim_cpu_watts(const struct sim_cpu *cpu);

/* load.c */

/* Works out who runs where, and how much. */
void sim_share_cpus(void);
void sim_cpu_time_passes(uint64_t ns);

/* meters.c */

void sim_mount_meters(void);
void sim_energy_passes(uint64_t ns);
double sim_watts(void);

/* lineage.c */

struct group_id sim_group_of(const struct sim_process *process);

/* After a move or a fork, with the group that it or its parent was in. */
void sim_regroup(struct sim_process *process, struct group_id from);
void sim_note_program(const struct sim_process *process);

/* probes.c */

extern const struct host_probes sim_probes;

/* A process has exited, or has been chosen by the OOM killer. */
void sim_probes_notice(const struct sim_process *process, bool is_oom);
size_t sim_pinned_groups(void);
void sim_probes_clear(void);

/* program_time.c */

extern const struct host_program_time sim_program_time;

/* accounts.c */

extern const struct host_accounts sim_accounts;
const char *sim_user_name(uid_t uid);
size_t sim_groups_of(uid_t uid, gid_t **ret);
unsigned sim_write_terminals(uid_t uid, const char *text);

/* systemd.c */

extern const struct host_systemd sim_systemd;
void sim_start_systemd(void);

/* Removes the scopes that are empty. Returns whether there were any. */
bool sim_collect_scopes(void);

/* helpers.c */

int sim_spawn_helper(char *const *argv, int *ret_pidfd, struct error *error);
bool sim_run_helpers(void);
void sim_cut_off_helpers(void);
void sim_helpers_clear(void);

/* connections.c */

struct sim_connection {
	LIST_ENTRY(sim_connection) link;
	int fd; /* -1 once it is closed */
	char *unfinished_line;
	void (*heard)(struct sim_connection *connection, json_t *message);
	void *owner;
	uid_t uid;
};

extern const struct host_sockets sim_sockets;

/* NULL if no agent listens. */
struct sim_connection *sim_connect(const struct sim_process *process, uid_t uid);
void sim_send(struct sim_connection *connection, const json_t *request, int fd);
void sim_disconnect(struct sim_connection *connection);

/* Reads what the agent has sent. Returns whether there was anything. */
bool sim_receive(void);

/* What has been sent arrives, and nothing more. */
void sim_cut_off_clients(void);

/* requests.c */

json_t *sim_parse_request(const char *words);
json_t *sim_ask_from(const struct sim_process *client, const char *words);
void sim_follow_events(void);
void sim_requests_clear(void);

/* commands.c */

/* Each ballast run acts on what it has heard. Returns whether any did. */
bool sim_run_commands(void);
void sim_commands_clear(void);

/* launchers.c */

struct sim_process *sim_start_launcher(uint64_t job);
int sim_spawn_detached(char *const *argv, struct error *error);
int sim_inheritance(pid_t pid, struct inheritance *ret);

/* As sim_run_commands(). */
bool sim_run_launchers(void);
void sim_launchers_clear(void);

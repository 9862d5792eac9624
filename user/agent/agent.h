/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The one struct that owns the agent's state. Only the event loop's thread touches it. */

#include <limits.h>

#include "agent/job.h"
#include "agent/loop_ops.h"
#include "apply/cgroup.h"
#include "base/clock.h"
#include "base/json.h"
#include "config/settings.h"

struct agent_options {
	const char *config_path; /* NULL: the default */
	const char *state_directory;
	bool observe;
	char **watched; /* cgroups to count as jobs */
	size_t watched_count;
};

/* Shares of the last tick, from 0 to 1; NAN before the first. `load` includes `nice`. */
struct cpu_load {
	double load, nice;
};

struct agent {
	struct agent_options options;
	struct settings *settings; /* replaced on reload: keep no pointer into it */
	char node[HOST_NAME_MAX + 1];
	struct boot_id boot_id;
	uint64_t start_time_ns; /* real time */
	int64_t boot_time_ns; /* as of the last tick */
	enum cgroup_mode cgroup_mode;
	bool under_systemd;
	bool has_memory_controller, has_swap_accounting;
	int lock_fd;

	sd_event *loop;
	sd_event_source *tick_timer;
	struct workers *workers;
	struct server *server;
	struct events *events;
	struct user_names *user_names;
	json_t *warnings; /* by topic */

	struct probes *probes;
	bool keep_pins; /* when it exits */
	struct cpu_time *cpu_times; /* at the last tick; by CPU number, like cpu_loads */
	struct cpu_load *cpu_loads;
	uint64_t tick_ns;

	struct journal *journal; /* NULL under --observe, as is the store */
	struct store *store;
	struct job_list jobs;
	struct job_list finished; /* the latest few, oldest first */
	size_t finished_count;
	struct job *found_jobs[4096]; /* by id, modulo: a round looks one up for each that waits */
	uint64_t last_job_id;
	struct group all_jobs; /* their common parent; no cgroup under systemd */
	struct repair *repair; /* NULL under --observe */
	struct scheduler *scheduler;
	struct logins *logins; /* NULL without systemd */
	struct power *power;
	struct membership *membership;
	struct slurm *slurm;
	struct history *history;
	struct totals *totals;
	struct supervisor *metrics_server, *metrics_writer;
	struct frequency *frequency;
};

enum stop_kind {
	STOP_AND_RESTORE,
	STOP_FOR_HANDOVER, /* to the next agent: everything stays as it is */
};

/* After a failure too, agent_close() frees what there is. */
int agent_open(struct agent *agent, const struct agent_options *options, struct error *error);

/* Once it is open. The caller then runs agent->loop, and reloads or stops it between turns. */
void agent_start(struct agent *agent);
void agent_reload(struct agent *agent);

/* Returns false if something could not be put back. */
bool agent_stop(struct agent *agent, enum stop_kind kind);
void agent_close(struct agent *agent);

/* Something that the agent cannot do, with its remedy: logged once, and in the status till cleared.
 */
void agent_warn(struct agent *agent, const char *topic, const char *format, ...) PRINTF_LIKE(3);
void agent_clear_warning(struct agent *agent, const char *topic);

/* A timer that fires once each time that it is set, to within a millisecond. */
sd_event_source *timer_new(struct agent *agent, sd_event_time_handler_t handler, void *context);

/* At a monotonic time; 0 is at once, and NO_VALUE never. */
static inline void timer_set(sd_event_source *timer, uint64_t when_ns)
{
	host.loop->set_timer(timer, when_ns);
}

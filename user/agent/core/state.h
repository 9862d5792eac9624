/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The one struct that owns the agent's state. Only the event loop's thread touches it. */

#include <systemd/sd-event.h>

#include "base/json.h"
#include "config/settings.h"

struct agent;
struct job;
struct error;
struct step;
struct submission;

struct agent_options {
	const char *config_path; /* NULL: the default */
	const char *state_directory;
	bool observe;
	char **watched; /* cgroups to count as jobs */
	size_t watched_count;
	const char *recording_directory; /* only for the benchmark, whose observer records there */
};

/* How a layer tells those above it, which it cannot call. Each is delivered before it returns. */
struct notifications {
	void (*event)(struct agent *agent, uint64_t uid, const char *line);
	void (*notice)(struct step *step, const char *text);
	/* A name or new settings have come, which a request may have waited for. */
	void (*answered)(struct agent *agent);
	void (*reload_asked)(struct agent *agent);
	/* A caller can wait no longer for the reload, which must then never take effect. */
	void (*reload_overdue)(struct agent *agent);
	/* A job's cgroup is new and empty. An error fails its launch. */
	int (*job_created)(struct agent *agent, struct job *job, struct error *error);
	void (*step_started)(struct agent *agent, struct step *step);
	void (*step_finished)(struct agent *agent, struct step *step);
	/* It had the figures that are about to be replaced up to that tick, which it missed. */
	void (*job_was_idle)(struct agent *agent, struct job *job, uint64_t tick_ns);
	/* No change to it is under way any more. */
	void (*job_steady)(struct agent *agent, struct job *job);
	void (*job_finished)(struct agent *agent, struct job *job);
	/* After that, for one that has awaited its final state: it has it, or never will. */
	void (*job_settled)(struct agent *agent, struct job *job);
	/* A write of its file has ended: with `failure`, in vain. */
	void (*submission_saved)(struct agent *agent, struct submission *submission,
				 const struct error *failure);
	/* Something may let a waiting job start. */
	void (*capacity_changed)(struct agent *agent);
	/* A job with a say in the frequency has come, gone, been suspended or resumed. */
	void (*cpus_changed)(struct agent *agent);
	/* A process has left its job's cgroup, or cron has started one for a user. */
	void (*process_loose)(struct agent *agent);
	/* A reading of the GPUs is in the snapshot, or has failed. */
	void (*gpus_read)(struct agent *agent);
};

/* Each part belongs to the folder above it. Lower ones see only the pointer. */
struct agent {
	struct agent_options options;
	struct settings *settings; /* replaced on reload: keep no pointer into it */
	const struct notifications *notify;
	const struct job_source *const *sources; /* ends with NULL */
	int lock_fd;
	bool running; /* from the start until the stop */
	bool keep_pins; /* when it exits */
	struct timer *tick;
	struct work *reload;
	bool reload_again; /* after the one that is under way */
	uint64_t reload_began_ns; /* 0 unless one is under way */
	uint64_t reloads_begun;
	struct cgroup_conf_wait *cgroup_conf_wait; /* NULL unless that file is missing */

	/* core */
	sd_event *loop;
	struct workers *workers;
	struct event_log *events;
	struct user_names *user_names;
	json_t *warnings; /* by topic */

	/* jobs */
	struct job_index *jobs;
	struct store *store; /* NULL under --observe */
	struct spool *spool; /* likewise */
	json_t *kept_notices; /* by uid; NULL where nobody would hear them */

	/* sample */
	struct node_snapshot *node;
	struct probes *probes;
	struct work *meter_reading;
	struct gpu_reader *gpu_reader;

	/* enforce; NULL under --observe */
	struct journal *journal;
	struct systemd *systemd;
	struct reconciler *reconciler;
	struct stale_scopes *stale_scopes;
	struct group *all_jobs; /* their common parent; it has no cgroup under systemd */
	struct backstop *backstop;
	struct gpu_limits *gpu_limits;
	struct isolation *isolation;
	struct checkpointer *checkpointer;

	/* control */
	struct scheduler *scheduler;
	struct frequency *frequency;
	struct power *power;

	/* loop */
	sd_event_source *exits; /* of jobs' processes */
	struct timer *round_timer, *governor_timer, *loose_timer;
	uint64_t loose_rest_ns; /* until when, after a long look at the loose processes */
	bool keeps_runtimes; /* the file that tells them to stay in their jobs is in place */
	uint64_t next_begin_ns, next_retry_ns; /* of any submission: real time, and monotonic */
	struct cluster *cluster;
	struct guard *guard;

	/* sources, report and api */
	void **source_states; /* as `sources` */
	struct watcher *watcher;
	struct slurm_controller *slurm_controller; /* NULL until AskController=yes */
	struct history *history;
	struct recording *recording;
	struct totals *totals;
	struct helper *metrics_server, *metrics_writer;
	struct hook *hook;
	struct server *server;
};

/* What the agent cannot do, with its remedy: logged once, and in the status until it is cleared. */
void agent_warn(struct agent *agent, const char *topic, const char *format, ...) PRINTF_LIKE(3);
void agent_clear_warning(struct agent *agent, const char *topic);

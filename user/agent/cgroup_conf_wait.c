// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* It looks once a second, since inotify tells nothing of a mount, or of another NFS client. */
#include "agent/cgroup_conf_wait.h"

#include "agent/core/timer.h"
#include "agent/core/work.h"
#include "base/host.h"

#define TOPIC "CgroupConf"
#define LOOK_INTERVAL_NS NS_PER_SEC

struct cgroup_conf_wait {
	struct timer *timer;
	struct work *work;
	struct stat seen; /* at the last look */
	bool is_tried; /* as it was seen */
};

struct look {
	struct stat status;
	char path[];
};

static int look_at_file(void *data, struct error *error)
{
	struct look *look = data;

	return host.files->stat(look->path, &look->status);
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size &&
		a->st_mtim.tv_sec == b->st_mtim.tv_sec && a->st_mtim.tv_nsec == b->st_mtim.tv_nsec;
}

/* A file that is still being written would load, and constrain nothing. */
static void on_looked(struct agent *agent, void *owner, void *data, int r,
		      const struct error *error)
{
	struct cgroup_conf_wait *wait = owner;
	const struct look *look = data;

	timer_set(wait->timer, monotonic_ns() + LOOK_INTERVAL_NS);
	if (r < 0 || !is_same_file(&look->status, &wait->seen)) {
		wait->seen = r < 0 ? (struct stat){} : look->status;
		wait->is_tried = false;
	} else if (!wait->is_tried) {
		wait->is_tried = true;
		agent->notify->reload_asked(agent);
	}
}

static void on_timer(struct agent *agent, void *owner)
{
	static const struct work_steps steps = { LANE_SETTINGS, look_at_file, on_looked, free };
	struct cgroup_conf_wait *wait = owner;

	work_start(agent, &wait->work, &steps, wait,
		   work_data_new(struct look, agent->settings->cgroup_conf, .status = {}));
}

void cgroup_conf_wait_begin(struct agent *agent)
{
	struct cgroup_conf_wait *wait = xcalloc(1, sizeof(*wait));

	cgroup_conf_wait_end(agent);
	agent->cgroup_conf_wait = wait;
	wait->timer = timer_new(agent, on_timer, wait);
	timer_set(wait->timer, monotonic_ns() + LOOK_INTERVAL_NS);
	agent_warn(agent, TOPIC,
		   "the memory rules do without %s until it is there; start slurmd, or correct "
		   "CgroupConf",
		   agent->settings->cgroup_conf);
}

void cgroup_conf_wait_end(struct agent *agent)
{
	AUTO_FREE struct cgroup_conf_wait *wait = TAKE_PTR(agent->cgroup_conf_wait);

	if (!wait)
		return;
	work_abandon(&wait->work);
	timer_free(wait->timer);
	agent_clear_warning(agent, TOPIC);
}

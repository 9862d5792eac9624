// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each container of Docker, Podman, containerd or CRI-O that is in no pod is a job. */

#include "agent/core/work.h"
#include "agent/sources/external.h"
#include "apply/cgroup.h"
#include "measure/container_names.h"

/* A runtime makes a cgroup a moment before it moves the first process in. */
#define POLL_NS (10 * NS_PER_MS)
#define EMPTY_PATIENCE_NS (2 * NS_PER_SEC)
#define UNDECIDED_LIMIT 64

/* A new container that may descend from a job, and would then be part of that one. */
struct undecided {
	char *cgroup;
	uint64_t found_ns;
	bool was_populated; /* at the last look, so the BPF programs have seen the move by now */
};

struct containers {
	struct undecided undecided[UNDECIDED_LIMIT];
	size_t count;
	struct timer *timer;
};

struct lookup {
	struct name_sources sources;
	struct container_path path;
	json_t *labels;
};

static void set_terms(struct agent *agent, struct job *job)
{
	const struct container_rules *rules = &agent->settings->containers;
	const char *name = json_get_text(job->labels, "container");
	struct external_terms terms = { "containers", rules->enforce,
					.priority = rules->rootless_priority };

	if (!json_get_text(job->labels, "rootless")) {
		terms.priority = container_priority(rules, name);
		if (container_is_exempt(rules, name))
			terms.no_quota = terms.no_freeze = "is exempt under [containers]";
	}
	external_set_terms(agent, job, terms);
}

static int look_up(void *data, struct error *error)
{
	struct lookup *lookup = data;

	lookup->labels = container_read_labels(&lookup->sources, &lookup->path);
	return 0;
}

static void free_lookup(void *data)
{
	AUTO_FREE struct lookup *lookup = data;

	name_sources_clear(&lookup->sources);
	json_decref(lookup->labels);
}

static void on_looked_up(struct agent *agent, void *owner, void *data, int r,
			 const struct error *error)
{
	const struct lookup *lookup = data;
	const char *name = json_get_text(lookup->labels, "container");
	struct job *job = owner;

	json_object_update_missing(job->labels, lookup->labels);
	if (name)
		REPLACE_PTR(job->group.name, job_name_for(name));
	external_announce(agent, job);
	if (external_of(job)->gone_ns)
		external_end(agent, job);
	else
		set_terms(agent, job);
}

/* Nothing is done to a container until its name is known, since the settings may go by that. */
static void identify(struct agent *agent, struct job *job, const struct container_path *path)
{
	static const struct work_steps steps = { LANE_CONTAINERS, look_up, on_looked_up,
						 free_lookup };
	struct lookup *lookup;

	if (path->uid != NO_VALUE) {
		external_announce(agent, job);
		set_terms(agent, job);
		return;
	}
	lookup = xcalloc(1, sizeof(*lookup));
	*lookup = (struct lookup){ name_sources_copy(&agent->settings->containers), .path = *path };
	work_start(agent, &external_of(job)->lookup, &steps, job, lookup);
}

/* Until its name is read, it goes by its id as the runtime shortens that. */
static void describe(struct job *job, const struct container_path *path)
{
	const char *runtime = runtime_names[path->runtime];
	AUTO_FREE char *name = xasprintf("%s-%.12s", runtime, path->id);

	REPLACE_PTR(job->group.name, job_name_for(strlen(path->id) == 64 ? name : path->id));
	json_put_text(job->labels, "runtime", runtime);
	json_put_text(job->labels, "container_id", path->id);
	if (path->uid != NO_VALUE)
		json_put_text(job->labels, "rootless", "yes");
}

static int add_container(struct agent *agent, const char *cgroup, struct error *error)
{
	struct container_path path = container_path_of(cgroup);
	struct job *job;
	int r = external_add(agent, &container_source, cgroup, path.uid == NO_VALUE ? 0 : path.uid,
			     &job, error);

	if (job) {
		describe(job, &path);
		identify(agent, job, &path);
	}
	return r;
}

static void decide(struct agent *agent, void *state)
{
	struct containers *containers = state;
	uint64_t now = monotonic_ns();
	struct error error;

	for (size_t i = containers->count; i-- > 0;) {
		struct undecided *each = &containers->undecided[i];

		if (!each->was_populated && now < each->found_ns + EMPTY_PATIENCE_NS) {
			each->was_populated = cgroup_is_populated(each->cgroup);
			continue;
		}
		if (add_container(agent, each->cgroup, &error) < 0)
			watcher_search_again(agent);
		free(each->cgroup);
		*each = containers->undecided[--containers->count];
	}
	timer_set(containers->timer, containers->count ? now + POLL_NS : NO_VALUE);
}

/* Docker's containers are its daemon's children. */
static bool may_be_a_jobs(struct agent *agent, const struct container_path *path)
{
	for_each_job(job, agent)
		if (job->source->follows && group_is_active(&job->group) &&
		    (path->uid == NO_VALUE ? path->runtime != RUNTIME_DOCKER :
					     job->uid == path->uid))
			return true;
	return false;
}

static int on_found(struct agent *agent, void *state, const char *cgroup, struct error *error)
{
	struct container_path path = container_path_of(cgroup);
	struct containers *containers = state;

	if (path.place != CONTAINER_ALONE)
		return path.place == CONTAINER_ABOVE;
	if (!agent->running || containers->count == UNDECIDED_LIMIT || !may_be_a_jobs(agent, &path))
		return add_container(agent, cgroup, error);
	containers->undecided[containers->count++] =
		(struct undecided){ .cgroup = xstrdup(cgroup), .found_ns = monotonic_ns() };
	timer_set(containers->timer,
		  earlier(timer_due_ns(containers->timer), monotonic_ns() + POLL_NS));
	return 0;
}

static int open_containers(struct agent *agent, void **ret_state, struct error *error)
{
	struct containers *containers = *ret_state = xcalloc(1, sizeof(*containers));

	containers->timer = timer_new(agent, decide, containers);
	return 0;
}

static void close_containers(void *state)
{
	AUTO_FREE struct containers *containers = state;

	for (size_t i = 0; i < containers->count; i++)
		free(containers->undecided[i].cgroup);
	timer_free(containers->timer);
}

static void on_gone(struct agent *agent, void *state, const char *cgroup)
{
	external_end_gone(agent, &container_source, cgroup);
}

/* Also at the start. A name that was not found may be, under the new settings. */
static void on_reload(struct agent *agent, void *state)
{
	external_end_gone(agent, &container_source, NULL);
	for_each_job(job, agent) {
		struct container_path path;

		if (job->source != &container_source || !external_is_live(job))
			continue;
		path = container_path_of(job->group.cgroup);
		if (external_of(job)->announced)
			set_terms(agent, job);
		if (path.place == CONTAINER_ALONE && !external_of(job)->lookup &&
		    !json_get_text(job->labels, "container"))
			identify(agent, job, &path);
	}
}

const struct job_source container_source = {
	.name = "container",
	EXTERNAL_SOURCE,
	.open = open_containers,
	.close = close_containers,
	.reload = on_reload,
	.cgroup_found = on_found,
	.cgroup_gone = on_gone,
};

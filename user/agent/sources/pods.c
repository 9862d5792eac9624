// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Each of the kubelet's pods is a job, and each of its containers a step. */

#include "agent/core/work.h"
#include "agent/sources/external.h"
#include "measure/container_names.h"
#include "protocol.h"

#define SHORT_ID_BYTES 12

struct member {
	uint32_t step;
	struct container_path path;
	json_t *labels;
};

struct lookup {
	struct name_sources sources;
	char *pod_uid; /* NULL if the pod has its name */
	json_t *labels;
	struct member *members;
	size_t member_count;
};

/* NAMESPACE/NAME, or NULL. */
static char *full_name(const struct job *job)
{
	const char *namespace = json_get_text(job->labels, "namespace");
	const char *name = json_get_text(job->labels, "pod");

	return namespace && name ? xasprintf("%s/%s", namespace, name) : NULL;
}

static void set_terms(struct agent *agent, struct job *job)
{
	const struct container_rules *rules = &agent->settings->containers;
	struct external_terms terms = {
		"containers", rules->enforce,
		.priority = rules->pod_priorities[container_path_of(job->group.cgroup).qos]
	};
	AUTO_FREE char *name = full_name(job);

	if (!list_matches(rules->freeze_pods, name))
		terms.no_freeze = "is a pod, which its probes would take for dead; FreezePods= "
				  "under [containers] names those that are safe to freeze";
	if (agent->node->cgroup_mode != CGROUP_V2)
		terms.no_quota = "is a pod on cgroup v1, where a quota on it would keep the "
				 "runtime from setting its containers'";
	if (container_is_exempt(rules, name))
		terms.no_quota = terms.no_freeze = "is exempt under [containers]";
	external_set_terms(agent, job, terms);
}

static int look_up(void *data, struct error *error)
{
	struct lookup *lookup = data;

	if (lookup->pod_uid)
		lookup->labels = pod_read_labels(lookup->pod_uid);
	for (size_t i = 0; i < lookup->member_count; i++)
		lookup->members[i].labels =
			container_read_labels(&lookup->sources, &lookup->members[i].path);
	return 0;
}

static void free_lookup(void *data)
{
	AUTO_FREE struct lookup *lookup = data;

	for (size_t i = 0; i < lookup->member_count; i++)
		json_decref(lookup->members[i].labels);
	name_sources_clear(&lookup->sources);
	json_decref(lookup->labels);
	free(lookup->members);
	free(lookup->pod_uid);
}

static void take_names(struct job *job, const struct lookup *lookup)
{
	AUTO_FREE char *name = NULL;

	json_object_update_missing(job->labels, lookup->labels);
	name = full_name(job);
	if (name && strlen(name) <= JOB_NAME_LIMIT_BYTES)
		REPLACE_PTR(job->group.name, TAKE_PTR(name));
	for (size_t i = 0; i < lookup->member_count; i++) {
		const char *container = json_get_text(lookup->members[i].labels, "container");
		struct step *step = job_find_step(job, lookup->members[i].step);

		if (step && container)
			REPLACE_PTR(step->group.name, job_name_for(container));
	}
}

static void identify(struct agent *agent, struct job *job);

static void on_looked_up(struct agent *agent, void *owner, void *data, int r,
			 const struct error *error)
{
	struct job *job = owner;

	take_names(job, data);
	external_announce(agent, job);
	if (external_of(job)->gone_ns) {
		external_end(agent, job);
		return;
	}
	set_terms(agent, job);
	if (external_of(job)->lookup_again)
		identify(agent, job);
}

/* The kubelet makes a pod's cgroup before the directory that names it, and that before a container.
 */
static void identify(struct agent *agent, struct job *job)
{
	static const struct work_steps steps = { LANE_CONTAINERS, look_up, on_looked_up,
						 free_lookup };
	struct external *external = external_of(job);
	struct lookup *lookup;

	external->lookup_again = external->lookup != NULL;
	if (external->lookup)
		return;
	lookup = xcalloc(1, sizeof(*lookup));
	lookup->sources = name_sources_copy(&agent->settings->containers);
	if (!json_get_text(job->labels, "pod"))
		lookup->pod_uid = xstrdup(container_path_of(job->group.cgroup).id);
	for_each_step(step, job) {
		struct member member = { .step = step->group.step };

		if (!group_is_live(&step->group))
			continue;
		member.path = container_path_of(step->group.cgroup);
		if (member.path.place == CONTAINER_IN_POD &&
		    strlen(step->group.name) == SHORT_ID_BYTES &&
		    skip_prefix(member.path.id, step->group.name))
			ARRAY_APPEND(lookup->members, lookup->member_count, member);
	}
	work_start(agent, &external->lookup, &steps, job, lookup);
}

static int add_pod(struct agent *agent, const char *cgroup, const struct container_path *path,
		   struct error *error)
{
	struct job *job;
	int r = external_add(agent, &pod_source, cgroup, 0, &job, error);

	if (!job)
		return r ?: external_at(agent, &pod_source, cgroup) != NULL;
	REPLACE_PTR(job->group.name, xasprintf("pod-%.8s", path->id));
	json_put_text(job->labels, "pod_uid", path->id);
	json_put_text(job->labels, "qos_class", qos_class_names[path->qos]);
	return 1;
}

static int add_container(struct agent *agent, const char *cgroup, const struct container_path *path,
			 struct error *error)
{
	AUTO_FREE char *parent = xasprintf("%.*s", (int)(strrchr(cgroup, '/') - cgroup), cgroup);
	AUTO_FREE char *name = xasprintf("%.*s", SHORT_ID_BYTES, path->id);
	struct job *job = external_at(agent, &pod_source, parent);
	int r;

	if (!job)
		return 0;
	for_each_step(step, job)
		if (group_is_live(&step->group) && streq(step->group.cgroup, cgroup))
			return 0;
	r = external_add_step(agent, job, cgroup, name, error);
	if (r == 0)
		identify(agent, job);
	return r;
}

static int on_found(struct agent *agent, void *state, const char *cgroup, struct error *error)
{
	struct container_path path = container_path_of(cgroup);

	if (path.place == CONTAINER_POD)
		return add_pod(agent, cgroup, &path, error);
	if (path.place == CONTAINER_IN_POD)
		return add_container(agent, cgroup, &path, error);
	return path.place == CONTAINER_ABOVE && path.uid == NO_VALUE;
}

static void on_gone(struct agent *agent, void *state, const char *cgroup)
{
	external_end_gone(agent, &pod_source, cgroup);
}

/* Also at the start. A pod has no name to be read until it has had a container. */
static void on_reload(struct agent *agent, void *state)
{
	external_end_gone(agent, &pod_source, NULL);
	for_each_job(job, agent) {
		if (job->source != &pod_source || !external_is_live(job) || job->next_step == 1)
			continue;
		if (external_of(job)->announced)
			set_terms(agent, job);
		identify(agent, job);
	}
}

const struct job_source pod_source = {
	.name = "pod",
	EXTERNAL_SOURCE,
	.reload = on_reload,
	.cgroup_found = on_found,
	.cgroup_gone = on_gone,
};

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a runtime does with containers, a pod and a watched service. The runtime always wins. */

#include <signal.h>

#include "agent/model/model.h"

#define TIMES_4(text) text text text text
#define ID(four) TIMES_4(TIMES_4(four))
#define POD "kubepods/besteffort/pod" TIMES_4("12345678")
#define POD_LOGS "/var/log/pods/lab_train_" TIMES_4("12345678")
#define DOCKERS_FILE(id) "/var/lib/docker/containers/" id "/config.v2.json"

/* A container that starts again in the same place is a new job with the same name. */
static const struct model_place {
	const char *name;
	const char *cgroup, *inner; /* the job's, and that of its process if it is another */
	uid_t uid;
} places[] = {
	{ "web", .cgroup = "system.slice/docker-" ID("a1b2") ".scope" },
	{ "db", .cgroup = "docker/" ID("c3d4") },
	{ "lab/train", .cgroup = POD, .inner = POD "/" ID("e5f6") },
	{ "backup.service", .cgroup = "other.slice/backup.service" },
	{ "podman-a7b8a7b8a7b8",
	  "user.slice/user-2002.slice/user@2002.service/user.slice/libpod-" ID("a7b8") ".scope",
	  .uid = BOB },
};

#define for_each_container(each, model)                          \
	for (struct model_container *each = (model)->containers; \
	     each < (model)->containers + (model)->container_count; each++)

#define for_each_live_container(each, model) \
	for_each_container(each, model) if (is_alive(each->process))

void model_name_containers(void)
{
	sim_put(DOCKERS_FILE(ID("a1b2")), "{\"Name\": \"/web\"}");
	sim_put(DOCKERS_FILE(ID("c3d4")), "{\"Name\": \"/db\"}");
	sim_put(POD_LOGS "/main/0.log", "");
}

static const char *path_of(const struct model_container *container, enum sim_controller controller)
{
	return sim_text("%s/%s", sim_hierarchy_path(controller), container->place->cgroup);
}

/* Of one that is alive. */
static struct sim_cgroup *cgroup_of(const struct model_container *container,
				    enum sim_controller controller)
{
	return container->cgroups[controller];
}

static struct model_container *pick_container(struct model *model)
{
	struct model_container *picked = NULL;
	int64_t seen = 0;

	for_each_live_container(container, model) if (one_in(model, ++seen)) picked = container;
	return picked;
}

/* The agent cannot tell its own quota from an equal one, so these are unlike any of the agent's. */
static void update_quota(struct model *model, struct model_container *container)
{
	const char *text = sim.machine.v1 ? "-1" : "max";

	container->quota_us = ONE_OF(model, NO_VALUE, 50007, 130007, 190007);
	if (container->quota_us != NO_VALUE)
		text = sim_text("%" PRIu64, container->quota_us);
	write_file(sim_text("%s/%s", path_of(container, CPU),
			    sim.machine.v1 ? "cpu.cfs_quota_us" : "cpu.max"),
		   text);
}

static void write_freezer(const struct model_container *container, bool frozen)
{
	const char *v1_state = frozen ? "FROZEN" : "THAWED", *v2_state = frozen ? "1" : "0";

	write_file(sim_text("%s/%s", path_of(container, FREEZER),
			    sim.machine.v1 ? "freezer.state" : "cgroup.freeze"),
		   sim.machine.v1 ? v1_state : v2_state);
}

void model_start_container(struct model *model)
{
	bool has_rootless = sim.machine.systemd && !sim.machine.v1;
	const struct model_place *place =
		&places[pick(model, 0, ARRAY_SIZE(places) - (has_rootless ? 1 : 2))];
	struct model_container *added = &model->containers[model->container_count];
	double load = ONE_OF(model, 0.0, 1.0, 2.0);

	for_each_live_container(container, model) if (container->place == place) return;
	if (model->container_count == MODEL_CONTAINERS)
		return;
	*added = (struct model_container){ .place = place, .quota_us = NO_VALUE };
	added->process =
		start_container(place->inner ?: place->cgroup, place->uid, .load = load, .mib = 10);
	for (enum sim_controller each = 0; each < CONTROLLERS; each++)
		added->cgroups[each] = sim_cgroup_at(path_of(added, each));
	model->container_count++;
	if (one_in(model, 2))
		update_quota(model, added);
}

static void remove_one(struct model_container *container)
{
	container->was_removed = true;
	remove_container(container->place->cgroup);
}

void model_remove_container(struct model *model)
{
	struct model_container *container = pick_container(model);

	if (container)
		remove_one(container);
}

const char *model_let_containers_finish(struct model *model)
{
	const char *left = NULL;

	for_each_live_container(container, model)
	{
		if (sim_can_run(container->process) &&
		    cgroup_of(container, CPU)->quota_us == container->quota_us)
			remove_one(container);
		else
			left = container->place->name;
	}
	return left;
}

void model_update_container(struct model *model)
{
	struct model_container *container = pick_container(model);

	if (container)
		update_quota(model, container);
}

/*
 * A pause cannot be told from a freeze that a dead agent had journalled and not yet written, so
 * this is for a running agent. Thawing what the agent has frozen is the runtime's right too.
 */
void model_pause_container(struct model *model)
{
	struct model_container *container = pick_container(model);

	/* Its first tick drops such an entry. */
	model_pass(model, 1.1);
	if (!container || !agent_is_running() || !is_alive(container->process) ||
	    sim_failed_effects())
		return;
	container->is_suspended = false;
	container->is_paused = !cgroup_of(container, FREEZER)->freeze_ns;
	container->was_thawed |= !container->is_paused;
	write_freezer(container, container->is_paused);
}

void model_suspend_container(struct model *model)
{
	struct model_container *container = pick_container(model);
	bool suspends = container && !container->is_suspended && !one_in(model, 4);
	const json_t *reply;

	if (!container)
		return;
	reply = ask(ROOT, "%s job=%s", suspends ? "suspend" : "resume", container->place->name);
	container->is_suspended = suspends && !container->is_paused && !container->was_thawed &&
		streq(json_get_text(reply, "state") ?: "", "suspended");
}

void model_release_containers(struct model *model)
{
	for_each_live_container(container, model)
	{
		if (container->is_paused)
			write_freezer(container, false);
		container->is_paused = container->is_suspended = false;
		ask(ROOT, "resume job=%s", container->place->name);
	}
}

void model_before_container_stop(struct model *model)
{
	for_each_container(container, model) container->is_suspended = false;
}

void model_note_containers_lost(struct model *model, bool power_is_cut)
{
	for_each_container(container, model)
	{
		container->lost_to_reboot |= !container->seen_over || model->a_write_has_failed;
		container->lost_to_power_cut |= power_is_cut;
	}
}

bool model_is_container(const struct model *model, const struct sim_cgroup *cgroup)
{
	for (size_t i = 0; i < model->container_count; i++)
		for (enum sim_controller each = 0; each < CONTROLLERS; each++)
			if (model->containers[i].cgroups[each] == cgroup)
				return true;
	return false;
}

static bool is_frozen_by_agent(const struct model_container *container)
{
	return cgroup_of(container, FREEZER)->freeze_ns && !container->is_paused;
}

static bool is_throttled(const struct model_container *container)
{
	return cgroup_of(container, CPU)->quota_us != container->quota_us;
}

size_t model_count_containers_held(struct model *model)
{
	size_t count = 0;

	for_each_container(container, model) count += container->was_held;
	return count;
}

const char *runtime_always_wins(struct model *model)
{
	for_each_container(container, model)
	{
		const struct sim_process *process = container->process;
		const struct sim_cgroup *memory = cgroup_of(container, MEMORY);
		const char *name = container->place->name;

		if (process->terminated || process->pending_signals ||
		    (process->exited && !container->was_removed && !container->lost_to_reboot &&
		     !memory->oom_kills))
			return sim_text("%s was signalled", name);
		if (process->exited)
			continue;
		container->was_held |= is_frozen_by_agent(container) || is_throttled(container);
		if (cgroup_of(container, CPU)->quota_us > container->quota_us)
			return sim_text("%s has a quota above its own", name);
		if (container->is_paused && !cgroup_of(container, FREEZER)->freeze_ns)
			return sim_text("%s was paused, and has been thawed", name);
		if ((memory->memory_max & memory->memory_high & memory->swap_max) != NO_VALUE)
			return sim_text("%s has been given a memory limit", name);
	}
	return NULL;
}

const char *no_container_lost(struct model *model)
{
	for_each_container(container, model)
	{
		bool is_listed = model_record_named(model, container->place->name);
		bool place_is_taken = false;

		for_each_live_container(other, model) place_is_taken |=
			other->place == container->place;
		if (is_listed != place_is_taken)
			return sim_text("%s is %s", container->place->name,
					is_listed ? "gone, and still listed" : "not listed");
		container->was_listed |= is_alive(container->process);
		container->seen_over |= !is_listed;
	}
	return NULL;
}

const char *no_container_left_held(struct model *model)
{
	for_each_live_container(container, model)
	{
		const char *name = container->place->name;
		const char *state = json_get_text(model_record_named(model, name), "state") ?: "";

		if (!container->is_paused &&
		    is_frozen_by_agent(container) != streq(state, "suspended"))
			return sim_text("%s is %s, and is shown as %s", name,
					is_frozen_by_agent(container) ? "frozen" : "not frozen",
					state);
		container->is_suspended &=
			model->settings.suspends_containers && !model->a_write_has_failed;
		if (container->is_suspended && !is_frozen_by_agent(container))
			return sim_text("%s was suspended by root, and runs", name);
		if (is_frozen_by_agent(container) && !model->settings.suspends_containers)
			return sim_text("%s is frozen, without Enforce=suspend", name);
		if (is_throttled(container) &&
		    !(model->settings.throttles_containers && model_has_cap()))
			return sim_text("%s is throttled for no reason", name);
	}
	return NULL;
}

const char *find_container_changed(struct model *model)
{
	for_each_live_container(container, model)
	{
		if (is_frozen_by_agent(container))
			return sim_text("%s is frozen", container->place->name);
		if (is_throttled(container) && !model->was_member)
			return sim_text("%s has not got its own quota back",
					container->place->name);
	}
	return NULL;
}

/* One that began and ended while the agent was away leaves no record. */
static const char *check_records(struct model *model, const struct model_place *place)
{
	uint64_t fewest = 0, most = 0, count = 0, least_ns = 0, most_ns = 0, cpu_ns = 0;
	const json_t *record;
	size_t i;

	for_each_container(container, model)
	{
		bool is_owed = container->was_listed && !container->lost_to_power_cut;

		if (container->place != place)
			continue;
		fewest += is_owed;
		most++;
		least_ns += is_owed && !container->lost_to_reboot ? container->process->cpu_ns : 0;
		most_ns += container->process->cpu_ns;
	}
	json_array_foreach(history_records(), i, record) {
		if (!streq(json_get_text(record, "name"), place->name))
			continue;
		count++;
		cpu_ns += json_get_int(record, "cpu_ns");
	}
	if (count < fewest || count > most)
		return sim_text("%s has run %" PRIu64 " times, and has %" PRIu64 " records",
				place->name, most, count);
	if (cpu_ns < least_ns || cpu_ns > most_ns)
		return sim_text("%s has used %" PRIu64 " ns of CPU, and its records have %" PRIu64,
				place->name, most_ns, cpu_ns);
	return NULL;
}

const char *each_container_recorded_once(struct model *model)
{
	const char *wrong = NULL;

	for (size_t i = 0; !wrong && i < ARRAY_SIZE(places); i++)
		wrong = check_records(model, &places[i]);
	return wrong;
}

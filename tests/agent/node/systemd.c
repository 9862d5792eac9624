// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What systemd does for the agent: scopes, the limits of slices, and users' sessions. */

#include <libgen.h>

#include "agent/node/parts.h"

#define PERIODS_PER_SECOND 10

enum property {
	MEMORY_MAX,
	MEMORY_HIGH,
	SWAP_MAX,
	QUOTA,
	WEIGHT,
	TASKS_MAX,
	PROPERTIES
};

static const char *const property_names[PROPERTIES] = { "MemoryMax",	 "MemoryHigh",
							"MemorySwapMax", "CPUQuotaPerSecUSec",
							"CPUWeight",	 "TasksMax" };

/* The hierarchies of v1 that systemd looks after. On v2 they are one. */
static const enum sim_controller hierarchies[] = { MEMORY, CPU, PIDS, DEVICES };

/* A slice's properties outlast its cgroup. */
struct unit {
	LIST_ENTRY(unit) link;
	const char *name;
	const char *path; /* from the top of a hierarchy */
	uint64_t properties[PROPERTIES];
};

static LIST_HEAD(, unit) slices, scopes;
static unsigned sessions;

static struct sim_cgroup *cgroup_of(const char *path, enum sim_controller controller)
{
	AUTO_FREE char *whole = xasprintf("%s%s", sim_hierarchy_path(controller), path);

	return sim_cgroup_at(whole);
}

static void make_cgroups(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++) {
		AUTO_FREE char *whole = xasprintf("%s%s", sim_hierarchy_path(hierarchies[i]), path);
		const struct sim_cgroup *cgroup = sim_make_directories(whole)->object;

		for_each_ancestor(above, sim.machine.v1 ? NULL : cgroup->parent)
			above->subtree_control = sim_controllers_of(sim_root_cgroup(MEMORY));
	}
}

static void remove_cgroups(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++)
		if (cgroup_of(path, hierarchies[i]))
			sim_remove_cgroups(cgroup_of(path, hierarchies[i]));
}

static struct unit *slice_named(const char *name)
{
	struct unit *slice;

	LIST_FOREACH(slice, &slices, link)
		if (streq(slice->name, name))
			return slice;
	slice = sim_new(struct unit);
	slice->name = sim_text("%s", name);
	slice->path = sim_text("%s/%s", skip_prefix(name, "user-") ? "/user.slice" : "", name);
	memset(slice->properties, 0xff, sizeof(slice->properties));
	LIST_INSERT_HEAD(&slices, slice, link);
	return slice;
}

static void write_limit(const struct unit *slice, enum sim_controller controller, const char *file,
			uint64_t value)
{
	AUTO_FREE char *path =
		xasprintf("%s%s/%s", sim_hierarchy_path(controller), slice->path, file);
	AUTO_FREE char *text = xasprintf("%" PRIu64, value);

	sim_store(path,
		  value != NO_VALUE			       ? text :
			  sim.machine.v1 && controller != PIDS ? "-1" :
								 "max");
}

/* systemd makes a slice's cgroup whenever it writes its limits. */
static void realize(const struct unit *slice)
{
	const uint64_t *values = slice->properties;

	make_cgroups(slice->path);
	write_limit(slice, MEMORY, "memory.swap.max", values[SWAP_MAX]);
	write_limit(slice, MEMORY, "memory.high", values[MEMORY_HIGH]);
	write_limit(slice, MEMORY, sim.machine.v1 ? "memory.limit_in_bytes" : "memory.max",
		    values[MEMORY_MAX]);
	write_limit(slice, CPU, sim.machine.v1 ? "cpu.cfs_quota_us" : "cpu.max",
		    values[QUOTA] == NO_VALUE ? NO_VALUE : values[QUOTA] / PERIODS_PER_SECOND);
	write_limit(slice, PIDS, "pids.max", values[TASKS_MAX]);
}

static void enter_scope(const char *path, struct sim_process *process)
{
	AUTO_FREE char *copy = xstrdup(path);
	const struct unit *slice = slice_named(strrchr(dirname(copy), '/') + 1);
	struct unit *scope = sim_new(struct unit);

	if (!cgroup_of(slice->path, MEMORY))
		realize(slice);
	scope->path = sim_text("%s", path);
	LIST_INSERT_HEAD(&scopes, scope, link);
	make_cgroups(path);
	for (size_t i = 0; i < ARRAY_SIZE(hierarchies); i++)
		sim_join(process, cgroup_of(path, hierarchies[i]));
}

bool sim_collect_scopes(void)
{
	struct unit *scope;

	LIST_FOREACH(scope, &scopes, link) {
		const struct sim_cgroup *cgroup = cgroup_of(scope->path, MEMORY);

		if (cgroup && cgroup->tasks)
			continue;
		remove_cgroups(scope->path);
		LIST_REMOVE(scope, link);
		return true;
	}
	return false;
}

void sim_start_systemd(void)
{
	LIST_INIT(&slices);
	LIST_INIT(&scopes);
	sessions = 0;
	if (!sim.machine.systemd)
		return;
	make_cgroups("/init.scope");
	make_cgroups("/user.slice");
}

static bool is_running(void)
{
	return sim.machine.systemd;
}

static int reach(const char *unit, bool is_effect)
{
	return faults.systemd_down ? -ECONNREFUSED : is_effect ? sim_effect(unit) : 0;
}

static int start_scope(const struct systemd_request *request)
{
	const char *path = sim_text("%s/%s", slice_named(request->slice)->path, request->unit);
	struct sim_process *process = sim_process_with_pid(request->pid);
	int r;

	if (!process || process->exited)
		return -ESRCH;
	r = reach(path, true);
	if (r != 0)
		return MIN(r, 0);
	sim_trace("systemd", "starts %s (%s) with %s", path + 1, request->description,
		  process->name);
	enter_scope(path, process);
	for (size_t i = 0; i < ARRAY_SIZE(request->more_pids); i++)
		if (sim_process_with_pid(request->more_pids[i]))
			enter_scope(path, sim_process_with_pid(request->more_pids[i]));
	return 0;
}

static int start_launcher(const struct systemd_request *request)
{
	const char *path = sim_text("%s/%s", slice_named(request->slice)->path, request->unit);
	int r = faults.systemd_shuts_down ? -EDEADLK :
		cgroup_of(path, MEMORY)	  ? -EEXIST :
					    reach(path, true);

	if (r != 0)
		return MIN(r, 0);
	sim_trace("systemd", "starts %s (%s)", path + 1, request->description);
	enter_scope(path, sim_start_launcher(request->job));
	return 0;
}

static uint64_t *property_of(const char *slice, const char *name)
{
	for (enum property each = 0; each < PROPERTIES; each++)
		if (streq(name, property_names[each]))
			return &slice_named(slice)->properties[each];
	sim_fail("systemd knows no property %s", name);
}

static int get_properties(const char *slice, struct slice_property *properties, size_t count)
{
	for (size_t i = 0; i < count; i++)
		properties[i].value = *property_of(slice, properties[i].name);
	return reach(slice, false);
}

static int set_properties(const char *slice, const struct slice_property *properties, size_t count)
{
	int r = reach(slice, true);

	if (r != 0)
		return MIN(r, 0);
	for (size_t i = 0; i < count; i++) {
		*property_of(slice, properties[i].name) = properties[i].value;
		sim_trace("systemd", "sets %s of %s to %" PRId64, properties[i].name, slice,
			  (int64_t)properties[i].value);
	}
	realize(slice_named(slice));
	return 0;
}

/* A call takes effect when it is made, and is answered on a later turn of the loop. */
struct systemd_call {
	LIST_ENTRY(systemd_call) link;
	struct systemd *systemd;
	struct systemd_call **slot;
	struct systemd_request request;
	systemd_done *done;
	void *owner;
	sd_event_source *answer;
	int r;
};

struct systemd {
	sd_event *loop;
	void *context;
	LIST_HEAD(, systemd_call) calls;
};

static struct systemd *open_systemd(sd_event *loop, void *context)
{
	struct systemd *systemd = xcalloc(1, sizeof(*systemd));

	*systemd = (struct systemd){ .loop = loop, .context = context };
	return systemd;
}

static void abandon_call(struct systemd_call **slot)
{
	struct systemd_call *call = TAKE_PTR(*slot);

	if (!call)
		return;
	LIST_REMOVE(call, link);
	sd_event_source_disable_unref(call->answer);
	free(call);
}

static void close_systemd(struct systemd *systemd)
{
	for (struct systemd_call *call = LIST_FIRST(&systemd->calls), *next; call; call = next) {
		next = LIST_NEXT(call, link);
		abandon_call(call->slot);
	}
	free(systemd);
}

static int on_answer(sd_event_source *source, void *context)
{
	struct systemd_call call = *(struct systemd_call *)context;
	struct error error;

	abandon_call(call.slot);
	error_format(&error, "cannot reach systemd: %s", strerror(-call.r));
	call.done(call.systemd->context, call.owner, &call.request, call.r, &error);
	return 0;
}

static void start_call(struct systemd *systemd, struct systemd_call **slot,
		       const struct systemd_request *request, systemd_done *done, void *owner)
{
	struct systemd_call *call = *slot = xcalloc(1, sizeof(*call));

	*call = (struct systemd_call){
		.systemd = systemd, .slot = slot, .request = *request, .done = done, .owner = owner
	};
	LIST_INSERT_HEAD(&systemd->calls, call, link);
	if (faults.systemd_hangs)
		return;
	if (request->kind == SYSTEMD_START_SCOPE)
		call->r = start_scope(request);
	else if (request->kind == SYSTEMD_START_LAUNCHER)
		call->r = start_launcher(request);
	else if (request->kind == SYSTEMD_GET_PROPERTIES)
		call->r = get_properties(request->unit, call->request.properties, request->count);
	else
		call->r = set_properties(request->unit, request->properties, request->count);
	if (sd_event_add_defer(systemd->loop, &call->answer, on_answer, call) < 0)
		sim_fail("cannot answer for systemd");
}

static int set_property(const char *slice, struct slice_property property)
{
	sim_may_block("waiting for systemd");
	/* This name comes from the journal, which may be damaged. */
	for (enum property each = 0; each < PROPERTIES; each++)
		if (streq(property.name, property_names[each]))
			return set_properties(slice, &property, 1);
	return -EINVAL;
}

const struct host_systemd sim_systemd = {
	.is_running = is_running,
	.open = open_systemd,
	.close = close_systemd,
	.call = start_call,
	.abandon = abandon_call,
	.set_property = set_property,
};

uint64_t slice_property(const char *slice, const char *name)
{
	return *property_of(slice, name);
}

struct sim_process *log_user_in(uid_t uid)
{
	struct sim_process *shell = sim_fork(uid, "shell", (struct sim_work){});

	sim_trace(">", "user %u logs in", uid);
	enter_scope(sim_text("/user.slice/user-%u.slice/session-%u.scope", uid, ++sessions), shell);
	sim_settle();
	return shell;
}

void remove_slice(uid_t uid)
{
	sim_trace(">", "systemd removes the slice of user %u", uid);
	remove_cgroups(sim_text("/user.slice/user-%u.slice", uid));
	sim_settle();
}

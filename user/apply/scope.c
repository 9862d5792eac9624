// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/scope.h"

#include <libgen.h>

#include "apply/cgroup.h"
#include "apply/systemd.h"
#include "base/clock.h"
#include "base/process.h"

#define FIRST_PERSON_UID 1000
#define START_TIMEOUT_NS (60 * NS_PER_SEC)

char *scope_system_slice(void)
{
	return xasprintf("%s/ballast.slice", cgroup_top());
}

char *scope_slice_for(uid_t uid, const char *caller_cgroup)
{
	const char *top = cgroup_top();
	const char *slice = skip_prefix(skip_prefix(caller_cgroup, top) ?: "", "/user.slice/");

	/* After su or sudo, the caller is still under the limits of whoever logged in. */
	if (slice && skip_prefix(slice, "user-"))
		return xasprintf("%s/user.slice/%.*s", top, (int)strcspn(slice, "/"), slice);
	if (uid >= FIRST_PERSON_UID)
		return xasprintf("%s/user.slice/user-%u.slice", top, uid);
	return scope_system_slice();
}

struct start {
	const char *unit;
	char *result; /* of systemd's job, once it is over */
};

static void start_clear(struct start *start)
{
	free(start->result);
}

static int on_job_removed(sd_bus_message *message, void *context, sd_bus_error *unused)
{
	struct start *start = context;
	const char *unit, *result;

	if (sd_bus_message_read(message, "uoss", NULL, NULL, &unit, &result) >= 0 &&
	    streq(unit, start->unit) && !start->result)
		start->result = xstrdup(result);
	return 0;
}

static int await_start(sd_bus *bus, const struct start *start)
{
	uint64_t deadline = monotonic_ns() + START_TIMEOUT_NS;

	while (!start->result) {
		uint64_t left_ns = subtract_or_zero(deadline, monotonic_ns());
		int r = left_ns ? sd_bus_process(bus, NULL) : -ETIMEDOUT;

		if (r == 0)
			r = sd_bus_wait(bus, left_ns / NS_PER_US);
		if (r < 0)
			return r;
	}
	return 0;
}

static bool holds_process(const char *cgroup, pid_t pid)
{
	AUTO_FREE char *place = NULL;

	return cgroup_of_process(pid, "memory", &place) == 0 && cgroup_is_within(place, cgroup);
}

int scope_create(const char *cgroup, const char *description, int pidfd, struct error *error)
{
	CLEANUP(start_clear) struct start start = { .unit = strrchr(cgroup, '/') + 1 };
	CLEANUP(sd_bus_error_free) sd_bus_error refusal = SD_BUS_ERROR_NULL;
	AUTO_BUS sd_bus *bus = NULL;
	AUTO_FREE char *copy = xstrdup(cgroup);
	const char *slice = strrchr(dirname(copy), '/') + 1;
	pid_t pid = process_pid(pidfd);
	int r;

	if (pid < 0)
		return error_set(error, pid, "the command's process is gone");
	if (holds_process(cgroup, pid))
		return 0;
	r = systemd_connect(&bus, error);
	if (r < 0)
		return r;
	r = sd_bus_match_signal_async(bus, NULL, SYSTEMD, SYSTEMD_PATH, SYSTEMD_MANAGER,
				      "JobRemoved", on_job_removed, NULL, &start);
	if (r < 0)
		return error_errno(error, r, "cannot listen to systemd");
	/* "replace", since systemd may be about to stop the slice that the last job has left empty.
	 */
	r = sd_bus_call_method(bus, SYSTEMD, SYSTEMD_PATH, SYSTEMD_MANAGER, "StartTransientUnit",
			       &refusal, NULL, "ssa(sv)a(sa(sv))", start.unit, "replace", 6,
			       "Description", "s", description, "Slice", "s", slice, "Delegate",
			       "b", 1, "CollectMode", "s", "inactive-or-failed", "TasksMax", "t",
			       UINT64_MAX, "PIDs", "au", 1, (uint32_t)pid, 0);
	if (r < 0)
		return error_set(error, r, "systemd refuses to start %s: %s", start.unit,
				 refusal.message ?: strerror(-r));
	r = await_start(bus, &start);
	if (r < 0)
		return error_errno(error, r, "systemd has not started %s", start.unit);
	if (!holds_process(cgroup, pid))
		return error_set(error, -EIO, "systemd did not put the command in %s (result: %s)",
				 cgroup, start.result);
	return 0;
}

const struct host_systemd dbus_systemd = {
	.is_running = systemd_is_running,
	.start_scope = scope_create,
	.get_properties = slice_get_properties,
	.set_properties = slice_set_properties,
};

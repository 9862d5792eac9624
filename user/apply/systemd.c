// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/systemd.h"

#include <sys/queue.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>

#include "apply/cgroup.h"
#include "base/clock.h"
#include "base/helper.h"
#include "base/paths.h"
#include "protocol.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"
#define SYSTEMD_MANAGER "org.freedesktop.systemd1.Manager"

/* The system bus refuses a connection that waits for more than 128 replies. */
#define CALLS_AT_ONCE 32
#define CALL_TIMEOUT_NS (60 * NS_PER_SEC)
#define CLOSE_TIMEOUT_NS (5 * NS_PER_SEC)

struct systemd_call {
	TAILQ_ENTRY(systemd_call) link;
	struct systemd *systemd;
	struct systemd_call **slot; /* NULL once abandoned */
	struct systemd_request request;
	systemd_done *done;
	void *owner;

	bool sent;
	size_t properties_read;
	sd_bus_slot *reply; /* while one is due */
	sd_event_source *timeout;
};

struct systemd {
	sd_event *loop;
	void *context;
	sd_bus *bus;
	char *launcher; /* its path */
	sd_event_source *sender;
	TAILQ_HEAD(, systemd_call) calls; /* oldest first */
};

static const char *const failures[] = {
	[SYSTEMD_START_SCOPE] = "does not start",
	[SYSTEMD_START_LAUNCHER] = "does not start",
	[SYSTEMD_GET_PROPERTIES] = "does not give the limits of",
	[SYSTEMD_SET_PROPERTIES] = "does not set the limits of",
};

static bool is_running(void)
{
	return sd_booted() > 0;
}

static void finish(struct systemd_call *call, int r, const char *why)
{
	struct systemd *systemd = call->systemd;
	struct error error;

	error_format(&error, "systemd %s %s: %s", failures[call->request.kind], call->request.unit,
		     why ?: strerror(-r));
	TAILQ_REMOVE(&systemd->calls, call, link);
	sd_bus_slot_unref(call->reply);
	sd_event_source_disable_unref(call->timeout);
	sd_event_source_set_enabled(systemd->sender, SD_EVENT_ONESHOT);
	if (call->slot) {
		*call->slot = NULL;
		call->done(systemd->context, call->owner, &call->request, r, &error);
	}
	free(call);
}

static bool starts_unit(const struct systemd_request *request)
{
	return request->kind == SYSTEMD_START_SCOPE || request->kind == SYSTEMD_START_LAUNCHER;
}

static int describe_launcher(sd_bus_message *message, const char *path, uint64_t job)
{
	AUTO_FREE char *id = xasprintf("%" PRIu64, job), *directory = run_path("");
	AUTO_FREE char *variable = xasprintf(RUN_DIRECTORY_VARIABLE "=%s", directory);
	int r = sd_bus_message_append(message, "(sv)(sv)(sv)(sv)", "Type", "s", "exec", "ExecStart",
				      "a(sasb)", 1, path, 2, LAUNCHER, id, false, "Environment",
				      "as", 1, variable, "OOMPolicy", "s", "continue");

	/*
	 * At boot it waits for home directories and the name service. At shutdown the agent stops
	 * first, so it does not take the job's SIGTERM for its end.
	 */
	if (r >= 0)
		r = sd_bus_message_append(message, "(sv)(sv)", "After", "as", 1,
					  "systemd-user-sessions.service", "Before", "as", 1,
					  "ballastd.service");
	/* Tools such as needrestart restart each service that has an outdated library. */
	if (r >= 0)
		r = sd_bus_message_append(message, "(sv)(sv)", "RefuseManualStop", "b", 1,
					  "IgnoreOnIsolate", "b", 1);
	return r;
}

/* systemd adds up the lists. */
static int name_processes(sd_bus_message *message, const struct systemd_request *request)
{
	int r = sd_bus_message_append(message, "(sv)", "PIDs", "au", 1, (uint32_t)request->pid);

	for (size_t i = 0; r >= 0 && i < ARRAY_SIZE(request->more_pids) && request->more_pids[i];
	     i++)
		r = sd_bus_message_append(message, "(sv)", "PIDs", "au", 1,
					  (uint32_t)request->more_pids[i]);
	return r;
}

/* "replace", since systemd may be about to stop the slice that the last job has left empty. */
static int ask_for_unit(const struct systemd *systemd, const struct systemd_request *request,
			sd_bus_message **ret)
{
	int r = sd_bus_message_new_method_call(systemd->bus, ret, SYSTEMD, SYSTEMD_PATH,
					       SYSTEMD_MANAGER, "StartTransientUnit");

	if (r >= 0)
		r = sd_bus_message_append(*ret, "ss", request->unit, "replace");
	if (r >= 0)
		r = sd_bus_message_open_container(*ret, 'a', "(sv)");
	if (r >= 0)
		r = sd_bus_message_append(*ret, "(sv)(sv)(sv)(sv)(sv)", "Description", "s",
					  request->description, "Slice", "s", request->slice,
					  "Delegate", "b", 1, "CollectMode", "s",
					  "inactive-or-failed", "TasksMax", "t", UINT64_MAX);
	if (r >= 0 && request->kind == SYSTEMD_START_SCOPE)
		r = name_processes(*ret, request);
	else if (r >= 0)
		r = describe_launcher(*ret, systemd->launcher, request->job);
	if (r >= 0)
		r = sd_bus_message_close_container(*ret);
	return r < 0 ? r : sd_bus_message_append(*ret, "a(sa(sv))", 0);
}

static int ask_to_get(sd_bus *bus, const char *slice, const char *property, sd_bus_message **ret)
{
	AUTO_FREE char *path = NULL;
	int r = sd_bus_path_encode(SYSTEMD_PATH "/unit", slice, &path);

	if (r >= 0)
		r = sd_bus_message_new_method_call(bus, ret, SYSTEMD, path,
						   "org.freedesktop.DBus.Properties", "Get");
	return r < 0 ? r : sd_bus_message_append(*ret, "ss", SYSTEMD ".Slice", property);
}

static int ask_to_set(sd_bus *bus, const char *slice, const struct slice_property *properties,
		      size_t count, sd_bus_message **ret)
{
	int r = sd_bus_message_new_method_call(bus, ret, SYSTEMD, SYSTEMD_PATH, SYSTEMD_MANAGER,
					       "SetUnitProperties");

	if (r >= 0)
		r = sd_bus_message_append(*ret, "sb", slice, true);
	if (r >= 0)
		r = sd_bus_message_open_container(*ret, 'a', "(sv)");
	for (size_t i = 0; r >= 0 && i < count; i++)
		r = sd_bus_message_append(*ret, "(sv)", properties[i].name, "t",
					  properties[i].value);
	return r < 0 ? r : sd_bus_message_close_container(*ret);
}

static int on_reply(sd_bus_message *reply, void *context, sd_bus_error *unused);

static int send_call(struct systemd_call *call)
{
	CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL;
	const struct systemd_request *request = &call->request;
	sd_bus *bus = call->systemd->bus;
	int r;

	if (starts_unit(request))
		r = ask_for_unit(call->systemd, request, &message);
	else if (request->kind == SYSTEMD_GET_PROPERTIES)
		r = ask_to_get(bus, request->unit, request->properties[call->properties_read].name,
			       &message);
	else
		r = ask_to_set(bus, request->unit, request->properties, request->count, &message);
	return r < 0 ? r : sd_bus_call_async(bus, &call->reply, message, on_reply, call, 0);
}

static int on_reply(sd_bus_message *reply, void *context, sd_bus_error *unused)
{
	const sd_bus_error *refusal = sd_bus_message_get_error(reply);
	struct systemd_call *call = context;
	struct systemd_request *request = &call->request;
	bool more = starts_unit(request); /* the end of systemd's job */
	int r = -sd_bus_message_get_errno(reply);

	call->reply = sd_bus_slot_unref(call->reply);
	if (sd_bus_error_has_name(refusal, SYSTEMD ".UnitExists"))
		r = -EEXIST;
	if (r == 0 && request->kind == SYSTEMD_GET_PROPERTIES) {
		r = sd_bus_message_read(reply, "v", "t",
					&request->properties[call->properties_read++].value);
		more = call->properties_read < request->count;
		if (r >= 0 && more)
			r = send_call(call);
	}
	if (r < 0 || !more)
		finish(call, MIN(r, 0), refusal ? refusal->message : NULL);
	return 0;
}

static int on_empty_scope_stopped(sd_bus_message *reply, void *call, sd_bus_error *unused)
{
	finish(call, -ESRCH, "the command's process is gone");
	return 0;
}

/* systemd starts a scope for a zombie too, and then waits forever for it to become empty. */
static bool stop_scope_if_empty(struct systemd_call *call)
{
	if (call->request.kind != SYSTEMD_START_SCOPE || cgroup_is_populated(call->request.cgroup))
		return false;
	call->reply = sd_bus_slot_unref(call->reply);
	return sd_bus_call_method_async(call->systemd->bus, &call->reply, SYSTEMD, SYSTEMD_PATH,
					SYSTEMD_MANAGER, "StopUnit", on_empty_scope_stopped, call,
					"ss", call->request.unit, "replace") >= 0;
}

static int on_job_removed(sd_bus_message *message, void *context, sd_bus_error *unused)
{
	struct systemd *systemd = context;
	const char *unit, *result;
	struct systemd_call *call;

	if (sd_bus_message_read(message, "uoss", NULL, NULL, &unit, &result) < 0)
		return 0;
	TAILQ_FOREACH(call, &systemd->calls, link)
		if (call->sent && starts_unit(&call->request) && streq(unit, call->request.unit))
			break;
	if (call && !streq(result, "done"))
		finish(call, -EIO, result);
	else if (call && !stop_scope_if_empty(call))
		finish(call, 0, result);
	return 0;
}

static int on_timeout(sd_event_source *timer, uint64_t usec, void *call)
{
	finish(call, -ETIMEDOUT, NULL);
	return 0;
}

static int connect_bus(struct systemd *systemd)
{
	int r;

	if (systemd->bus && sd_bus_is_open(systemd->bus) > 0)
		return 0;
	systemd->bus = sd_bus_close_unref(systemd->bus);
	r = sd_bus_open_system(&systemd->bus);
	/* A stop still waits for the answers. */
	if (r >= 0)
		r = sd_bus_set_close_on_exit(systemd->bus, false);
	if (r >= 0)
		r = sd_bus_attach_event(systemd->bus, systemd->loop, SD_EVENT_PRIORITY_NORMAL);
	if (r >= 0)
		r = sd_bus_match_signal_async(systemd->bus, NULL, SYSTEMD, SYSTEMD_PATH,
					      SYSTEMD_MANAGER, "JobRemoved", on_job_removed, NULL,
					      systemd);
	if (r < 0)
		systemd->bus = sd_bus_close_unref(systemd->bus);
	return r;
}

/* Sends the oldest call that waits, and comes back for the next. */
static int send_next(sd_event_source *sender, void *context)
{
	struct systemd *systemd = context;
	struct systemd_call *call = TAILQ_FIRST(&systemd->calls);
	size_t ahead = 0;
	int r;

	for (; call && call->sent; call = TAILQ_NEXT(call, link))
		ahead++;
	if (!call || ahead >= CALLS_AT_ONCE)
		return 0;
	call->sent = true;
	if (!call->slot || connect_bus(systemd) < 0) {
		finish(call, -ENOTCONN, "it cannot be reached; is D-Bus running?");
		return 0;
	}
	r = sd_event_add_time_relative(systemd->loop, &call->timeout, CLOCK_MONOTONIC,
				       CALL_TIMEOUT_NS / NS_PER_US, 0, on_timeout, call);
	if (r >= 0)
		r = send_call(call);
	if (r < 0)
		finish(call, r, NULL);
	return sd_event_source_set_enabled(sender, SD_EVENT_ONESHOT);
}

static struct systemd *open_systemd(sd_event *loop, void *context)
{
	struct systemd *systemd = xcalloc(1, sizeof(*systemd));

	*systemd = (struct systemd){ .loop = loop, .context = context };
	TAILQ_INIT(&systemd->calls);
	/* If it is missing, systemd says so for each job. */
	if (helper_find(LAUNCHER, &systemd->launcher, &(struct error){}) < 0 && !systemd->launcher)
		systemd->launcher = xstrdup(LAUNCHER);
	if (sd_event_add_defer(loop, &systemd->sender, send_next, systemd) < 0)
		abort(); /* for lack of memory */
	return systemd;
}

static void start_call(struct systemd *systemd, struct systemd_call **slot,
		       const struct systemd_request *request, systemd_done *done, void *owner)
{
	struct systemd_call *call = *slot = xcalloc(1, sizeof(*call));

	*call = (struct systemd_call){
		.systemd = systemd, .slot = slot, .request = *request, .done = done, .owner = owner
	};
	TAILQ_INSERT_TAIL(&systemd->calls, call, link);
	sd_event_source_set_enabled(systemd->sender, SD_EVENT_ONESHOT);
}

static void abandon_call(struct systemd_call **slot)
{
	if (*slot)
		(*slot)->slot = NULL;
	*slot = NULL;
}

static bool awaits_answer(const struct systemd *systemd)
{
	const struct systemd_call *call;

	TAILQ_FOREACH(call, &systemd->calls, link)
		if (call->reply || (call->sent && call->request.kind == SYSTEMD_START_SCOPE))
			return true;
	return false;
}

static void close_systemd(struct systemd *systemd)
{
	uint64_t deadline_ns = monotonic_ns() + CLOSE_TIMEOUT_NS, now;
	struct systemd_call *call, *next;
	int r = 0;

	TAILQ_FOREACH(call, &systemd->calls, link)
		if (call->slot)
			abandon_call(call->slot);
	while (r >= 0 && awaits_answer(systemd) && (now = monotonic_ns()) < deadline_ns)
		r = sd_bus_process(systemd->bus, NULL) ?:
			sd_bus_wait(systemd->bus, (deadline_ns - now) / NS_PER_US);
	for (call = TAILQ_FIRST(&systemd->calls); call; call = next) {
		next = TAILQ_NEXT(call, link);
		finish(call, -ECANCELED, NULL);
	}
	sd_bus_close_unref(systemd->bus);
	sd_event_source_disable_unref(systemd->sender);
	free(systemd->launcher);
	free(systemd);
}

static int set_property(const char *slice, struct slice_property property)
{
	CLEANUP(sd_bus_flush_close_unrefp) sd_bus *bus = NULL;
	CLEANUP(sd_bus_message_unrefp) sd_bus_message *message = NULL;
	int r = sd_bus_open_system(&bus);

	if (r >= 0)
		r = ask_to_set(bus, slice, &property, 1, &message);
	if (r >= 0)
		r = sd_bus_call(bus, message, 0, NULL, NULL);
	return MIN(r, 0);
}

const struct host_systemd dbus_systemd = {
	.is_running = is_running,
	.open = open_systemd,
	.close = close_systemd,
	.call = start_call,
	.abandon = abandon_call,
	.set_property = set_property,
};

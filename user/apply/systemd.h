/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Talking to systemd, through host.systemd. */

#include <limits.h>
#include <systemd/sd-event.h>

#include "base/host.h"

#define SLICE_PROPERTIES_LIMIT 8
#define SCOPE_PIDS_LIMIT 32

/* One of a slice's numeric resource settings, such as TasksMax. */
struct slice_property {
	const char *name; /* not copied */
	uint64_t value; /* UINT64_MAX: no limit */
};

struct systemd_request {
	enum {
		SYSTEMD_START_SCOPE, /* delegated, with the process in it */
		SYSTEMD_START_LAUNCHER, /* a delegated service for the job; -EEXIST if it has one */
		SYSTEMD_GET_PROPERTIES, /* fills in their values */
		SYSTEMD_SET_PROPERTIES, /* all or none; they outlast a daemon-reload */
	} kind;
	char unit[NAME_MAX + 1];
	char slice[NAME_MAX + 1], description[64]; /* of a scope or a service */
	pid_t pid, more_pids[SCOPE_PIDS_LIMIT - 1]; /* the rest are 0 */
	char cgroup[PATH_MAX]; /* that a scope will have */
	uint64_t job;
	struct slice_property properties[SLICE_PROPERTIES_LIMIT];
	size_t count;
};

/* One connection, made when it is first needed and again if it is lost. */
struct systemd;
struct systemd_call;

typedef void systemd_done(void *context, void *owner, const struct systemd_request *request, int r,
			  const struct error *error);

struct host_systemd {
	bool (*is_running)(void);
	struct systemd *(*open)(sd_event *loop, void *context);
	/* Waits a few seconds for the calls that were sent to end, without telling their owners. */
	void (*close)(struct systemd *systemd);
	/* *slot holds the call until just before `done` is called, which is on a later turn. */
	void (*call)(struct systemd *systemd, struct systemd_call **slot,
		     const struct systemd_request *request, systemd_done *done, void *owner);
	/* `done` will not be called. The slot may be empty. */
	void (*abandon)(struct systemd_call **slot);
	/* Waits for the answer, so not on the event loop. */
	int (*set_property)(const char *slice, struct slice_property property);
};

extern const struct host_systemd dbus_systemd;

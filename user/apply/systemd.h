/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Talking to systemd. Each call waits for its answer, so not on the event loop. */

#include <systemd/sd-bus.h>

#include "base/error.h"
#include "base/host.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define SYSTEMD_PATH "/org/freedesktop/systemd1"
#define SYSTEMD_MANAGER "org.freedesktop.systemd1.Manager"

#define AUTO_BUS CLEANUP(sd_bus_flush_close_unrefp)

bool systemd_is_running(void);
int systemd_connect(sd_bus **ret, struct error *error);

/* One of a slice's numeric resource settings, such as TasksMax. */
struct slice_property {
	const char *name;
	uint64_t value; /* UINT64_MAX: no limit */
};

/* Fills in the values. */
int slice_get_properties(const char *slice, struct slice_property *properties, size_t count,
			 struct error *error);

/* All or none. They last until the node restarts, daemon-reload or not. */
int slice_set_properties(const char *slice, const struct slice_property *properties, size_t count,
			 struct error *error);

/* As the rest of ballast calls it: through host.systemd. */
struct host_systemd {
	bool (*is_running)(void);
	/* As scope_create() in scope.h. */
	int (*start_scope)(const char *cgroup, const char *description, int pidfd,
			   struct error *error);
	typeof(slice_get_properties) *get_properties;
	typeof(slice_set_properties) *set_properties;
};

extern const struct host_systemd dbus_systemd;

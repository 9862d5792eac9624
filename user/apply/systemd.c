// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "apply/systemd.h"

#include <systemd/sd-daemon.h>

bool systemd_is_running(void)
{
	return sd_booted() > 0;
}

int systemd_connect(sd_bus **ret, struct error *error)
{
	int r = sd_bus_open_system(ret);

	return r < 0 ? error_errno(error, r, "cannot reach systemd; is D-Bus running?") : 0;
}

int slice_get_properties(const char *slice, struct slice_property *properties, size_t count,
			 struct error *error)
{
	AUTO_BUS sd_bus *bus = NULL;
	AUTO_FREE char *path = NULL;
	int r = systemd_connect(&bus, error);

	if (r < 0)
		return r;
	r = sd_bus_path_encode(SYSTEMD_PATH "/unit", slice, &path);
	for (size_t i = 0; r >= 0 && i < count; i++)
		r = sd_bus_get_property_trivial(bus, SYSTEMD, path, SYSTEMD ".Slice",
						properties[i].name, NULL, 't',
						&properties[i].value);
	return r < 0 ? error_errno(error, r, "systemd does not give the limits of %s", slice) : 0;
}

int slice_set_properties(const char *slice, const struct slice_property *properties, size_t count,
			 struct error *error)
{
	CLEANUP(sd_bus_error_free) sd_bus_error refusal = SD_BUS_ERROR_NULL;
	AUTO_BUS sd_bus *bus = NULL;
	CLEANUP(sd_bus_message_unrefp) sd_bus_message *call = NULL;
	int r = systemd_connect(&bus, error);

	if (r < 0)
		return r;
	r = sd_bus_message_new_method_call(bus, &call, SYSTEMD, SYSTEMD_PATH, SYSTEMD_MANAGER,
					   "SetUnitProperties");
	if (r >= 0)
		r = sd_bus_message_append(call, "sb", slice, true);
	if (r >= 0)
		r = sd_bus_message_open_container(call, 'a', "(sv)");
	for (size_t i = 0; r >= 0 && i < count; i++)
		r = sd_bus_message_append(call, "(sv)", properties[i].name, "t",
					  properties[i].value);
	if (r >= 0)
		r = sd_bus_message_close_container(call);
	if (r >= 0)
		r = sd_bus_call(bus, call, 0, &refusal, NULL);
	if (r < 0)
		return error_set(error, r, "systemd does not set the limits of %s: %s", slice,
				 refusal.message ?: strerror(-r));
	return 0;
}

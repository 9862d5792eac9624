// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What a logout does to a user's jobs. */

#include "base/file.h"
#include "cli/admin/doctor_checks.h"
#include "cli/admin/program_output.h"
#include "config/logind.h"

/* busctl keeps libsystemd out of this program. NULL if it, or logind, is not there. */
static json_t *call_logind(void)
{
	static char *const words[] = { "busctl",
				       "--system",
				       "--auto-start=no",
				       "--timeout=5",
				       "--json=short",
				       "call",
				       "org.freedesktop.login1",
				       "/org/freedesktop/login1",
				       "org.freedesktop.DBus.Properties",
				       "GetAll",
				       "s",
				       "org.freedesktop.login1.Manager",
				       NULL };
	AUTO_FREE char *reply = program_output(words);

	/* Some of its other properties are 2^64 - 1. */
	return json_loads(reply ?: "", JSON_DECODE_INT_AS_REAL, NULL);
}

/* Only the running logind knows the defaults that were compiled into it. */
static json_t *settings_in_force(void)
{
	AUTO_JSON json_t *reply = call_logind();
	json_t *settings = json_object(), *property;
	const char *name;

	json_object_foreach(json_array_get(json_object_get(reply, "data"), 0), name, property)
		json_object_set(settings, name, json_object_get(property, "data"));
	return settings;
}

void check_logind(struct doctor *doctor)
{
	bool under_systemd = path_exists("/run/systemd/system");
	AUTO_JSON json_t *running = under_systemd ? settings_in_force() : json_object();
	AUTO_JSON json_t *written = logind_read_files("");
	AUTO_FREE char *killed = logind_whom_it_kills(running);
	AUTO_FREE char *to_be_killed = logind_whom_it_kills(written);
	const json_t *settings = json_object_size(running) ? running : written;

	if (killed || to_be_killed)
		doctor_warn(doctor, "use ballast submit for work that must outlast a login",
			    "%sa logout ends the ballast run of %s, even under nohup or tmux (%s)",
			    !killed && settings == running ? "once logind restarts, " : "",
			    doctor->names_no_user ? "some users" :
				    killed	  ?:
						    to_be_killed,
			    json_array_size(
				    json_object_get(killed ? running : written, "KillOnlyUsers")) ?
				    "KillOnlyUsers" :
				    "KillUserProcesses=yes");
	else if (json_object_size(running))
		doctor_ok(doctor, "a logout kills no process");
	/* Most systems have it on, and most jobs do not mind. */
	if (json_get_bool(settings, "RemoveIPC"))
		doctor_ok(doctor,
			  "a user's last logout deletes their /dev/shm files, even a submitted "
			  "job's; RemoveIPC=no or loginctl enable-linger keeps them");
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/state_file.h"

#include "base/json_file.h"
#include "base/log.h"

json_t *state_file_read(const struct agent *agent, const char *name, int version)
{
	AUTO_FREE char *path = xasprintf("%s/%s", agent->options.state_directory, name);
	AUTO_FREE char *aside = xasprintf("%s.damaged", path);
	json_t *object;

	if (agent->options.observe || !path_exists(path))
		return NULL;
	object = json_read_versioned(path, version);
	if (!object && file_is_blank(path)) {
		host.files->unlink(path);
	} else if (!object) {
		log_warning("%s is damaged or of another version, and is renamed %s", path, aside);
		host.files->rename(path, aside);
	}
	return object;
}

bool state_file_write(struct agent *agent, const char *name, int version, json_t *object)
{
	AUTO_FREE char *path = xasprintf("%s/%s", agent->options.state_directory, name);
	AUTO_JSON json_t *taken = object;
	int r = 0;

	if (agent->options.observe)
		return true;
	if (taken) {
		json_put_int(taken, "version", version);
		r = json_write_file(path, taken, 0600, SURVIVES_CRASH);
	} else if (path_exists(path)) {
		r = host.files->unlink(path);
	}
	if (r < 0)
		agent_warn(agent, name, "cannot write %s (%s), so a restart will lose its changes",
			   path, strerror(-r));
	else
		agent_clear_warning(agent, name);
	return r >= 0;
}

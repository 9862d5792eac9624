// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/state.h"
#include "base/log.h"

void agent_warn(struct agent *agent, const char *topic, const char *format, ...)
{
	AUTO_FREE char *warning = format_arguments(format);

	if (streq(json_get_text(agent->warnings, topic) ?: "", warning))
		return;
	json_put_text(agent->warnings, topic, warning);
	log_warning("%s", warning);
}

void agent_clear_warning(struct agent *agent, const char *topic)
{
	json_object_del(agent->warnings, topic);
}

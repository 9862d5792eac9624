// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/enforce/actions.h"

void act(struct actions *actions, struct action action)
{
	ARRAY_APPEND(actions->list, actions->count, action);
}

void act_with_text(struct actions *actions, struct action action, const char *format, ...)
{
	action.text = format_arguments(format);
	act(actions, action);
}

void act_event(struct actions *actions, struct event event, const char *format, ...)
{
	act(actions, (struct action){ DO_EVENT, .event = event, .text = format_arguments(format) });
}

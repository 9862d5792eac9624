// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/events.h"

#include "base/host.h"
#include "base/log.h"
#include "base/text.h"
#include "history/event_log.h"

#define MESSAGE_LIMIT_BYTES 1023

void event_record(struct agent *agent, struct event event, const char *format, ...)
{
	event_record_for(agent, NO_VALUE, event, format_arguments(format));
}

void event_record_for(struct agent *agent, uint64_t uid, struct event event, char *text)
{
	const struct job *job = event.group ? event.group->job : NULL;
	AUTO_FREE char *message = text;
	AUTO_JSON json_t *object = json_object();
	const struct kept_event *kept;
	int r;

	message[strnlen(message, MESSAGE_LIMIT_BYTES)] = '\0';
	json_put_time(object, "time", realtime_ns());
	json_put_text(object, "type", event.type);
	json_put_u64(object, "job", job ? job->id : NO_VALUE);
	json_put_job_reference(object, job);
	json_put_u64(object, "uid", job ? job->uid : uid);
	json_put_text(object, "message", message);
	if (event.what) {
		json_put_text(object, "what", event.what);
		json_object_set_new(object, "from", event.from ?: json_null());
		json_object_set_new(object, "to", event.to ?: json_null());
	}
	log_info("%s", message);
	r = event_log_add(agent->events, object, &kept);
	if (r < 0)
		agent_warn(agent, "events",
			   "cannot write %s/events.jsonl (%s), so a restart will lose events",
			   agent->options.state_directory, strerror(-r));
	else
		agent_clear_warning(agent, "events");
	agent->notify->event(agent, kept->uid, kept->line);
	if (event.tell && job)
		group_tell(agent, event.group, "%s", message);
}

void group_tell(struct agent *agent, struct group *group, const char *format, ...)
{
	AUTO_FREE char *notice = format_arguments(format);
	struct step *step = step_of(group);

	if (step && step->connection) {
		agent->notify->notice(step, notice);
	} else if (step) {
		REPLACE_PTR(step->unsent_notice, TAKE_PTR(notice));
	}
}

unsigned user_tell(uid_t uid, const char *text)
{
	AUTO_FREE char *printable = text_printable(text);
	AUTO_FREE char *line = xasprintf("\r\nballast: %s\r\n", printable);

	return host.processes->write_terminals(uid, line);
}

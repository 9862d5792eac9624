// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/jobs/notices.h"

#include <time.h>

#include "agent/core/state_file.h"
#include "agent/jobs/events.h"

#define NOTICES_FILE "notices.json"
#define NOTICES_VERSION 1
#define NOTICES_PER_USER 5 /* the latest */
#define NOTICE_LIFETIME_NS (NS_PER_SEC * 86400 * 30)

struct short_text format_moment(uint64_t real_ns)
{
	time_t seconds = (time_t)(real_ns / NS_PER_SEC);
	struct short_text moment = {};
	struct tm parts = {};

	localtime_r(&seconds, &parts);
	strftime(moment.text, sizeof(moment.text), "%Y-%m-%d %H:%M %Z", &parts);
	return moment;
}

static struct short_text key_of(uid_t uid)
{
	struct short_text key;

	snprintf(key.text, sizeof(key.text), "%u", uid);
	return key;
}

/* Returns whether any of that user's are left. */
static bool drop_stale_of(json_t *kept)
{
	uint64_t oldest_ns = subtract_or_zero(realtime_ns(), NOTICE_LIFETIME_NS);
	json_t *notices = json_object_get(kept, "notices");

	while (json_array_size(notices) &&
	       json_get_u64(json_array_get(notices, 0), "time_ns") < oldest_ns)
		json_array_remove(notices, 0);
	return json_array_size(notices) > 0;
}

static void drop_stale(json_t *users)
{
	const char *uid;
	json_t *kept;
	void *next;

	json_object_foreach_safe(users, next, uid, kept)
	{
		if (!drop_stale_of(kept))
			json_object_del(users, uid);
	}
}

static void save(struct agent *agent)
{
	json_t *users = agent->kept_notices;

	drop_stale(users);
	state_file_write(agent, NOTICES_FILE, NOTICES_VERSION,
			 json_object_size(users) ? json_pack("{s:O}", "users", users) : NULL);
}

void notices_open(struct agent *agent)
{
	AUTO_JSON json_t *stored = state_file_read(agent, NOTICES_FILE, NOTICES_VERSION);
	json_t *users = json_object_get(stored, "users");

	agent->kept_notices = json_is_object(users) ? json_incref(users) : json_object();
	drop_stale(agent->kept_notices);
}

void notices_close(struct agent *agent)
{
	json_decref(TAKE_PTR(agent->kept_notices));
}

static void keep(struct agent *agent, uid_t uid, const char *text)
{
	json_t *kept = json_object_get(agent->kept_notices, key_of(uid).text), *notices, *notice;

	if (!kept) {
		kept = json_pack("{s:[]}", "notices");
		json_object_set_new(agent->kept_notices, key_of(uid).text, kept);
	}
	notices = json_object_get(kept, "notices");
	notice = json_add_object(notices);
	json_put_u64(notice, "time_ns", realtime_ns());
	json_put_text(notice, "text", text);
	if (json_array_size(notices) > NOTICES_PER_USER) {
		json_array_remove(notices, 0);
		json_put_int(kept, "dropped", MIN(json_get_int(kept, "dropped"), INT32_MAX) + 1);
	}
	save(agent);
}

void user_notify(struct agent *agent, uid_t uid, const char *text)
{
	notices_deliver(agent, uid);
	if (user_tell(uid, text) == 0 && agent->kept_notices)
		keep(agent, uid, text);
}

void job_tell_absent_owner(struct agent *agent, struct job *job, const char *text)
{
	const struct step *command = job_main_step(job);

	if (!job->owner_unknown && (!command || step_is_detached(command)))
		user_notify(agent, job->uid, text);
}

void notices_deliver(struct agent *agent, uid_t uid)
{
	json_t *kept = json_object_get(agent->kept_notices, key_of(uid).text), *notice;
	size_t i;

	if (!kept || !drop_stale_of(kept))
		return;
	json_array_foreach(json_object_get(kept, "notices"), i, notice) {
		AUTO_FREE char *text =
			xasprintf("while you had no terminal, at %s: %s",
				  format_moment(json_get_u64(notice, "time_ns")).text,
				  json_get_text(notice, "text") ?: "");

		if (user_tell(uid, text) == 0)
			return;
	}
	if (json_get_int(kept, "dropped") > 0) {
		AUTO_FREE char *text =
			xasprintf("and %" PRId64 " more before those; see ballast events",
				  json_get_int(kept, "dropped"));

		user_tell(uid, text);
	}
	json_object_del(agent->kept_notices, key_of(uid).text);
	save(agent);
}

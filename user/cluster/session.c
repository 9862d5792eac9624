// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/session.h"

#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/log.h"

static int give_up_root(const char *name, struct error *error)
{
	const struct passwd *user;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
		return error_errno(error, -errno, "cannot forgo privileges");
	if (geteuid() != 0)
		return 0;
	user = getpwnam(name);
	if (!user || user->pw_uid == 0)
		return error_set(error, -EINVAL,
				 "[cluster] User=%s is not an unprivileged account; make one with "
				 "useradd --system ballast-cluster",
				 name);
	if (initgroups(name, user->pw_gid) < 0 || setgid(user->pw_gid) < 0 ||
	    setuid(user->pw_uid) < 0)
		return error_errno(error, -errno, "cannot become %s", name);
	return 0;
}

int session_open(struct session *session, const struct arguments *arguments, struct error *error)
{
	const char *path = option_text(arguments, "config");
	const struct cluster_settings *settings;
	struct machine machine;
	int r;

	*session = (struct session){};
	r = machine_read(&machine, error) ?:
		settings_load(path, &machine, &session->all_settings, error);
	if (r < 0)
		return r;
	settings = session->settings = &session->all_settings->cluster;
	session->layout_path = settings->layout ?: session->all_settings->power.layout_path;
	if (!settings->endpoints || !session->layout_path)
		return error_set(
			error, -EINVAL,
			"%s has no %s= under [cluster]; a lone node needs only ballast power cap",
			path ?: DEFAULT_CONFIG_PATH, settings->endpoints ? "Layout" : "Endpoints");
	r = state_open(&session->state, session->layout_path, error) ?:
		give_up_root(settings->user, error);
	if (r == 0)
		r = gateway_open(&session->gateway, settings, realtime_ns() / NS_PER_US, error);
	session->gateway.persistent = true;
	return r;
}

void session_close(struct session *session)
{
	state_close(&session->state);
	gateway_close(&session->gateway);
	settings_free(session->all_settings);
}

int session_refresh(struct session *session, uint64_t ahead_ns, struct error *error)
{
	return state_read(&session->state, &session->gateway, error) ?:
		state_follow_orders(&session->state,
				    session->settings->reservation_lead_ns + ahead_ns, error);
}

void log_trouble(char **last, const char *text)
{
	if (text && !(*last && streq(*last, text)))
		log_warning("%s", text);
	free(*last);
	*last = text ? xstrdup(text) : NULL;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/session.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>
#include <sys/prctl.h>

#include "base/clock.h"
#include "base/log.h"
#include "cluster/permissions.h"

int session_give_up_root(const struct session *session, struct error *error)
{
	const char *name = session->settings->user;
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

/* The host's name, or its first part if that is what the layout has. */
static char *own_name(const struct site *site)
{
	char name[HOST_NAME_MAX + 1] = "";

	gethostname(name, sizeof(name) - 1);
	if (site_find_node(site, name) == NOT_IN_SITE)
		name[strcspn(name, ".")] = '\0';
	return xstrdup(name);
}

int session_load(struct session *session, const char *path, const char *node, struct error *error)
{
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
	r = state_open(&session->state, session->layout_path, error);
	if (r < 0)
		return r;
	session->node = node ? xstrdup(node) : own_name(&session->state.site);
	for (enum cluster_role role = 0; role < ROLE_COUNT; role++)
		session->logins[role] = (struct login){
			.gateway = &session->gateway,
			.user = role_user(settings->name, role, session->node),
			.setting = roles[role].setting,
			.password_file = settings->password_files[role],
		};
	return 0;
}

int session_open_gateway(struct session *session, struct error *error)
{
	int r = gateway_open(&session->gateway, session->settings, realtime_ns() / NS_PER_US,
			     error);
	bool has_password = false;

	session->gateway.persistent = true;
	for (size_t i = 0; i < ROLE_COUNT; i++)
		has_password |= session->logins[i].password != NULL;
	if (r == 0 && has_password && strstr(session->settings->endpoints, "http://"))
		log_warning("passwords go to etcd unencrypted; write https:// in Endpoints");
	return r;
}

/* One ballast.conf may serve machines and accounts that each have only some of its files. */
static int choose_reader(struct session *session, struct error *error)
{
	/* The node's comes last, since only the daemon is told if that is not the host's name. */
	static const enum cluster_role order[] = { ROLE_READER, ROLE_COORDINATOR, ROLE_ADMIN,
						   ROLE_NODE };
	int result = 0;

	session->login = &session->logins[ROLE_READER];
	for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
		struct login *login = &session->logins[order[i]];
		struct error latest;
		int r = login_read_password(login, &latest);

		if (login->password) {
			session->login = login;
			return 0;
		}
		if (r < 0 && (result == 0 || r == -EINVAL))
			result = error_set(error, r, "%s", latest.text);
		if (r == -EINVAL)
			break;
	}
	return result;
}

int session_open(struct session *session, const struct arguments *arguments, enum cluster_role role,
		 struct error *error)
{
	int r = session_load(session, option_text(arguments, "config"), NULL, error);

	if (r < 0)
		return r;
	session->login = &session->logins[role];
	r = role == ROLE_READER ? choose_reader(session, error) :
				  login_read_password(session->login, error);
	if (r < 0)
		return -EINVAL;
	return session_give_up_root(session, error) ?: session_open_gateway(session, error);
}

void session_close(struct session *session)
{
	for (size_t i = 0; i < ROLE_COUNT; i++)
		login_close(&session->logins[i]);
	free(session->node);
	state_close(&session->state);
	gateway_close(&session->gateway);
	settings_free(session->all_settings);
}

int session_refresh(struct session *session, uint64_t ahead_ns, struct error *error)
{
	return state_read(&session->state, session->login, error) ?:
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

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/provision.h"

#include "base/file.h"
#include "base/log.h"
#include "cluster/password.h"

#define USERS_BETWEEN_NOTES 500 /* thousands take minutes */

/* Whether etcd has authentication on. If so, root is logged in. */
static int log_in_as_root(struct login *root, bool *ret_on, struct error *error)
{
	int r = login_read_password(root, error);

	if (r < 0 && r != -ENOENT)
		return -EINVAL;
	/* Nobody has the empty name, so this tries no one's password. */
	r = try_password(root->gateway, root->password ? root->user : "", root->password ?: "",
			 &root->token, error);
	*ret_on = r != -ENOTSUP;
	root->etcd_is_open = !*ret_on;
	if (r == -EKEYREJECTED)
		return error_set(
			error, -EACCES,
			"etcd has authentication on, and %s %s; put the password of etcd's "
			"user " ROOT_USER " there",
			root->password_file, root->password ? "is wrong" : "is missing");
	return *ret_on ? r : 0;
}

/* A user that exists without a file keeps its password: the file may have gone to its node. */
static int gather_passwords(struct account_plan *plan, const char *directory, struct error *error)
{
	struct account *it, *end = plan->accounts + plan->count;
	int r;

	for (it = plan->accounts; it < end; it++) {
		AUTO_FREE char *path = xasprintf("%s/%s", directory, it->file);

		r = password_read(path, &it->password, error);
		if (r < 0 && r != -ENOENT)
			return -EINVAL;
		if (r < 0 && it->exists && streq(it->name, ROOT_USER))
			return error_set(error, -EINVAL,
					 "etcd has a user %s already; put its password in %s",
					 it->name, path);
	}
	r = make_directories(directory, 0700);
	if (r < 0)
		return error_errno(error, r, "cannot make %s", directory);
	for (it = plan->accounts; r == 0 && it < end; it++) {
		AUTO_FREE char *path = xasprintf("%s/%s", directory, it->file);

		if (!it->password && !it->exists)
			r = password_make(path, &it->password, error);
	}
	return r;
}

/* Roles go first: each change costs etcd a pass over all the users that it has by then. */
static int set_accounts(struct login *root, const struct account_plan *plan,
			struct provision_outcome *outcome, struct error *error)
{
	AUTO_FREE bool *changed = xcalloc(plan->count, sizeof(bool));
	int r = 0;

	for (size_t i = 0; r == 0 && i < plan->count; i++)
		if (plan->accounts[i].permissions)
			r = account_set_role(root, &plan->accounts[i], &changed[i], error);
	for (size_t i = 0; r == 0 && i < plan->count; i++) {
		if (i > 0 && i % USERS_BETWEEN_NOTES == 0)
			log_info("%zu of %zu users are done", i, plan->count);
		r = account_set_user(root, &plan->accounts[i], &changed[i], error);
		if (!plan->accounts[i].exists)
			outcome->made++;
		else if (changed[i])
			outcome->changed++;
		else
			outcome->unchanged++;
	}
	if (r < 0)
		error_format(error, "%s; run this again to finish", error->text);
	return r;
}

/* Before these releases, etcd checked no permission inside a nested transaction. */
static void warn_of_old_etcd(struct login *root)
{
	static const long first_sound[] = { [4] = 42, [5] = 28, [6] = 9 };
	AUTO_JSON json_t *answer = NULL;
	const char *version, *rest;
	unsigned long minor;
	char *end;

	login_call(root, "maintenance/status", json_object(), &answer, &(struct error){});
	version = json_get_text(answer, "version") ?: "";
	rest = skip_prefix(version, "3.");
	if (!rest)
		return;
	minor = strtoul(rest, &end, 10);
	if (*end == '.' && minor < ARRAY_SIZE(first_sound) &&
	    strtol(end + 1, NULL, 10) < first_sound[minor])
		log_warning(
			"etcd %.32s lets a hostile user get round its role (CVE-2026-33343), "
			"unless your distribution has mended that; upgrade to 3.%lu.%ld or newer",
			version, minor, first_sound[minor]);
}

int provision(struct gateway *gateway, struct account_plan *plan, const char *directory,
	      bool enable, struct provision_outcome *outcome, struct error *error)
{
	AUTO_FREE char *root_file = xasprintf("%s/" ROOT_FILE, directory);
	AUTO_LOGIN struct login root = { .gateway = gateway,
					 .user = xstrdup(ROOT_USER),
					 .setting = "--apply",
					 .password_file = root_file };
	AUTO_JSON json_t *answer = NULL;
	int r = log_in_as_root(&root, &outcome->authentication, error);

	if (r < 0)
		return r;
	enable &= !outcome->authentication;
	if (enable)
		ARRAY_APPEND(
			plan->accounts, plan->count,
			(struct account){ .name = xstrdup(ROOT_USER), .file = xstrdup(ROOT_FILE) });
	r = accounts_find(&root, plan->accounts, plan->count, error);
	if (r == 0)
		r = gather_passwords(plan, directory, error) ?:
			set_accounts(&root, plan, outcome, error);
	if (r < 0)
		return r;
	warn_of_old_etcd(&root);
	outcome->authentication |= enable;
	return enable ? login_call(&root, "auth/enable", json_object(), &answer, error) : 0;
}

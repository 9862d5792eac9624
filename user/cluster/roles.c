// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* ballast cluster roles: prints etcd's users and roles, or makes them. */

#include "base/text.h"
#include "cluster/permissions.h"
#include "cluster/provision.h"
#include "cluster/session.h"

static void plan_free(struct account_plan *plan)
{
	for (struct account *it = plan->accounts; it < plan->accounts + plan->count; it++) {
		free(it->name);
		free(it->file);
		free(it->password);
		json_decref(it->permissions);
	}
	free(plan->accounts);
}

static void plan_account(struct account_plan *plan, const char *cluster, enum cluster_role role,
			 const char *node)
{
	ARRAY_APPEND(plan->accounts, plan->count,
		     (struct account){
			     .name = role_user(cluster, role, node),
			     .file = node ? xasprintf("node-%s.password", node) :
					    xasprintf("%s.password", roles[role].word),
			     .permissions = role_permissions(cluster, role, node),
		     });
}

/* With a slash, one cluster's keys could lie among another's. etcdctl splits a user at a colon. */
static int check_name(const char *kind, const char *name, struct error *error)
{
	AUTO_FREE char *printable = text_printable(name);

	if (streq(printable, name) && !strpbrk(name, "/:"))
		return 0;
	return error_set(error, -EINVAL,
			 "the %s \"%.64s\" cannot have roles: name it in UTF-8, with no slash, "
			 "colon or control character",
			 kind, name);
}

static int plan_accounts(struct account_plan *plan, const struct session *session,
			 const char *hostlist, struct error *error)
{
	const struct site *site = &session->state.site;
	const char *cluster = session->settings->name;
	size_t count = site->cluster.node_count;
	AUTO_FREE size_t *chosen = NULL;

	if (check_name("cluster", cluster, error) < 0 ||
	    (hostlist && site_select(site, hostlist, &chosen, &count, error) < 0))
		return -EINVAL;
	for (enum cluster_role role = 0; role < ROLE_COUNT; role++)
		if (role != ROLE_NODE)
			plan_account(plan, cluster, role, NULL);
	for (size_t i = 0; i < count; i++) {
		const char *node = site->node_names[chosen ? chosen[i] : i];

		if (check_name("node", node, error) < 0)
			return -EINVAL;
		plan_account(plan, cluster, ROLE_NODE, node);
	}
	return 0;
}

static char *shell_word(const char *text)
{
	char *word;
	size_t size;
	FILE *stream = text_stream(&word, &size);

	fputc('\'', stream);
	for (; *text; text++)
		fprintf(stream, *text == '\'' ? "'\\%c'" : "%c", *text);
	fputc('\'', stream);
	fclose(stream);
	return word;
}

static void print_commands(const struct account *account)
{
	AUTO_FREE char *name = shell_word(account->name), *file = shell_word(account->file);
	const json_t *permission;
	size_t i;

	printf("\netcdctl role add %s\n", name);
	json_array_foreach(account->permissions, i, permission) {
		const char *range_end = json_get_text(permission, "range_end");
		AUTO_FREE char *key = shell_word(json_get_text(permission, "key"));

		printf("etcdctl role grant-permission %s %s %s%s\n", name,
		       json_get_text(permission, "access"), key, range_end ? " --prefix" : "");
	}
	printf("etcdctl user add %s --interactive=false <%s\n", name, file);
	printf("etcdctl user grant-role %s %s\n", name, name);
}

static void print_plan(const struct account_plan *plan, bool as_json)
{
	AUTO_JSON json_t *all = json_array();

	if (!as_json)
		puts("# Each user's password comes from a file that you make first.\n"
		     "# ballast cluster roles --apply DIR does all this, and makes the files.");
	for (const struct account *it = plan->accounts; it < plan->accounts + plan->count; it++) {
		if (as_json)
			json_array_append_new(all,
					      json_pack("{sssssO}", "user", it->name,
							"password_file", it->file, "permissions",
							it->permissions));
		else
			print_commands(it);
	}
	if (as_json)
		print_json(all);
}

static void print_outcome(const struct provision_outcome *outcome, bool as_json)
{
	AUTO_JSON json_t *object = json_object();

	json_put_u64(object, "made", outcome->made);
	json_put_u64(object, "changed", outcome->changed);
	json_put_u64(object, "unchanged", outcome->unchanged);
	json_put_bool(object, "authentication", outcome->authentication);
	if (as_json)
		print_json(object);
	else
		printf("Users: %zu made, %zu changed, %zu unchanged.\nAuthentication is %s.\n",
		       outcome->made, outcome->changed, outcome->unchanged,
		       outcome->authentication ?
			       "on" :
			       "off. Hand out the passwords, then run this again with --enable");
}

static int run_roles(const struct arguments *arguments)
{
	const char *directory = option_text(arguments, "apply");
	bool enable = option_given(arguments, "enable"), as_json = option_given(arguments, "json");
	AUTO_SESSION struct session session = {};
	CLEANUP(plan_free) struct account_plan plan = {};
	struct provision_outcome outcome = {};
	struct error error;
	int r;

	if (directory ? !*directory : enable)
		return usage_error(arguments, "--apply DIR must name the directory of passwords");
	r = session_load(&session, option_text(arguments, "config"), NULL, &error);
	if (r == 0)
		r = plan_accounts(&plan, &session, option_text(arguments, "nodes"), &error);
	if (r == 0 && directory)
		r = session_open_gateway(&session, &error) ?:
			provision(&session.gateway, &plan, directory, enable, &outcome, &error);
	if (r < 0)
		return report_failure(r, &error);
	if (directory)
		print_outcome(&outcome, as_json);
	else
		print_plan(&plan, as_json);
	return EXIT_SUCCESS;
}

const struct command roles_command = {
	.name = "cluster roles",
	.summary = "Print or make the users and roles for etcd's authentication",
	.details =
		"Each node of the layout gets a user that writes only its report. The coordinator writes\n"
		"grants, the administrator sets the budget, and the reader only reads. With no --apply,\n"
		"this prints the commands for etcdctl. With it, etcd is made to match the password files\n"
		"in DIR, and a new user gets a new file. That is safe to repeat. Once authentication is\n"
		"on, it needs the password of etcd's user root in DIR/" ROOT_FILE ".",
	.example = "sudo ballast cluster roles --apply /root/passwords --enable",
	.options = {
		{ "apply", "DIR", "make them, with their passwords in this directory" },
		{ "enable", NULL, "also make root, and switch authentication on for all of etcd" },
		{ "nodes", "H", "only these nodes, as a hostlist (default: the layout's)" },
		OPTION_CONFIG, OPTION_JSON,
	},
	.run = run_roles,
};

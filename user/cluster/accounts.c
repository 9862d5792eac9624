// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/accounts.h"

#include "cluster/base64.h"

static int change(struct login *root, const char *path, json_t *body, bool *changed,
		  struct error *error)
{
	AUTO_JSON json_t *answer = NULL;

	*changed = true;
	return login_call(root, path, body, &answer, error);
}

static bool has_item(const json_t *array, const json_t *wanted)
{
	const json_t *item;
	size_t i;

	json_array_foreach(array, i, item)
		if (json_equal(item, wanted))
			return true;
	return false;
}

int accounts_find(struct login *root, struct account *accounts, size_t count, struct error *error)
{
	AUTO_JSON json_t *answer = NULL, *names = json_object();
	int r = login_call(root, "auth/user/list", json_object(), &answer, error);
	const json_t *name;
	size_t i;

	json_array_foreach(json_object_get(answer, "users"), i, name)
		json_object_set_new(names, json_string_value(name), json_true());
	for (i = 0; i < count; i++)
		accounts[i].exists = json_object_get(names, accounts[i].name) != NULL;
	return r;
}

/* With every field, though etcd's answers leave out those that are empty or READ. */
static json_t *full_permission(const char *type, const char *key, const char *end)
{
	return json_pack("{ssssss}", "permType", type ?: "READ", "key", key ?: "", "range_end",
			 end ?: "");
}

static json_t *wanted_permissions(const struct account *account)
{
	json_t *all = json_array(), *item;
	size_t i;

	json_array_foreach(account->permissions, i, item) {
		AUTO_FREE char *key = base64_encode(json_get_text(item, "key"));
		AUTO_FREE char *end = base64_encode(json_get_text(item, "range_end") ?: "");
		bool writes = streq(json_get_text(item, "access"), "readwrite");

		json_array_append_new(all,
				      full_permission(writes ? "READWRITE" : "READ", key, end));
	}
	return all;
}

static int read_role(struct login *root, const char *name, json_t *permissions, bool *changed,
		     struct error *error)
{
	AUTO_JSON json_t *answer = NULL;
	int r = login_call(root, "auth/role/get", json_pack("{ss}", "role", name), &answer, error);
	const json_t *item;
	size_t i;

	if (r < 0 && strstr(error->text, "role name not found"))
		return change(root, "auth/role/add", json_pack("{ss}", "name", name), changed,
			      error);
	json_array_foreach(json_object_get(answer, "perm"), i, item)
		json_array_append_new(permissions,
				      full_permission(json_get_text(item, "permType"),
						      json_get_text(item, "key"),
						      json_get_text(item, "range_end")));
	return r;
}

int account_set_role(struct login *root, const struct account *account, bool *changed,
		     struct error *error)
{
	AUTO_JSON json_t *wanted = wanted_permissions(account), *held = json_array();
	int r = read_role(root, account->name, held, changed, error);
	json_t *item;
	size_t i;

	json_array_foreach(held, i, item)
		if (r == 0 && !has_item(wanted, item))
			r = change(root, "auth/role/revoke",
				   json_pack("{ssssss}", "role", account->name, "key",
					     json_get_text(item, "key"), "range_end",
					     json_get_text(item, "range_end")),
				   changed, error);
	json_array_foreach(wanted, i, item)
		if (r == 0 && !has_item(held, item))
			r = change(root, "auth/role/grant",
				   json_pack("{sssO}", "name", account->name, "perm", item),
				   changed, error);
	return r;
}

static int set_password(struct login *root, const struct account *account, bool *changed,
			struct error *error)
{
	int r = -ENOTSUP;

	if (account->exists && !account->password)
		return 0;
	if (account->exists)
		r = try_password(root->gateway, account->name, account->password, NULL, error);
	if (r != -EKEYREJECTED && r != -ENOTSUP)
		return r;
	*changed |= !account->exists || r == -EKEYREJECTED;
	return change(root, account->exists ? "auth/user/changepw" : "auth/user/add",
		      json_pack("{ssss}", "name", account->name, "password", account->password),
		      &(bool){ false }, error);
}

int account_set_user(struct login *root, const struct account *account, bool *changed,
		     struct error *error)
{
	AUTO_JSON json_t *answer = NULL, *own = json_string(account->name);
	int r = set_password(root, account, changed, error);
	json_t *role;
	size_t i;

	if (r == 0 && account->exists)
		r = login_call(root, "auth/user/get", json_pack("{sO}", "name", own), &answer,
			       error);
	json_array_foreach(json_object_get(answer, "roles"), i, role)
		if (r == 0 && !json_equal(role, own) && !streq(account->name, ROOT_USER))
			r = change(root, "auth/user/revoke",
				   json_pack("{sOsO}", "name", own, "role", role), changed, error);
	if (r == 0 && !has_item(json_object_get(answer, "roles"), own))
		r = change(root, "auth/user/grant", json_pack("{sOsO}", "user", own, "role", own),
			   changed, error);
	return r;
}

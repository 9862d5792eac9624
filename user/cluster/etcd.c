// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cluster/etcd.h"

#include "base/clock.h"
#include "cluster/base64.h"
#include "cluster/records.h"

#define PAGE_RECORDS 2000
#define RENEWALS_IN_A_LIFE 3

/* The gateway writes 64-bit numbers as text, and leaves out zeros. */
static int64_t get_number(const json_t *object, const char *key)
{
	return strtoll(json_get_text(object, key) ?: "0", NULL, 10);
}

static void put_number(json_t *object, const char *key, int64_t number)
{
	json_object_set_new(object, key, json_sprintf("%" PRId64, number));
}

static void put_key(const struct login *login, json_t *object, const char *field, const char *key)
{
	AUTO_FREE char *whole = xasprintf(KEY_PREFIX "%s", login->gateway->settings->name, key);
	AUTO_FREE char *encoded = base64_encode(whole);

	json_put_text(object, field, encoded);
}

static json_t *request_for(const struct login *login, struct etcd_keys keys)
{
	json_t *request = json_object();

	put_key(login, request, "key", keys.first);
	if (keys.end)
		put_key(login, request, "range_end", keys.end);
	return request;
}

static char *relative_key(const struct login *login, const json_t *pair)
{
	AUTO_FREE char *prefix = xasprintf(KEY_PREFIX, login->gateway->settings->name);
	AUTO_FREE char *whole = base64_decode(json_get_text(pair, "key") ?: "");

	return xstrdup(skip_prefix(whole, prefix) ?: "");
}

static void visit_pair(const struct login *login, const json_t *pair, bool deleted,
		       etcd_visitor *visit, void *context)
{
	AUTO_FREE char *key = relative_key(login, pair);
	AUTO_FREE char *text = base64_decode(json_get_text(pair, "value") ?: "");
	AUTO_JSON json_t *value = deleted ? NULL : json_loads(text, 0, NULL) ?: json_null();

	visit(&(struct etcd_record){ key, value, get_number(pair, "create_revision"),
				     deleted ? 0 : get_number(pair, "mod_revision") },
	      context);
}

int etcd_read(struct login *login, struct etcd_keys keys, etcd_visitor *visit, void *context,
	      int64_t *ret_revision, struct error *error)
{
	AUTO_FREE char *next = xstrdup(keys.first);
	int64_t revision = 0;

	for (bool more = true; more;) {
		json_t *request = request_for(login, (struct etcd_keys){ next, keys.end }), *pair;
		AUTO_JSON json_t *page = NULL;
		AUTO_FREE char *last = NULL;
		size_t i;
		int r;

		put_number(request, "limit", PAGE_RECORDS);
		put_number(request, "revision", revision);
		r = login_call(login, "kv/range", request, &page, error);
		if (r < 0)
			return r;
		revision = revision ?: get_number(json_object_get(page, "header"), "revision");
		json_array_foreach(json_object_get(page, "kvs"), i, pair)
			visit_pair(login, pair, false, visit, context);
		more = i > 0 && json_get_bool(page, "more");
		last = relative_key(login, json_array_get(json_object_get(page, "kvs"), i - 1));
		free(next);
		next = xasprintf("%s\001", last); /* no key of ours holds a NUL */
	}
	*ret_revision = revision;
	return 0;
}

void etcd_watch(struct login *login, struct transfer *watch, struct etcd_keys keys,
		int64_t after_revision)
{
	json_t *request = request_for(login, keys);

	put_number(request, "start_revision", after_revision + 1);
	login_stream(login, watch, "watch", json_pack("{so}", "create_request", request));
}

bool etcd_deliver(struct login *login, struct transfer *watch, etcd_visitor *visit, void *context)
{
	for (;;) {
		AUTO_JSON json_t *message = transfer_take(watch);
		const json_t *result = json_object_get(message, "result"), *event;
		size_t i;

		if (!message)
			return watch->handle != NULL;
		if (!result || json_get_bool(result, "canceled") ||
		    get_number(result, "compact_revision")) {
			gateway_stop(login->gateway, watch);
			return false;
		}
		json_array_foreach(json_object_get(result, "events"), i, event)
			visit_pair(login, json_object_get(event, "kv"),
				   streq(json_get_text(event, "type") ?: "", "DELETE"), visit,
				   context);
	}
}

struct etcd_transaction etcd_begin(struct login *login)
{
	return (struct etcd_transaction){ login, json_array(), json_array() };
}

void etcd_require(struct etcd_transaction *transaction, const char *key, enum etcd_field field,
		  int64_t value)
{
	static const char *const names[][2] = {
		[ETCD_CREATED] = { "CREATE", "create_revision" },
		[ETCD_MODIFIED] = { "MOD", "mod_revision" },
		[ETCD_LEASE] = { "LEASE", "lease" },
	};
	json_t *condition = json_pack("{ssss}", "result", "EQUAL", "target", names[field][0]);

	put_key(transaction->login, condition, "key", key);
	put_number(condition, names[field][1], value);
	json_array_append_new(transaction->conditions, condition);
}

void etcd_put(struct etcd_transaction *transaction, const char *key, json_t *value, int64_t lease)
{
	AUTO_FREE char *text = json_line(value);
	AUTO_FREE char *encoded = base64_encode(text);
	json_t *request = json_pack("{ss}", "value", encoded);

	put_key(transaction->login, request, "key", key);
	put_number(request, "lease", lease);
	json_array_append_new(transaction->operations, json_pack("{so}", "request_put", request));
	json_decref(value);
}

int etcd_commit(struct etcd_transaction *transaction, int64_t *ret_revision, struct error *error)
{
	json_t *request = json_pack("{soso}", "compare", transaction->conditions, "success",
				    transaction->operations);
	AUTO_JSON json_t *answer = NULL;
	int r = login_call(transaction->login, "kv/txn", request, &answer, error);

	if (r < 0)
		return r;
	if (!json_get_bool(answer, "succeeded"))
		return error_set(error, -ESTALE, "another process wrote to etcd first");
	if (ret_revision)
		*ret_revision = get_number(json_object_get(answer, "header"), "revision");
	return 0;
}

int etcd_keep_lease(struct login *login, struct etcd_lease *lease, struct error *error)
{
	const char *path = lease->id ? "lease/keepalive" : "lease/grant";
	AUTO_JSON json_t *answer = NULL;
	uint64_t now_ns = monotonic_ns();
	const json_t *result;
	json_t *request;
	int r;

	if (lease->id && now_ns < lease->renewal_ns)
		return 0;
	request = json_object();
	put_number(request, lease->id ? "ID" : "TTL",
		   lease->id ?: (int64_t)howmany(lease->life_ns, NS_PER_SEC));
	r = login_call(login, path, request, &answer, error);
	if (r < 0)
		return r;
	result = json_object_get(answer, "result") ?: answer;
	lease->id = get_number(result, "TTL") > 0 ? get_number(result, "ID") : 0;
	lease->renewal_ns = now_ns + lease->life_ns / RENEWALS_IN_A_LIFE;
	return lease->id ? 0 : error_set(error, -ESTALE, "the lease in etcd ran out");
}

void etcd_drop_lease(struct login *login, struct etcd_lease *lease)
{
	AUTO_JSON json_t *request = json_object(), *answer = NULL;
	struct error error;

	put_number(request, "ID", lease->id);
	if (lease->id)
		login_call(login, "lease/revoke", json_incref(request), &answer, &error);
	lease->id = 0;
}

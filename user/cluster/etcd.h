/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* etcd's reads, watches, transactions and leases. Keys are relative to the cluster's prefix. */

#include "cluster/login.h"

#define ETCD_OPERATIONS_LIMIT 128 /* in a transaction, by etcd's default */

struct etcd_record {
	const char *key;
	const json_t *value; /* NULL if it was deleted; null if it is not JSON */
	int64_t created, modified; /* revisions */
};

typedef void etcd_visitor(const struct etcd_record *record, void *context);

/* The keys from `first` up to `end`; with no end, that key alone. */
struct etcd_keys {
	const char *first, *end;
};

#define ETCD_LAST_KEY "~"

/* A consistent view, no older than the call. Gives its revision. */
int etcd_read(struct login *login, struct etcd_keys keys, etcd_visitor *visit, void *context,
	      int64_t *ret_revision, struct error *error);

void etcd_watch(struct login *login, struct transfer *watch, struct etcd_keys keys,
		int64_t after_revision);

/* Visits the changes that have arrived, in order. False if the watch is over, or never began. */
bool etcd_deliver(struct login *login, struct transfer *watch, etcd_visitor *visit, void *context);

struct etcd_transaction {
	struct login *login;
	json_t *conditions, *operations;
};

enum etcd_field {
	ETCD_CREATED,
	ETCD_MODIFIED,
	ETCD_LEASE,
};

struct etcd_transaction etcd_begin(struct login *login);

/* Each field of an absent key is 0. */
void etcd_require(struct etcd_transaction *transaction, const char *key, enum etcd_field field,
		  int64_t value);

/* Takes over the value. With a lease of 0 the key stays for good. */
void etcd_put(struct etcd_transaction *transaction, const char *key, json_t *value, int64_t lease);

/* Ends the transaction. -ESTALE if a condition did not hold. */
int etcd_commit(struct etcd_transaction *transaction, int64_t *ret_revision, struct error *error);

struct etcd_lease {
	int64_t id; /* 0: none */
	uint64_t life_ns, renewal_ns;
};

/* Takes a lease, or renews it if that is due. -ESTALE if it has run out, and is now none. */
int etcd_keep_lease(struct login *login, struct etcd_lease *lease, struct error *error);

/* Deletes its keys now, if etcd can be reached. */
void etcd_drop_lease(struct login *login, struct etcd_lease *lease);

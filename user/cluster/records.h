/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the cluster keeps in etcd. See docs/internals/formats.md. */

#include "base/json.h"
#include "policy/cluster/cluster.h"

#define RECORD_VERSION 1

#define KEY_PREFIX "/ballast/%s/" /* with the cluster's name; the keys below follow it */

/* The leader watches from ORDERS_KEY on, so what it writes itself sorts before that. */
#define GRANT_KEYS "grants/"
#define LEADER_KEY "leader"
#define LEDGER_KEY "ledger"
#define ORDERS_KEY "orders"
#define REPORT_KEYS "reports/"

json_t *record_new(void);
bool record_is_known(const json_t *record);

/* A figure in milliwatts, or -1 if it is absent or not from 0 to that many watts. */
int64_t record_get_mw(const json_t *record, const char *key, double limit_watts);

/* Reads a stored report, or the agent's answer to `grant`, which has no serial. */
bool report_parse(const json_t *record, struct node_report *ret);
json_t *report_record(const struct node_report *report);

/* A record that cannot be read gives the entry of a node that never reported. */
struct ledger_entry entry_parse(const json_t *record);
json_t *entry_record(const struct ledger_entry *entry);

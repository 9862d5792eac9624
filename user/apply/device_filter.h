/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The BPF program that decides who may open a GPU, through host.device_filter. */

#include "base/host.h"
#include "gpu_rules.h"

/* The link that keeps it attached. The second is there only while one program replaces another. */
#define DEVICE_FILTER_PIN "/sys/fs/bpf/ballast-gpus"
#define DEVICE_FILTER_NEW_PIN DEVICE_FILTER_PIN "-new"

struct gpu_rule {
	struct gpu_rule_key key;
	uint64_t value;
};

struct gpu_rules {
	struct gpu_rule *list;
	size_t count;
};

struct device_filter;

struct host_device_filter {
	/* Attaches a new program with those rules, and only then detaches the one that was pinned.
	 */
	int (*install)(const struct gpu_rules *rules, size_t capacity, bool is_hybrid,
		       struct device_filter **ret, struct error *error);
	/* It stays in force, if it is still pinned. */
	void (*close)(struct device_filter *filter);
	int (*set)(struct device_filter *filter, const struct gpu_rule *rule);
	int (*remove)(struct device_filter *filter, const struct gpu_rule *rule);
	/* Whether it is attached and pinned, and has just those rules, unless they are NULL. */
	bool (*is_intact)(const struct device_filter *filter, const struct gpu_rules *rules);
	/* Detaches whichever is pinned, before it returns. That none is, is no error. */
	int (*lift)(struct error *error);
};

extern const struct host_device_filter bpf_device_filter;

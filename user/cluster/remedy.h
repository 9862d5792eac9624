/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What to do about a failed call to etcd, judged by its symptoms. */

#include "cluster/gateway.h"

/* The likely cause and its remedy, or NULL. The message is libcurl's, or else etcd's. */
const char *remedy_for(const struct cluster_settings *settings, const char *endpoint,
		       const struct transfer *transfer, const char *message);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the machine is made of, for the node report. `root` is "", or a made-up tree's path. */

#include "base/error.h"
#include "base/json.h"

/* Adds boards, sockets, cores (a socket), threads (a core) and cpus, counting what is online. */
int inventory_add_topology(json_t *report, const char *root, struct error *error);

/* GPUs and other accelerators on the PCI bus: name, vendor, device, address, driver. */
json_t *inventory_resources(const char *root);

/* RDMA ports and physical network devices: name, type, up, rate_gbps. */
json_t *inventory_interconnects(const char *root);

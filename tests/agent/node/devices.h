/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Who may open a device on the made-up node: by the agent's program, or by v1's controller. */

#include "agent/node/node.h"

bool may_open(const struct sim_process *process, uint32_t major, uint32_t minor);

/* How many programs have been attached since the boot, and how many changes made to their rules. */
unsigned device_programs_loaded(void);
unsigned device_rules_written(void);
bool has_device_program(void);

/* As an administrator could with bpftool. */
void detach_device_program(void);
void empty_device_rules(void);

/* The map of the program that is attached has room for no more. */
void fill_device_rules(void);

/* v1: systemd applies each unit's settings again, which lifts the denials that it can. */
void reload_systemd(void);

/* v1: as DevicePolicy=closed does. */
void allow_only_listed_devices(const char *cgroup);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Tells a job's container runtimes to make no cgroups, so that containers stay in the job's. */

#include <stdbool.h>

/* In the run directory. The agent writes it, and Podman reads it from version 4.5 on. */
#define RUNTIME_SETTINGS_FILE "containers.conf"
#define RUNTIME_SETTINGS "[containers]\ncgroups = \"disabled\"\n"

/* Names that file in the environment, or takes an inherited name away. The user's own stays. */
void runtime_settings_export(bool wanted);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Where Slurm is on this machine, and which release it and a plugin are of. */

#include "base/units.h"

#define PLUGIN_NAME "spank_ballast.so"

struct slurm_install {
	char *conf_path; /* NULL: there is no slurm.conf */
	bool conf_is_usual; /* Slurm's commands find it without SLURM_CONF */
	char *slurmd; /* NULL: there is none, as on a login node */
};

/* SLURM_CONF decides, then a slurmd that runs, then that path if it is not NULL. */
void slurm_install_find(const char *configured_conf, struct slurm_install *ret);
void slurm_install_clear(struct slurm_install *install);

/* The first of that name in folders between colons, which may be patterns. The caller frees it. */
char *find_in_folders(const char *folders, const char *name);

bool is_same_file(const char *a, const char *b);

/* The plugin that was installed with this program, or NULL. The caller frees it. */
char *own_plugin_path(void);

/* As in "22.05", which is all that Slurm compares; "" if it cannot be told. */
struct short_text slurmd_release(const char *slurmd);
struct short_text plugin_release(const char *bytes, size_t size);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What doctor's checks of Slurm's side share. */

#include "cli/admin/doctor_checks.h"
#include "cli/admin/slurm_install.h"
#include "config/slurm_conf.h"

struct slurm_setup {
	struct slurm_install install;
	struct slurm_conf conf;
};

void check_slurm_plugin(struct doctor *doctor, const struct slurm_setup *slurm);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The admission rule of policy/power, on live figures and under every budget around the job. */

#include "policy/cluster/cluster.h"
#include "policy/power/admission.h"

struct cluster_admission {
	struct power_admission verdict;
	size_t center; /* the budget that decided it */
};

/*
 * The model has the layout's tables and the job's selection, for the first of the cluster's nodes.
 * The request's cap and reserved watts are not read. Fails as power_admit() does.
 */
int cluster_admit(const struct cluster *cluster, const struct power_model *model,
		  struct power_request request, struct cluster_admission *ret, size_t *ret_node,
		  struct error *error);

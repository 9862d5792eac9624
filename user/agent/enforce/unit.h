/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* The scope or service that systemd delegates to a job. The job's cgroup lies inside it. */

#include "agent/jobs/job.h"
#include "apply/systemd.h"

/* The caller frees it. */
static inline char *unit_cgroup_of(const struct job *job)
{
	return xasprintf("%.*s", (int)(strrchr(job->group.cgroup, '/') - job->group.cgroup),
			 job->group.cgroup);
}

static inline void unit_describe(const struct job *job, struct systemd_request *request)
{
	AUTO_FREE char *cgroup = unit_cgroup_of(job);

	snprintf(request->unit, sizeof(request->unit), "%s", basename(cgroup));
	snprintf(request->cgroup, sizeof(request->cgroup), "%s", cgroup);
	snprintf(request->slice, sizeof(request->slice), "%s", basename(job->parent_cgroup));
	snprintf(request->description, sizeof(request->description), "ballast job %" PRIu64,
		 job->id);
}

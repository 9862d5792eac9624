// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Starts a survey of the processes, and collects the sums of those that have ended. */

#include "base/clock.h"
#include "measure/internal.h"

/* More than any of the map's buckets holds. */
#define BATCH_SUMS 128

static int take_ended(struct loaded_bpf *bpf, struct survey *survey)
{
	struct ended_key keys[BATCH_SUMS];
	struct ended_sum sums[BATCH_SUMS];
	uint32_t cursor;
	int r = 0;

	for (bool started = false; r == 0; started = true) {
		uint32_t count = BATCH_SUMS;

		r = bpf_map_lookup_and_delete_batch(map_fd(bpf, ended_sums),
						    started ? &cursor : NULL, &cursor, keys, sums,
						    &count, NULL);
		for (uint32_t i = 0; (r == 0 || r == -ENOENT) && i < count; i++) {
			struct survey_row row = { .pid = keys[i].pid,
						  .uid = keys[i].uid,
						  .job = sums[i].job,
						  .count = sums[i].count,
						  .cpu_ns = sums[i].cpu_ns,
						  .rss_bytes = sums[i].rss_peak_bytes };

			memcpy(row.comm, keys[i].comm, COMM_SIZE);
			ARRAY_APPEND(survey->ended, survey->ended_count, row);
		}
	}
	return r == -ENOENT ? 0 : r;
}

int probes_survey(struct probes *probes, bool everything, struct survey *ret)
{
	struct loaded_bpf *bpf = probes->bpf;
	int r = bpf_iter_create(bpf_link__fd(bpf->links.survey_processes));

	if (r < 0)
		return r;
	*ret = (struct survey){ .fd = r };
	bpf->bss->surveyed_since_ns = everything ? 0 : bpf->bss->survey_ns;
	bpf->bss->survey_ns = monotonic_ns();
	r = take_ended(bpf, ret);
	ret->partial = __atomic_exchange_n(&bpf->bss->unsummed, 0, __ATOMIC_RELAXED) || r < 0 ||
		probes->node->failed_inserts;
	return 0;
}

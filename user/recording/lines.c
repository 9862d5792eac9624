// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "recording/lines.h"

/* A name may hold any byte, so each goes as a number. */
void ended_line_print(FILE *out, const struct survey_row *row)
{
	uint64_t comm[COMM_SIZE / sizeof(uint64_t)];

	memcpy(comm, row->comm, sizeof(comm));
	fprintf(out, RECORDING_ENDED_LINE "%u %u %u %u %llu %llu %" PRIu64 " %" PRIu64 "\n",
		row->pid, row->uid, row->job, row->count, row->cpu_ns, row->rss_bytes, comm[0],
		comm[1]);
}

struct survey_row ended_line_parse(char *text)
{
	uint64_t comm[COMM_SIZE / sizeof(uint64_t)];
	struct survey_row row = {};

	row.pid = strtoul(text, &text, 10);
	row.uid = strtoul(text, &text, 10);
	row.job = strtoul(text, &text, 10);
	row.count = strtoul(text, &text, 10);
	row.cpu_ns = strtoull(text, &text, 10);
	row.rss_bytes = strtoull(text, &text, 10);
	for (size_t i = 0; i < ARRAY_SIZE(comm); i++)
		comm[i] = strtoull(text, &text, 10);
	memcpy(row.comm, comm, sizeof(comm));
	return row;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/jobs/io_text.h"

#include "command/view.h"

char *job_io_text(const json_t *job)
{
	if (!field_is_set(job, "read_bytes"))
		return xstrdup("not measured");
	return xasprintf("%s read, %s written%s", field_size(job, "read_bytes").text,
			 field_size(job, "written_bytes").text,
			 json_get_bool(job, "io_incomplete") ? " (measured in part)" : "");
}

char *job_waits_text(const json_t *job)
{
	if (!field_is_set(job, "cpu_wait_seconds"))
		return xstrdup("not measured");
	return xasprintf("%s for a CPU, %s for memory, %s for I/O",
			 field_seconds(job, "cpu_wait_seconds").text,
			 field_seconds(job, "memory_wait_seconds").text,
			 field_seconds(job, "io_wait_seconds").text);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Runs the BPF programs that are not hooks. */

#include "measure/internal.h"

int request_run(int program_fd, const __u64 arguments[3])
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = arguments,
		    .ctx_size_in = 3 * sizeof(arguments[0]));
	int r = bpf_prog_test_run_opts(program_fd, &run);

	return r < 0 ? r : (int)run.retval;
}

int run_on_each_cpu(const struct probes *probes, int program_fd)
{
	for (unsigned cpu = 0; cpu < probes->cpu_count; cpu++) {
		LIBBPF_OPTS(bpf_test_run_opts, run, .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = cpu);
		int r = bpf_prog_test_run_opts(program_fd, &run);

		if (r < 0 && r != -ENXIO)
			return r;
	}
	return 0;
}

int regroup_all_tasks(struct probes *probes)
{
	AUTO_CLOSE int fd = bpf_iter_create(bpf_link__fd(probes->bpf->links.regroup_all));
	char nothing;

	if (fd < 0)
		return fd;
	while (read(fd, &nothing, 1) < 0)
		if (errno != EAGAIN && errno != EINTR)
			return -errno;
	return 0;
}

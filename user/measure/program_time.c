// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/program_time.h"

#include <fcntl.h>
#include <malloc.h>

#include "measure/internal.h"

#include "programs.skel.h"

#define SLICES_LIMIT 8192

struct program_time {
	struct programs_bpf *bpf;
};

static void close_counter(struct program_time *counter)
{
	if (counter)
		programs_bpf__destroy(counter->bpf);
	free(counter);
}

static int load(struct program_time *counter, bool is_v1)
{
	int r;

	counter->bpf = programs_bpf__open();
	if (!counter->bpf)
		return -errno;
	counter->bpf->rodata->is_v1 = is_v1;
	/* An LRU map keeps some entries aside for each CPU. */
	bpf_map__set_max_entries(counter->bpf->maps.programs,
				 2 * PROGRAM_FILES_LIMIT + 128 * libbpf_num_possible_cpus());
	bpf_map__set_max_entries(counter->bpf->maps.slices,
				 SLICES_LIMIT + 128 * libbpf_num_possible_cpus());
	r = programs_bpf__load(counter->bpf);
	malloc_trim(0); /* libbpf has read and freed megabytes of the kernel's BTF */
	if (r < 0)
		return r;
	counter->bpf->links.on_runtime = bpf_program__attach(counter->bpf->progs.on_runtime);
	return counter->bpf->links.on_runtime ? 0 : -errno;
}

static int open_counter(bool is_v1, struct program_time **ret, struct error *error)
{
	struct program_time *counter = xcalloc(1, sizeof(*counter));
	int r = load(counter, is_v1);

	if (r < 0) {
		close_counter(counter);
		return error_errno(error, r, "the kernel refused the BPF program");
	}
	*ret = counter;
	return 0;
}

static int choose(struct program_time *counter, const struct path_list *files, struct error *error)
{
	__u64 search = counter->bpf->bss->latest_search + 1;

	for (size_t i = 0; i < files->count; i++) {
		AUTO_CLOSE int fd = open(files->paths[i], O_PATH | O_CLOEXEC);
		const __u64 arguments[3] = { fd, search };
		/* One that has just gone is being upgraded. */
		int r = fd < 0 ?
			0 :
			request_run(bpf_program__fd(counter->bpf->progs.add_program), arguments);

		if (r < 0)
			return error_errno(error, r, "cannot identify %s", files->paths[i]);
	}
	counter->bpf->bss->latest_search = search;
	return 0;
}

static uint64_t read_ns(struct program_time *counter, uint64_t slice)
{
	int map = bpf_map__fd(counter->bpf->maps.slices);
	uint64_t total_ns = 0;

	if (bpf_map_lookup_elem(map, &slice, &total_ns) < 0)
		bpf_map_update_elem(map, &slice, &total_ns, BPF_NOEXIST);
	return total_ns;
}

const struct host_program_time bpf_program_time = {
	.open = open_counter,
	.choose = choose,
	.read_ns = read_ns,
	.close = close_counter,
};

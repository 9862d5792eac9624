// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "measure/loaded.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/util.h"

bool program_is_hook(const struct bpf_program *program)
{
	return program && skip_prefix(bpf_program__name(program), "on_");
}

/* What was left out of the load has no descriptor. Keeps the first error in `r`. */
static int copy_fd(int fd, int *r)
{
	int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (fd >= 0 && copy < 0 && *r == 0)
		*r = -errno;
	return copy;
}

int loaded_bpf_open(const struct ballast_bpf *skeleton, struct loaded_bpf **ret)
{
	struct loaded_bpf *bpf = *ret = xcalloc(1, sizeof(*bpf));
	struct bpf_program *programs[SKELETON_COUNT(progs)];
	struct bpf_map *maps[SKELETON_COUNT(maps)];
	void *bss;
	int r = 0;

	memcpy(maps, &skeleton->maps, sizeof(maps));
	memcpy(programs, &skeleton->progs, sizeof(programs));
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++) {
		bpf->map_fds[i] = copy_fd(bpf_map__fd(maps[i]), &r);
		bpf->map_entries[i] = bpf_map__max_entries(maps[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++) {
		bpf->program_fds[i] = copy_fd(bpf_program__fd(programs[i]), &r);
		bpf->is_hook[i] = program_is_hook(programs[i]);
	}
	if (r < 0)
		return r;
	bss = mmap(NULL, sizeof(*bpf->bss), PROT_READ | PROT_WRITE, MAP_SHARED, map_fd(bpf, bss),
		   0);
	if (bss == MAP_FAILED)
		return -errno;
	bpf->bss = bss;
	return 0;
}

void loaded_bpf_absorb(struct loaded_bpf *bpf, struct ballast_bpf *skeleton)
{
	if (bpf && skeleton) {
		bpf->links = skeleton->links;
		memset(&skeleton->links, 0, sizeof(skeleton->links));
	}
	ballast_bpf__destroy(skeleton);
}

void loaded_bpf_close(struct loaded_bpf *bpf)
{
	struct bpf_link *links[SKELETON_COUNT(links)];

	if (!bpf)
		return;
	memcpy(links, &bpf->links, sizeof(links));
	for (size_t i = 0; i < ARRAY_SIZE(links); i++)
		bpf_link__destroy(links[i]);
	for (size_t i = 0; i < ARRAY_SIZE(bpf->program_fds); i++)
		close_and_reset(&bpf->program_fds[i]);
	for (size_t i = 0; i < ARRAY_SIZE(bpf->map_fds); i++)
		close_and_reset(&bpf->map_fds[i]);
	if (bpf->bss)
		munmap(bpf->bss, sizeof(*bpf->bss));
	free(bpf);
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The pin directory: maps at its top, and the links that keep the programs attached below. */

#include <fcntl.h>
#include <libgen.h>
#include <sys/mount.h>

#include "base/file.h"
#include "base/log.h"
#include "measure/internal.h"

#define NEW_LINK "new"

/* `node` is pinned last, so a directory that has it has them all. */
static const char *const pinned_maps[] = { "cpus",    "tasks", "jobs",	 "cgroups",
					   "leaders", "exits", "events", "node" };

/* The first release has none of these. They can start afresh with no loss to the others. */
static const char *const memory_maps[] = { "job_memory", "tallies",    "huge_mappers", "outside",
					   "loose",	 "cron_users", "cron_services" };

/* Likewise. */
static const char *const io_maps[] = { "job_io",      "task_io",      "file_calls",
				       "file_probes", "held_cgroups", "io_version" };

/* Only maps that are allocated on demand use it, and those were never made without it. */
static const char *const spare_maps[] = { "spare_tasks" };

static int open_pin(const char *directory, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", directory, name);

	return bpf_obj_get(path);
}

int pins_prepare(const char *directory, bool may_mount, struct error *error)
{
	AUTO_FREE char *copy = xstrdup(directory);
	const char *parent = dirname(copy);

	if (is_bpf_file_system(parent))
		return true;
	if (may_mount &&
	    mount("bpf", parent, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=0700") < 0)
		return error_errno(error, -errno, "cannot mount a bpf file system on %s", parent);
	return may_mount;
}

static int read_map_info(int fd, struct bpf_map_info *ret)
{
	__u32 size = sizeof(*ret);

	*ret = (struct bpf_map_info){};
	return bpf_obj_get_info_by_fd(fd, ret, &size);
}

/* Zeros if there is none to read. Of another layout, only the version means anything. */
static struct node_record pinned_node(const char *directory)
{
	AUTO_CLOSE int fd = open_pin(directory, "node");
	AUTO_FREE struct node_record *value = NULL;
	struct bpf_map_info info;
	uint32_t zero = 0;

	if (fd < 0 || read_map_info(fd, &info) < 0 || info.type != BPF_MAP_TYPE_ARRAY)
		return (struct node_record){};
	value = xcalloc(1, info.value_size + sizeof(*value));
	bpf_map_lookup_elem(fd, &zero, value);
	return *value;
}

static bool pinned_map_fits(const struct bpf_map *map, const char *directory)
{
	AUTO_CLOSE int fd = open_pin(directory, bpf_map__name(map));
	struct bpf_map_info info;

	return fd >= 0 && read_map_info(fd, &info) == 0 && info.type == bpf_map__type(map) &&
		info.key_size == bpf_map__key_size(map) &&
		info.value_size == bpf_map__value_size(map);
}

static bool pinned_maps_fit(const struct ballast_bpf *bpf, const char *const *names, size_t count,
			    const char *directory)
{
	for (size_t i = 0; i < count; i++)
		if (!pinned_map_fits(bpf_object__find_map_by_name(bpf->obj, names[i]), directory))
			return false;
	return true;
}

/* Without its links a set of maps has missed events, and holds tasks that are long gone. */
static bool pins_are_whole(const struct ballast_bpf *bpf, const char *directory)
{
	AUTO_CLOSE int link = open_pin(directory, LINKS_DIRECTORY "/on_switch");

	return link >= 0 && pinned_maps_fit(bpf, pinned_maps, ARRAY_SIZE(pinned_maps), directory);
}

/* A map cannot be resized, so other sizes wait for a start at which there is nothing to lose. */
static bool can_resize(const struct ballast_bpf *bpf, const char *directory)
{
	AUTO_CLOSE int tasks = open_pin(directory, "tasks");
	AUTO_CLOSE int jobs = open_pin(directory, "jobs");
	struct bpf_map_info tasks_info, jobs_info;
	struct group_key key;

	return read_map_info(tasks, &tasks_info) == 0 && read_map_info(jobs, &jobs_info) == 0 &&
		(tasks_info.max_entries != bpf_map__max_entries(bpf->maps.tasks) ||
		 tasks_info.map_flags != bpf_map__map_flags(bpf->maps.tasks) ||
		 jobs_info.max_entries != bpf_map__max_entries(bpf->maps.jobs)) &&
		bpf_map_get_next_key(jobs, NULL, &key) == -ENOENT;
}

static int adopt_map(struct bpf_map *map, const char *directory)
{
	AUTO_CLOSE int fd = open_pin(directory, bpf_map__name(map));
	uint32_t wanted = bpf_map__max_entries(map);
	int r = fd < 0 ? fd : bpf_map__reuse_fd(map, fd);

	if (r == 0 && bpf_map__max_entries(map) != wanted)
		log_line(bpf_map__max_entries(map) < wanted ? LOG_WARNING : LOG_INFO,
			 "the pinned map %s keeps its size of %u, not %u, until the agent "
			 "starts with no job running",
			 bpf_map__name(map), bpf_map__max_entries(map), wanted);
	return r;
}

static int adopt_maps(struct ballast_bpf *bpf, const char *const *names, size_t count,
		      const char *directory, struct error *error)
{
	for (size_t i = 0; i < count; i++) {
		int r = adopt_map(bpf_object__find_map_by_name(bpf->obj, names[i]), directory);

		if (r < 0)
			return error_errno(error, r, "cannot adopt %s/%s", directory, names[i]);
	}
	return 0;
}

/* For maps that can start afresh by themselves. */
static int adopt_or_remove(struct ballast_bpf *bpf, const char *const *names, size_t count,
			   bool is_our_version, const char *directory, struct error *error)
{
	if (is_our_version && pinned_maps_fit(bpf, names, count, directory))
		return adopt_maps(bpf, names, count, directory, error);
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", directory, names[i]);

		if (unlink(path) < 0 && errno != ENOENT)
			return error_errno(error, -errno, "cannot remove %s", path);
	}
	return 0;
}

static int adopt_memory_maps(struct ballast_bpf *bpf, uint32_t version, const char *directory,
			     struct error *error)
{
	bpf_map__set_max_entries(bpf->maps.job_memory, bpf_map__max_entries(bpf->maps.jobs));
	size_following_maps(bpf);
	return adopt_or_remove(bpf, memory_maps, ARRAY_SIZE(memory_maps),
			       version == MEMORY_MAPS_VERSION, directory, error);
}

static int adopt_io_maps(struct ballast_bpf *bpf, const char *directory, struct error *error)
{
	AUTO_CLOSE int fd = open_pin(directory, "io_version");
	uint32_t zero = 0, version = 0;

	io_size_group_maps(bpf);
	if (pinned_map_fits(bpf->maps.io_version, directory))
		bpf_map_lookup_elem(fd, &zero, &version);
	return adopt_or_remove(bpf, io_maps, ARRAY_SIZE(io_maps), version == IO_MAPS_VERSION,
			       directory, error);
}

static int adopt_spare_tasks(struct ballast_bpf *bpf, const char *directory, struct error *error)
{
	size_spare_tasks(bpf);
	return adopt_or_remove(bpf, spare_maps, ARRAY_SIZE(spare_maps), true, directory, error);
}

int pins_adopt(struct ballast_bpf *bpf, const char *directory, struct error *error)
{
	struct node_record node = pinned_node(directory);
	uint32_t version = node.layout_version;

	if (version != MAPS_LAYOUT_VERSION || !pins_are_whole(bpf, directory)) {
		if (version == MAPS_LAYOUT_VERSION)
			log_warning("some pins are missing from %s: counting starts afresh",
				    directory);
		else if (version)
			log_warning("the maps in %s have layout %u, not %u: counting starts afresh",
				    directory, version, MAPS_LAYOUT_VERSION);
		return probes_unpin(directory, error);
	}
	if (can_resize(bpf, directory))
		return probes_unpin(directory, error);
	return adopt_maps(bpf, pinned_maps, ARRAY_SIZE(pinned_maps), directory, error) ?:
		adopt_memory_maps(bpf, node.memory_maps_version, directory, error)     ?:
		adopt_spare_tasks(bpf, directory, error)			       ?:
		adopt_io_maps(bpf, directory, error);
}

/* The rename detaches the old program. Until then both run, which counts nothing twice. */
static int replace_link(const struct bpf_link *link, const char *links, const char *name)
{
	AUTO_FREE char *new_path = xasprintf("%s/" NEW_LINK, links);
	AUTO_FREE char *path = xasprintf("%s/%s", links, name);
	int r;

	unlink(new_path);
	r = bpf_obj_pin(bpf_link__fd(link), new_path);
	if (r == 0 && rename(new_path, path) < 0)
		return -errno;
	return r;
}

static bool names_a_hook(const char *name, const void *object)
{
	return program_is_hook(bpf_object__find_program_by_name(object, name));
}

static int pin_links(const struct ballast_bpf *bpf, const char *directory)
{
	AUTO_FREE char *links = xasprintf("%s/" LINKS_DIRECTORY, directory);
	int r = make_directories(links, 0700);

	for (int i = 0; r == 0 && i < bpf->skeleton->prog_cnt; i++) {
		const struct bpf_prog_skeleton *program = &bpf->skeleton->progs[i];

		if (program_is_hook(*program->prog))
			r = replace_link(*program->link, links, program->name);
	}
	return r < 0 ? r : remove_pins(links, names_a_hook, bpf->obj);
}

static int pin_maps(const struct ballast_bpf *bpf, const char *const *names, size_t count,
		    const char *directory)
{
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", directory, names[i]);
		int r = bpf_obj_pin(bpf_object__find_map_fd_by_name(bpf->obj, names[i]), path);

		if (r < 0 && r != -EEXIST) /* that one was adopted */
			return r;
	}
	return 0;
}

int pins_publish(struct ballast_bpf *bpf, const char *directory, struct error *error)
{
	int r = pin_links(bpf, directory)				       ?:
		pin_maps(bpf, memory_maps, ARRAY_SIZE(memory_maps), directory) ?:
		pin_maps(bpf, io_maps, ARRAY_SIZE(io_maps), directory)	       ?:
		pin_maps(bpf, spare_maps, ARRAY_SIZE(spare_maps), directory)   ?:
		pin_maps(bpf, pinned_maps, ARRAY_SIZE(pinned_maps), directory);

	return r < 0 ? error_errno(error, r, "cannot pin the BPF maps in %s", directory) : 0;
}

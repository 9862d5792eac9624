// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The node's files, in memory. The kernel's are attributes of a directory, made when they are read.
 */

#include <ctype.h>
#include <libgen.h>
#include <stdarg.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>

#include "agent/node/errno_name.h"
#include "agent/node/parts.h"

static struct sim_file root = { .name = "", .is_directory = true };
static struct sim_file **all_files;
static size_t file_count;

/* The files that are open for appending, by descriptor. */
static struct sim_file **logs;
static size_t log_count;

/* What a path leads to: a file, an attribute of `directory`, or nothing yet. */
struct place {
	struct sim_file *directory, *file;
	const struct sim_attribute *attribute;
	const char *name;
};

static struct sim_file *child_named(struct sim_file *directory, const char *name, size_t length)
{
	struct sim_file *child = directory->children;

	if (length == 0 || (length == 1 && *name == '.'))
		return directory;
	if (length == 2 && skip_prefix(name, ".."))
		return directory->parent ?: directory;
	while (child && (strncmp(child->name, name, length) != 0 || child->name[length]))
		child = child->next;
	return child;
}

static bool has_attribute(const struct sim_file *directory, const struct sim_attribute *attribute)
{
	return !attribute->needs ||
		!(attribute->needs & ~directory->kind->features(directory->object));
}

static struct place look_up(const char *path)
{
	struct place place = { .directory = &root, .name = path };

	for (const char *slash; (slash = strchr(place.name, '/')); place.name = slash + 1) {
		place.directory = child_named(place.directory, place.name, slash - place.name);
		if (!place.directory || !place.directory->is_directory)
			return (struct place){};
	}
	place.file = *path ? child_named(place.directory, place.name, strlen(place.name)) : NULL;
	if (place.file || !place.directory->kind)
		return place;
	for (const struct sim_attribute *each = place.directory->kind->attributes; each->name;
	     each++)
		if (streq(each->name, place.name) && has_attribute(place.directory, each))
			place.attribute = each;
	return place;
}

struct sim_file *sim_find(const char *path)
{
	return look_up(path).file;
}

char *sim_path(const struct sim_file *file)
{
	AUTO_FREE char *above = file->parent ? sim_path(file->parent) : NULL;

	return above ? xasprintf("%s/%s", above, file->name) : xstrdup("");
}

static void link_file(struct sim_file *file, struct sim_file *directory, const char *name)
{
	struct sim_file **end = &directory->children;

	while (*end)
		end = &(*end)->next;
	*end = file;
	file->next = NULL;
	file->parent = directory;
	file->name = sim_keep(xstrdup(name));
}

static struct sim_file *create(const struct place *place, bool is_directory)
{
	struct sim_file *file = sim_new(struct sim_file);

	all_files = array_grow(all_files, file_count, sizeof(struct sim_file *));
	all_files[file_count++] = file;
	*file = (struct sim_file){ .is_directory = is_directory,
				   .inode = file_count,
				   .filesystem = place->directory->filesystem };
	link_file(file, place->directory, place->name);
	if (is_directory && place->directory->kind && place->directory->kind->made)
		place->directory->kind->made(file);
	sim_notify(place->directory, IN_CREATE | (is_directory ? IN_ISDIR : 0), file->name);
	return file;
}

void sim_unlink(struct sim_file *file)
{
	struct sim_file **link = file ? &file->parent->children : NULL;

	while (link && *link && *link != file)
		link = &(*link)->next;
	if (!link || !*link)
		return;
	*link = file->next;
	sim_notify(file->parent, IN_DELETE | (file->is_directory ? IN_ISDIR : 0), file->name);
}

int sim_remove_directory(struct sim_file *directory)
{
	int r = 0;

	if (directory->kind)
		r = directory->kind->removing ? directory->kind->removing(directory->object) :
						-EPERM;
	else if (directory->children)
		r = -ENOTEMPTY;
	if (r == 0)
		sim_unlink(directory);
	return r;
}

static void make_parents(const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);

	sim_make_directories(dirname(copy));
}

struct sim_file *sim_make_directories(const char *path)
{
	struct place place = look_up(path);

	if (!place.directory) {
		make_parents(path);
		place = look_up(path);
	}
	return place.file ?: create(&place, true);
}

struct sim_file *sim_mount(const char *path, const struct sim_directory_kind *kind, void *object)
{
	struct sim_file *directory = sim_make_directories(path);

	directory->kind = kind;
	directory->object = object;
	return directory;
}

static void write_at(struct sim_file *file, size_t offset, const char *bytes, size_t size)
{
	file->contents = xreallocarray(file->contents, offset + size + 1, 1);
	memcpy(file->contents + offset, bytes, size);
	file->size = offset + size;
	file->contents[file->size] = '\0';
	file->written_ns = sim_clock_ns(CLOCK_REALTIME);
}

void write_bytes(const char *path, const char *bytes, size_t size)
{
	struct place place;

	make_parents(path);
	place = look_up(path);
	write_at(place.file ?: create(&place, false), 0, bytes, size);
}

void sim_put(const char *path, const char *text)
{
	write_bytes(path, text, strlen(text));
}

static int store(const struct place *place, const char *text)
{
	const struct sim_file *directory = place->directory;
	int r = place->attribute->store ? place->attribute->store(directory->object, text) :
					  -EACCES;

	if (r == 0)
		sim_notify(directory, IN_MODIFY, place->attribute->name);
	return r;
}

int sim_store(const char *path, const char *text)
{
	struct place place = look_up(path);

	return place.attribute ? store(&place, text) : -ENOENT;
}

static const char *shortened(const char *path)
{
	return skip_prefix(path, CGROUPS "/")		      ?:
		skip_prefix(path, "/sys/devices/system/cpu/") ?:
		skip_prefix(path, "/sys/class/")	      ?:
								path;
}

void write_file(const char *path, const char *text)
{
	int r = 0;

	if (text)
		sim_trace(">", "someone writes %.80s to %s", text, shortened(path));
	else
		sim_trace(">", "someone removes %s", shortened(path));
	if (look_up(path).attribute)
		r = sim_store(path, text);
	else if (text)
		sim_put(path, text);
	else
		sim_unlink(sim_find(path));
	if (r < 0)
		sim_fail("cannot write %s: %s", path, strerror(-r));
	sim_settle();
}

static int read_whole(const char *path, size_t limit_bytes, char **ret, size_t *ret_size)
{
	struct place place = look_up(path);
	AUTO_FREE char *text = NULL;
	size_t size;

	if (place.attribute) {
		text = place.attribute->show ? place.attribute->show(place.directory->object) :
					       NULL;
		if (!text)
			return -EIO;
		size = strlen(text);
	} else if (place.file && !place.file->is_directory) {
		size = place.file->size;
		text = memcpy(xcalloc(size + 1, 1), place.file->contents, size);
	} else {
		return place.file ? -EISDIR : -ENOENT;
	}
	if (size > limit_bytes)
		return -EFBIG;
	*ret = TAKE_PTR(text);
	if (ret_size)
		*ret_size = size;
	return 0;
}

const char *read_file(const char *format, ...)
{
	AUTO_FREE char *path = NULL;
	va_list arguments;
	char *text = NULL;
	size_t size = 0;

	va_start(arguments, format);
	path = xvasprintf(format, arguments);
	va_end(arguments);
	if (read_whole(path, SIZE_MAX, &text, &size) < 0)
		return "absent";
	while (size > 0 && isspace((unsigned char)text[size - 1]))
		text[--size] = '\0';
	return sim_keep(text);
}

void set_owner(const char *path, uid_t uid)
{
	sim_find(path)->owner = uid;
}

/* The rest is what the agent calls. */

static int read_for_agent(const char *path, size_t limit_bytes, char **ret, size_t *ret_size)
{
	if (strstr(path, "/docker/containers/") || strstr(path, "-containers/") ||
	    skip_prefix(path, "/run/containerd/"))
		sim_may_block("reading a runtime's file");
	return read_whole(path, limit_bytes, ret, ret_size);
}

static int get_status(const char *path, struct stat *ret)
{
	struct place place = look_up(path);
	const struct sim_file *file = place.file;

	*ret = (struct stat){ .st_mode = S_IFREG | 0644, .st_nlink = 1 };
	if (!file)
		return place.attribute ? 0 : -ENOENT;
	ret->st_mode = file->is_directory ? S_IFDIR | 0755 : ret->st_mode;
	ret->st_mode |= skip_prefix(path, "/usr/bin/") ? 0111 : 0;
	ret->st_ino = file->inode;
	ret->st_uid = file->owner;
	ret->st_nlink += file->is_directory;
	for (const struct sim_file *child = file->children; child; child = child->next)
		ret->st_nlink += child->is_directory;
	ret->st_size = (off_t)file->size;
	ret->st_mtim = (struct timespec){ (time_t)(file->written_ns / NS_PER_SEC),
					  (long)(file->written_ns % NS_PER_SEC) };
	return 0;
}

/* Only meters are read this way, and with no size a file is only opened. */
static ssize_t peek(const char *path, struct stat *ret_status, char *buffer, size_t size)
{
	AUTO_FREE char *text = NULL;
	size_t length = 0;
	int r = get_status(path, ret_status) ?: read_whole(path, SIZE_MAX, &text, &length);

	if (size > 0)
		sim_may_block("reading the meter");
	if (r < 0 || size == 0)
		return r;
	memcpy(buffer, text ?: "", MIN(size, length));
	return (ssize_t)MIN(size, length);
}

/* A link is a file that holds its target. Only users' descriptors are read this way. */
static int read_link(const char *path, char *buffer, size_t size)
{
	const struct sim_file *file = sim_find(path);

	sim_may_block("reading a link");
	if (!file || file->is_directory)
		return file ? -EINVAL : -ENOENT;
	snprintf(buffer, size, "%s", file->contents);
	return 0;
}

/* A write that changes nothing is incidental, and is left out of the trace. */
static int write_attribute(const char *path, const char *line)
{
	AUTO_FREE char *text = xasprintf("%.*s", (int)strcspn(line, "\n"), line);
	AUTO_FREE char *before = NULL, *after = NULL;
	struct place place = look_up(path);
	int r;

	if (!place.attribute)
		return place.file ? -EACCES : -ENOENT;
	r = sim_effect(path);
	if (r == EFFECT_IGNORED)
		return 0;
	read_whole(path, SIZE_MAX, &before, NULL);
	r = r ?: store(&place, text);
	read_whole(path, SIZE_MAX, &after, NULL);
	if (r < 0 || !before || !after || !streq(before, after))
		sim_trace("write", "%s %s%s%s", shortened(path), text, r < 0 ? " fails with " : "",
			  r < 0 ? errno_name(-r) : "");
	return r;
}

static int replace(const char *path, const char *text, mode_t mode, enum durability durability)
{
	struct place place = look_up(path);
	int r = !place.directory		       ? -ENOENT :
		place.file && place.file->is_directory ? -EISDIR :
							 sim_effect(path);

	struct sim_file *file;

	if (r != 0)
		return MIN(r, 0);
	file = place.file ?: create(&place, false);
	write_at(file, 0, text, strlen(text));
	file->unsynced = durability != SURVIVES_POWER_LOSS;
	if (!file->unsynced)
		file->synced = sim_text("%s", text);
	return 0;
}

static int sync_file(const char *path)
{
	struct sim_file *file = sim_find(path);
	AUTO_FREE char *text = NULL;
	int r = file ? sim_effect(path) : -ENOENT;

	if (r != 0)
		return MIN(r, 0);
	read_whole(path, SIZE_MAX, &text, NULL);
	file->synced = sim_text("%s", text);
	file->unsynced = false;
	return 0;
}

void sim_lose_unsynced(enum power_cut kind)
{
	for (size_t i = 0; i < file_count; i++) {
		struct sim_file *file = all_files[i];
		const char *left = kind == FILES_EMPTY ? "" : file->synced;

		if (file->unsynced && left)
			write_at(file, 0, left, strlen(left));
		else if (file->unsynced)
			sim_unlink(file);
		file->unsynced = false;
	}
}

static int open_log(const char *path, size_t size_bytes)
{
	struct sim_file *file = sim_find(path);
	int fd;

	if (!file || file->is_directory)
		return -ENOENT;
	if (size_bytes < file->size && sim_sure_effect())
		write_at(file, size_bytes, "", 0);
	fd = eventfd(0, EFD_CLOEXEC);
	if (fd < 0)
		return -errno;
	log_count = MAX(log_count, (size_t)fd + 1);
	logs = xreallocarray(logs, log_count, sizeof(struct sim_file *));
	logs[fd] = file;
	return fd;
}

static int append(int fd, const char *text)
{
	AUTO_FREE char *path = sim_path(logs[fd]);
	int r = sim_effect(path);

	if (r == 0)
		write_at(logs[fd], logs[fd]->size, text, strlen(text));
	return MIN(r, 0);
}

static int rename_file(const char *from, const char *to)
{
	struct place target = look_up(to);
	struct sim_file *file = sim_find(from);
	int r = file && target.directory ? sim_effect(from) : -ENOENT;

	if (r != 0)
		return MIN(r, 0);
	sim_unlink(target.file);
	sim_unlink(file);
	link_file(file, target.directory, target.name);
	return 0;
}

static int unlink_file(const char *path)
{
	struct sim_file *file = sim_find(path);
	int r = !file ? -ENOENT : file->is_directory ? -EISDIR : sim_effect(path);

	if (r == 0)
		sim_unlink(file);
	return MIN(r, 0);
}

static int make_directory(const char *path, mode_t mode)
{
	struct place place = look_up(path);
	int r;

	if (place.file || place.attribute)
		return -EEXIST;
	if (!place.directory)
		return -ENOENT;
	r = place.directory->kind && !place.directory->kind->made ? -EPERM : sim_effect(path);
	if (r == 0 && create(&place, true)->kind)
		sim_trace("mkdir", "%s", shortened(path));
	return MIN(r, 0);
}

static int remove_directory(const char *path)
{
	struct sim_file *directory = sim_find(path);
	int r = !directory ? -ENOENT : !directory->is_directory ? -ENOTDIR : sim_effect(path);

	r = r ?: sim_remove_directory(directory);
	if (r == 0 && directory->kind)
		sim_trace("rmdir", "%s", shortened(path));
	return MIN(r, 0);
}

static int list(const char *path, void (*found)(const char *name, bool is_directory, void *list),
		void *names)
{
	const struct sim_file *directory = sim_find(path);

	if (!directory || !directory->is_directory)
		return directory ? -ENOTDIR : -ENOENT;
	for (const struct sim_file *child = directory->children; child; child = child->next)
		found(child->name, child->is_directory, names);
	if (directory->kind)
		for (const struct sim_attribute *each = directory->kind->attributes; each->name;
		     each++)
			if (has_attribute(directory, each))
				found(each->name, false, names);
	return 0;
}

static long filesystem(const char *path)
{
	const struct sim_file *file = sim_find(path);

	return file ? file->filesystem : -ENOENT;
}

/* There is one agent at a time, so only fail_writes() refuses it. */
static int lock(const char *path)
{
	int r = sim_effect(path);

	return r < 0 ? r : eventfd(0, EFD_CLOEXEC);
}

const struct host_files sim_files = {
	.read = read_for_agent,
	.peek = peek,
	.write = write_attribute,
	.replace = replace,
	.sync = sync_file,
	.open_log = open_log,
	.append = append,
	.rename = rename_file,
	.unlink = unlink_file,
	.mkdir = make_directory,
	.rmdir = remove_directory,
	.stat = get_status,
	.read_link = read_link,
	.list = list,
	.filesystem = filesystem,
	.lock = lock,
};

void sim_files_clear(void)
{
	while (file_count)
		free(all_files[--file_count]->contents);
	free(TAKE_PTR(all_files));
	free(TAKE_PTR(logs));
	log_count = 0;
	root.children = NULL;
}

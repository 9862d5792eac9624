// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdatomic.h>
#include <sys/file.h>
#include <sys/vfs.h>

#include "base/file.h"

#define FIRST_READ_BYTES 4096
#define LOCK_PAUSE_MS 10
#define LOCK_PATIENCE_MS 2000

static int checked(int result)
{
	return result < 0 ? -errno : result;
}

int write_all(int fd, const void *data, size_t size)
{
	const char *next = data;

	while (size > 0) {
		ssize_t n = write(fd, next, size);

		if (n < 0 && errno == EINTR)
			continue;
		if (n < 0)
			return -errno;
		next += n;
		size -= n;
	}
	return 0;
}

static struct kept_file {
	const char *path;
	int fd;
} * kept_files;
static size_t kept_count;

void file_keep_open(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd >= 0)
		ARRAY_APPEND(kept_files, kept_count, (struct kept_file){ path, fd });
}

static int kept_fd(const char *path)
{
	for (size_t i = 0; i < kept_count; i++)
		if (streq(kept_files[i].path, path))
			return kept_files[i].fd;
	return -1;
}

/* So that a file which is far too large is refused without being read up to the limit. */
static bool is_larger(int fd, size_t limit_bytes)
{
	struct stat status;

	return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
		(uint64_t)status.st_size > limit_bytes;
}

static int read_file(const char *path, size_t limit_bytes, char **ret, size_t *ret_size)
{
	int kept = kept_fd(path);
	AUTO_CLOSE int fd = kept < 0 ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : -1;
	size_t size = 0, capacity = FIRST_READ_BYTES;
	AUTO_FREE char *contents = NULL;

	if (fd < 0 && kept < 0)
		return -errno;
	contents = xreallocarray(NULL, capacity + 1, 1);
	for (;;) {
		ssize_t n = kept < 0 ? read(fd, contents + size, capacity - size) :
				       pread(kept, contents + size, capacity - size, (off_t)size);

		if (n < 0 && errno == EINTR)
			continue;
		if (n < 0)
			return -errno;
		if (n == 0)
			break;
		size += n;
		if (size > limit_bytes || (size == FIRST_READ_BYTES && is_larger(fd, limit_bytes)))
			return -EFBIG;
		if (kept >= 0 && size < capacity)
			break;
		if (size == capacity) {
			capacity = MIN(capacity * 2, limit_bytes + 1);
			contents = xreallocarray(contents, capacity + 1, 1);
		}
	}
	contents[size] = '\0';
	*ret = TAKE_PTR(contents);
	if (ret_size)
		*ret_size = size;
	return 0;
}

static ssize_t peek_file(const char *path, struct stat *ret_status, char *buffer, size_t size)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, ret_status) < 0)
		return -errno;
	return S_ISREG(ret_status->st_mode) && size ? checked((int)read(fd, buffer, size)) : 0;
}

static int write_file(const char *path, const char *text)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);

	/* Cgroup v1 refuses a memory limit while any signal is pending, SA_RESTART or not. */
	return fd < 0 || TEMP_FAILURE_RETRY(write(fd, text, strlen(text))) < 0 ? -errno : 0;
}

static int sync_directory_of(const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	AUTO_CLOSE int fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 || fsync(fd) < 0 ? -errno : 0;
}

static int sync_file(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);

	return fd < 0 || fsync(fd) < 0 ? -errno : sync_directory_of(path);
}

static int replace_file(const char *path, const char *contents, mode_t mode,
			enum durability durability)
{
	AUTO_FREE char *draft = xasprintf("%s.new", path);
	AUTO_CLOSE int fd =
		open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, mode);
	int r;

	if (fd < 0)
		return -errno;
	r = write_all(fd, contents, strlen(contents));
	if (r == 0 && durability == SURVIVES_POWER_LOSS && fsync(fd) < 0)
		r = -errno;
	if (r == 0 && rename(draft, path) < 0)
		r = -errno;
	if (r < 0)
		unlink(draft);
	return r == 0 && durability == SURVIVES_POWER_LOSS ? sync_directory_of(path) : r;
}

static int open_log(const char *path, size_t size_bytes)
{
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW);

	return fd < 0 || ftruncate(fd, (off_t)size_bytes) < 0 ? -errno : take_fd(&fd);
}

static int append(int fd, const char *text)
{
	return write_all(fd, text, strlen(text));
}

static int rename_file(const char *from, const char *to)
{
	return checked(rename(from, to));
}

static int unlink_file(const char *path)
{
	return checked(unlink(path));
}

static int make_directory(const char *path, mode_t mode)
{
	return checked(mkdir(path, mode));
}

static int remove_directory(const char *path)
{
	return checked(rmdir(path));
}

static int stat_file(const char *path, struct stat *ret)
{
	return checked(stat(path, ret));
}

static int read_link(const char *path, char *buffer, size_t size)
{
	ssize_t length = readlink(path, buffer, size - 1);

	if (length < 0)
		return -errno;
	buffer[length] = '\0';
	return 0;
}

static int list_directory(const char *path,
			  void (*found)(const char *name, bool is_directory, void *list),
			  void *list)
{
	AUTO_CLOSEDIR DIR *dir = opendir(path);

	if (!dir)
		return -errno;
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
			found(entry->d_name, entry->d_type == DT_DIR, list);
	return 0;
}

static long filesystem_of(const char *path)
{
	/* Asked before each use of a cgroup. Once it is v2, it stays so. */
	static atomic_bool root_is_v2;
	bool is_root = streq(path, "/sys/fs/cgroup");
	struct statfs filesystem;

	if (is_root && root_is_v2)
		return CGROUP2_SUPER_MAGIC;
	if (statfs(path, &filesystem) < 0)
		return -errno;
	if (is_root)
		root_is_v2 = filesystem.f_type == CGROUP2_SUPER_MAGIC;
	return filesystem.f_type;
}

/*
 * A child shares the flock until it has called exec, which may be after its parent was killed. It
 * does not share the record lock, so a flock without one is waited for. The first release takes
 * none.
 */
static int lock_file(const char *path)
{
	/* Unreadable, or any user could take the lock and keep the agent from starting. */
	AUTO_CLOSE int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);

	if (fd < 0 || fcntl(fd, F_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
		return -errno;
	for (int waited_ms = 0; flock(fd, LOCK_EX | LOCK_NB) < 0; waited_ms += LOCK_PAUSE_MS) {
		if (errno != EWOULDBLOCK || waited_ms >= LOCK_PATIENCE_MS)
			return -errno;
		usleep(LOCK_PAUSE_MS * 1000);
	}
	return take_fd(&fd);
}

const struct host_files linux_files = {
	.read = read_file,
	.peek = peek_file,
	.write = write_file,
	.replace = replace_file,
	.sync = sync_file,
	.open_log = open_log,
	.append = append,
	.rename = rename_file,
	.unlink = unlink_file,
	.mkdir = make_directory,
	.rmdir = remove_directory,
	.stat = stat_file,
	.read_link = read_link,
	.list = list_directory,
	.filesystem = filesystem_of,
	.lock = lock_file,
};

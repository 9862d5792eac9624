// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "recording/archive.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"

/* Files go whole, so each has a small part of the limits. */
#define FILES_AT_LEAST 8
#define FILE_LIMIT_BYTES (16 * MIB)
#define FILE_LIMIT_SECONDS (6 * 3600)
#define DISK_BLOCK_BYTES (4 * KIB)

#define RESERVE_SHARE 20
#define RESERVE_LIMIT_BYTES GIB

/* What is younger is never given up for space, since it may show what filled the disk. */
#define PRECIOUS_SECONDS (2 * 86400)

/* How much faster than time itself files may age. */
#define AGEING_LIMIT 8

static time_t now_seconds(void)
{
	return (time_t)(realtime_ns() / NS_PER_SEC);
}

static uint64_t on_disk(uint64_t bytes)
{
	return roundup(bytes, DISK_BLOCK_BYTES);
}

/* A clock that jumps years ahead must not take the whole recording with it. */
static int64_t age_seconds(const struct archive *archive, const struct stat *file)
{
	uint64_t open_seconds = (monotonic_ns() - archive->opened_ns) / NS_PER_SEC;

	return MIN(now_seconds(), archive->last_written + (time_t)(AGEING_LIMIT * open_seconds)) -
		file->st_mtime;
}

struct archive archive_open(const char *directory, uint64_t keep_seconds, uint64_t max_bytes)
{
	struct archive archive = { directory,
				   keep_seconds,
				   max_bytes,
				   .fd = -1,
				   .opened_ns = monotonic_ns(),
				   .last_written = now_seconds() };
	AUTO_PATH_LIST struct path_list files = {};
	struct stat file;

	/* The helper of an agent that was killed may still be writing its last events. */
	mkdir(directory, 0700);
	archive.lock_fd = open(directory, O_DIRECTORY | O_CLOEXEC);
	flock(archive.lock_fd, LOCK_EX);
	list_matching(directory, RECORDING_FILE_PATTERN, &files);
	for (size_t i = 0; i < files.count; i++) {
		if (stat(files.paths[i], &file) < 0)
			continue;
		archive.bytes += on_disk(file.st_size);
		archive.last_written = file.st_mtime;
	}
	return archive;
}

void archive_close(struct archive *archive)
{
	close_and_reset(&archive->fd);
	close_and_reset(&archive->lock_fd);
}

struct space {
	uint64_t free_bytes, reserve_bytes;
};

/* A file system that gives no size has room. */
static struct space space_of(const struct archive *archive)
{
	struct statvfs disk;

	if (statvfs(archive->directory, &disk) < 0 || disk.f_blocks == 0)
		return (struct space){ .free_bytes = NO_VALUE };
	return (struct space){ (uint64_t)disk.f_bavail * disk.f_frsize,
			       MIN((uint64_t)disk.f_blocks * disk.f_frsize / RESERVE_SHARE,
				   RESERVE_LIMIT_BYTES) };
}

static uint64_t lacking_bytes(struct space space, uint64_t wanted_bytes)
{
	return subtract_or_zero(space.reserve_bytes + wanted_bytes, space.free_bytes);
}

/* From the newest back, so that the oldest are what does not fit. Returns the highest number. */
static uint64_t remove_surplus(struct archive *archive, uint64_t wanted_bytes)
{
	AUTO_PATH_LIST struct path_list files = {};
	uint64_t highest = 0;
	bool full = false;

	list_matching(archive->directory, RECORDING_FILE_PATTERN, &files);
	archive->bytes = 0;
	for (size_t i = files.count; i-- > 0;) {
		struct stat file;
		bool expired;

		highest = MAX(highest, strtoull(basename(files.paths[i]), NULL, 10));
		if (stat(files.paths[i], &file) < 0)
			continue;
		expired = archive->keep_seconds &&
			age_seconds(archive, &file) > (int64_t)archive->keep_seconds;
		full |= !expired &&
			archive->bytes + on_disk(file.st_size) + wanted_bytes > archive->max_bytes;
		if (!(expired || full) || unlink(files.paths[i]) < 0)
			archive->bytes += on_disk(file.st_size);
	}
	return highest;
}

/* Only where that is enough: a disk that something else has filled does not cost the past. */
static void trade_oldest_for_space(struct archive *archive, uint64_t bytes)
{
	AUTO_PATH_LIST struct path_list files = {};
	struct stat file;

	list_matching(archive->directory, RECORDING_FILE_PATTERN, &files);
	if (files.count && stat(files.paths[0], &file) == 0 && on_disk(file.st_size) >= bytes &&
	    age_seconds(archive, &file) > PRECIOUS_SECONDS && unlink(files.paths[0]) == 0)
		archive->bytes = subtract_or_zero(archive->bytes, on_disk(file.st_size));
}

static int check_space(struct archive *archive, uint64_t wanted_bytes, struct error *error)
{
	struct space space = space_of(archive);

	if (lacking_bytes(space, wanted_bytes)) {
		trade_oldest_for_space(archive, lacking_bytes(space, wanted_bytes));
		space = space_of(archive);
	}
	if (lacking_bytes(space, wanted_bytes))
		return error_set(
			error, -ENOSPC,
			"paused while the disk under %s is nearly full; it leaves the last "
			"%s to job files and history, and resumes by itself",
			archive->directory, format_size(space.reserve_bytes).text);
	return 0;
}

static int begin_file(struct archive *archive, uint64_t number)
{
	AUTO_CLOSE int directory = open(archive->directory, O_DIRECTORY | O_CLOEXEC);
	AUTO_FREE char *name = NULL;
	time_t now = now_seconds();
	char date[32];

	if (directory < 0)
		return -errno;
	strftime(date, sizeof(date), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){}));
	name = xasprintf("%08" PRIu64 "-%s.rec", number, date);
	archive->fd =
		openat(directory, name, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (archive->fd < 0)
		return -errno;
	archive->file_bytes = 0;
	archive->file_began_ns = monotonic_ns();
	return fsync(directory) < 0 ? -errno : 0;
}

/* An administrator who is short of space may have deleted it. */
static bool file_takes(const struct archive *archive, uint64_t bytes)
{
	uint64_t limit_ns = NS_PER_SEC * FILE_LIMIT_SECONDS;
	struct stat file;

	if (archive->keep_seconds)
		limit_ns = MIN(limit_ns, archive->keep_seconds * NS_PER_SEC / FILES_AT_LEAST);
	if (archive->fd < 0 || fstat(archive->fd, &file) < 0 || file.st_nlink == 0)
		return false;
	return archive->file_bytes == 0 ||
		(monotonic_ns() - archive->file_began_ns < limit_ns &&
		 archive->file_bytes + bytes <=
			 MIN(archive->max_bytes / FILES_AT_LEAST, FILE_LIMIT_BYTES));
}

static int write_blocks(struct archive *archive, const struct bytes *blocks)
{
	int r = write_all(archive->fd, bytes_front(blocks), bytes_size(blocks));

	if (r == 0 && fdatasync(archive->fd) < 0)
		r = -errno;
	if (r < 0) {
		if (ftruncate(archive->fd, (off_t)archive->file_bytes) < 0)
			close_and_reset(&archive->fd);
		return r;
	}
	archive->bytes = subtract_or_zero(archive->bytes, on_disk(archive->file_bytes));
	archive->file_bytes += bytes_size(blocks);
	archive->bytes += on_disk(archive->file_bytes);
	return 0;
}

int archive_append(struct archive *archive, const struct bytes *blocks, struct error *error)
{
	uint64_t wanted_bytes = on_disk(bytes_size(blocks)), highest = 0;
	int r;

	if (wanted_bytes > archive->max_bytes / 2)
		return error_set(error, -E2BIG, "one interval takes %s; raise RecordingMaxSize",
				 format_size(wanted_bytes).text);
	if (!file_takes(archive, bytes_size(blocks))) {
		close_and_reset(&archive->fd);
		if (mkdir(archive->directory, 0700) < 0 && errno != EEXIST)
			return error_errno(error, -errno, "cannot create %s", archive->directory);
	}
	if (archive->fd < 0 || archive->bytes + wanted_bytes > archive->max_bytes)
		highest = remove_surplus(archive, wanted_bytes);
	r = check_space(archive, wanted_bytes, error);
	if (r < 0)
		return r;
	if (archive->fd < 0)
		r = begin_file(archive, highest + 1);
	r = r ?: write_blocks(archive, blocks);
	return r < 0 ? error_errno(error, r, "cannot write in %s", archive->directory) : 0;
}

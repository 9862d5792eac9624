// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/readers.h"

#include <sys/eventfd.h>
#include <sys/stat.h>

#include "base/replies.h"
#include "history/query.h"

struct readers {
	const char *path;
	struct replies *replies;
	int alarm_fd;
	_Atomic ino_t damaged_inode;
};

static ino_t inode_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void answer(json_t *message, int fd, void *owner)
{
	struct readers *readers = owner;
	uint64_t uid = json_get_int(message, "uid");
	ino_t inode = inode_of(readers->path);
	const struct query query = {
		.path = readers->path,
		.request = json_object_get(message, "request"),
		.only_uid = json_get_bool(message, "sees_all") ? NO_VALUE : uid,
		.commands_uid = json_get_bool(message, "hides_commands") ? uid : 0,
		.known = json_object_get(message, "known"),
		.outline = json_object_get(message, "outline"),
		.running = json_object_get(message, "running"),
		.warning = json_get_text(message, "warning"),
		.fd = fd,
	};

	if (query_answer(&query) == -EBADMSG) {
		readers->damaged_inode = inode;
		eventfd_write(readers->alarm_fd, 1);
	}
}

struct readers *readers_new(const char *path)
{
	struct readers *readers = xcalloc(1, sizeof(*readers));

	readers->path = path;
	readers->replies = replies_new("history", answer, readers);
	readers->alarm_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	return readers;
}

void readers_free(struct readers *readers)
{
	replies_free(readers->replies);
	close(readers->alarm_fd);
	free(readers);
}

void readers_serve(struct readers *readers, json_t *message, int fd, const char *warning)
{
	json_put_text(message, "warning", warning);
	replies_start(readers->replies, message, fd);
}

int readers_alarm_fd(const struct readers *readers)
{
	return readers->alarm_fd;
}

bool readers_found_damage(struct readers *readers)
{
	eventfd_t count;
	ino_t inode;

	if (eventfd_read(readers->alarm_fd, &count) < 0)
		return false;
	inode = readers->damaged_inode;
	return inode && inode == inode_of(readers->path);
}

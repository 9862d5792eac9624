// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "history/readers.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/queue.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "history/query.h"

#define READERS_PER_USER 16
#define READERS_LIMIT 512 /* root's aside */

struct reader {
	LIST_ENTRY(reader) link;
	struct readers *readers;
	uint64_t uid;
	json_t *message;
	struct query query;
};

struct readers {
	const char *path;
	int alarm_fd;
	pthread_mutex_t mutex; /* guards what follows */
	LIST_HEAD(, reader) list;
	pthread_cond_t one_left;
	ino_t damaged_inode;
};

struct readers *readers_new(const char *path)
{
	struct readers *readers = xcalloc(1, sizeof(*readers));

	readers->path = path;
	readers->alarm_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pthread_mutex_init(&readers->mutex, NULL);
	pthread_cond_init(&readers->one_left, NULL);
	return readers;
}

void readers_free(struct readers *readers)
{
	struct reader *reader;

	pthread_mutex_lock(&readers->mutex);
	LIST_FOREACH(reader, &readers->list, link)
		shutdown(reader->query.fd, SHUT_RDWR);
	while (!LIST_EMPTY(&readers->list))
		pthread_cond_wait(&readers->one_left, &readers->mutex);
	pthread_mutex_unlock(&readers->mutex);
	close(readers->alarm_fd);
	free(readers);
}

static ino_t inode_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status.st_ino : 0;
}

static void reader_free(struct reader *reader)
{
	pthread_mutex_lock(&reader->readers->mutex);
	LIST_REMOVE(reader, link);
	close(reader->query.fd);
	json_decref(reader->message);
	pthread_cond_signal(&reader->readers->one_left);
	pthread_mutex_unlock(&reader->readers->mutex);
	free(reader);
}

static void *answer(void *argument)
{
	struct reader *reader = argument;
	struct readers *readers = reader->readers;
	ino_t inode = inode_of(readers->path);

	/* On Linux this is the thread's own: a large export gives way to jobs. */
	setpriority(PRIO_PROCESS, 0, 10);
	if (query_answer(&reader->query) == -EBADMSG) {
		pthread_mutex_lock(&readers->mutex);
		readers->damaged_inode = inode;
		pthread_mutex_unlock(&readers->mutex);
		eventfd_write(readers->alarm_fd, 1);
	}
	reader_free(reader);
	return NULL;
}

/* Returns whether it is within the limits. */
static bool enlist(struct readers *readers, struct reader *reader)
{
	size_t all = 0, own = 0;
	struct reader *other;

	pthread_mutex_lock(&readers->mutex);
	LIST_FOREACH(other, &readers->list, link) {
		all++;
		own += other->uid == reader->uid;
	}
	LIST_INSERT_HEAD(&readers->list, reader, link);
	pthread_mutex_unlock(&readers->mutex);
	return reader->uid == 0 || (own < READERS_PER_USER && all < READERS_LIMIT);
}

void readers_serve(struct readers *readers, json_t *message, int fd, const char *warning)
{
	struct reader *reader = xcalloc(1, sizeof(*reader));
	uint64_t uid = json_get_int(message, "uid");
	pthread_t thread;

	json_put_text(message, "warning", warning);
	*reader = (struct reader){
		.readers = readers,
		.uid = uid,
		.message = message,
		.query = { .path = readers->path,
			   .request = json_object_get(message, "request"),
			   .only_uid = json_get_bool(message, "sees_all") ? NO_VALUE : uid,
			   .commands_uid = json_get_bool(message, "hides_commands") ? uid : 0,
			   .known = json_object_get(message, "known"),
			   .outline = json_object_get(message, "outline"),
			   .warning = json_get_text(message, "warning"),
			   .fd = fd },
	};
	if (enlist(readers, reader) && fcntl(fd, F_SETFL, 0) == 0 &&
	    pthread_create(&thread, NULL, answer, reader) == 0) {
		pthread_detach(thread);
		return;
	}
	fcntl(fd, F_SETFL, O_NONBLOCK);
	query_refuse(fd, -EBUSY,
		     "too many requests for history are under way (the limit is 16 for each user); "
		     "let some finish");
	reader_free(reader);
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
	pthread_mutex_lock(&readers->mutex);
	inode = readers->damaged_inode;
	pthread_mutex_unlock(&readers->mutex);
	return inode && inode == inode_of(readers->path);
}

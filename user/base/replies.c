// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/replies.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/queue.h>

#include "base/client.h"
#include "base/file.h"

#define REPLIES_PER_USER 16
#define REPLIES_LIMIT 512 /* root's aside */

struct reply {
	LIST_ENTRY(reply) link;
	struct replies *replies;
	uint64_t person;
	bool is_only; /* of that person's, when it came */
	json_t *message;
	int fd;
};

struct replies {
	const char *topic;
	void (*answer)(json_t *message, int fd, void *owner);
	void *owner;
	pthread_mutex_t mutex; /* guards what follows */
	LIST_HEAD(, reply) list;
	pthread_cond_t one_left;
};

struct replies *replies_new(const char *topic, void (*answer)(json_t *message, int fd, void *owner),
			    void *owner)
{
	struct replies *replies = xcalloc(1, sizeof(*replies));

	*replies = (struct replies){ .topic = topic, .answer = answer, .owner = owner };
	pthread_mutex_init(&replies->mutex, NULL);
	pthread_cond_init(&replies->one_left, NULL);
	return replies;
}

void replies_free(struct replies *replies)
{
	struct reply *reply;

	pthread_mutex_lock(&replies->mutex);
	LIST_FOREACH(reply, &replies->list, link)
		shutdown(reply->fd, SHUT_RDWR);
	while (!LIST_EMPTY(&replies->list))
		pthread_cond_wait(&replies->one_left, &replies->mutex);
	pthread_mutex_unlock(&replies->mutex);
	free(replies);
}

static void reply_free(struct reply *reply)
{
	pthread_mutex_lock(&reply->replies->mutex);
	LIST_REMOVE(reply, link);
	close(reply->fd);
	json_decref(reply->message);
	pthread_cond_signal(&reply->replies->one_left);
	pthread_mutex_unlock(&reply->replies->mutex);
	free(reply);
}

static void *run_thread(void *argument)
{
	struct reply *reply = argument;

	/* On Linux this is the thread's own: a large export gives way to jobs, and all of one
	 * person's further requests to anyone else's first. */
	setpriority(PRIO_PROCESS, 0, reply->is_only ? 10 : 19);
	reply->replies->answer(reply->message, reply->fd, reply->replies->owner);
	reply_free(reply);
	return NULL;
}

/* Returns whether it is within the limits. */
static bool enlist(struct replies *replies, struct reply *reply)
{
	size_t all = 0, own = 0;
	struct reply *other;

	pthread_mutex_lock(&replies->mutex);
	LIST_FOREACH(other, &replies->list, link) {
		all++;
		own += other->person == reply->person;
	}
	LIST_INSERT_HEAD(&replies->list, reply, link);
	pthread_mutex_unlock(&replies->mutex);
	reply->is_only = own == 0;
	return reply->person == 0 || (own < REPLIES_PER_USER && all < REPLIES_LIMIT);
}

void replies_start(struct replies *replies, json_t *message, int fd)
{
	struct reply *reply = xcalloc(1, sizeof(*reply));
	struct error error;
	pthread_t thread;

	*reply = (struct reply){
		.replies = replies, .person = message_person(message), .message = message, .fd = fd
	};
	if (enlist(replies, reply) && fcntl(fd, F_SETFL, 0) == 0 &&
	    pthread_create(&thread, NULL, run_thread, reply) == 0) {
		pthread_detach(thread);
		return;
	}
	fcntl(fd, F_SETFL, O_NONBLOCK);
	error_format(&error,
		     "too many requests for %s are under way (the limit is %d for each user); let "
		     "some finish",
		     replies->topic, REPLIES_PER_USER);
	reply_refuse(fd, -EBUSY, error.text);
	reply_free(reply);
}

int reply_send(int fd, json_t *message)
{
	AUTO_FREE char *line = json_line(message);

	json_decref(message);
	return write_all(fd, line, strlen(line));
}

void reply_refuse(int fd, int r, const char *text)
{
	reply_send(fd, json_pack("{s:o, s:s}", "error", json_text(text), "code", refusal_code(r)));
}

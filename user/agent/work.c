// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/work.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "agent/agent.h"

struct work {
	struct workers *workers;
	struct work *next_finished;
	struct work **slot; /* NULL once abandoned */
	const struct work_steps *steps;
	void *owner, *data;
	int r;
	struct error error;
};

struct workers {
	pthread_mutex_t mutex; /* guards `finished` */
	struct work *finished;
	size_t unreported;
	int wake_fd;
	sd_event_source *source;
};

static void *perform(void *argument)
{
	struct work *work = argument;
	struct workers *workers = work->workers;

	work->r = work->steps->run(work->data, &work->error);
	pthread_mutex_lock(&workers->mutex);
	work->next_finished = workers->finished;
	workers->finished = work;
	eventfd_write(workers->wake_fd, 1);
	pthread_mutex_unlock(&workers->mutex);
	return NULL;
}

static void report_finished(struct workers *workers)
{
	struct work *list;
	eventfd_t count;

	pthread_mutex_lock(&workers->mutex);
	eventfd_read(workers->wake_fd, &count);
	list = TAKE_PTR(workers->finished);
	pthread_mutex_unlock(&workers->mutex);

	while (list) {
		AUTO_FREE struct work *work = list;

		list = work->next_finished;
		if (work->slot) {
			*work->slot = NULL;
			work->steps->done(work->owner, work->data, work->r, &work->error);
		}
		work->steps->free(work->data);
		workers->unreported--;
	}
}

static int on_wake(sd_event_source *source, int fd, uint32_t events, void *workers)
{
	report_finished(workers);
	return 0;
}

int workers_open(struct agent *agent, struct workers **ret)
{
	struct workers *workers = *ret = xcalloc(1, sizeof(*workers));

	pthread_mutex_init(&workers->mutex, NULL);
	workers->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (workers->wake_fd < 0)
		return -errno;
	return sd_event_add_io(agent->loop, &workers->source, workers->wake_fd, EPOLLIN, on_wake,
			       workers);
}

void workers_close(struct workers *workers)
{
	if (!workers)
		return;
	report_finished(workers);
	workers->source = sd_event_source_disable_unref(workers->source);
	/* A thread that is stuck in the kernel must not hold up the exit, and still needs these. */
	if (workers->unreported)
		return;
	close_and_reset(&workers->wake_fd);
	free(workers);
}

void work_start(struct agent *agent, struct work **slot, const struct work_steps *steps,
		void *owner, void *data)
{
	struct work *work = *slot = xcalloc(1, sizeof(*work));

	*work = (struct work){ .workers = agent->workers,
			       .slot = slot,
			       .steps = steps,
			       .owner = owner,
			       .data = data };
	agent->workers->unreported++;
	/* When a fork bomb has taken every pid, late is better than never. */
	if (host.loop->start_thread(perform, work) < 0)
		perform(work);
}

void work_abandon(struct work **slot)
{
	if (*slot)
		(*slot)->slot = NULL;
	*slot = NULL;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/core/work.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/host_loop.h"

static const unsigned thread_limits[LANE_COUNT] = {
	[LANE_LAUNCH] = 8,
	[LANE_MEMORY] = 16,
	[LANE_NAMES] = 4,
	[LANE_SETTINGS] = 4,
	[LANE_SPOOL] = 4,
	[LANE_CONTAINERS] = 2,
	[LANE_OTHER] = 8,
	[LANE_GUARD] = 4,
	[LANE_CLOSE] = CLOSING_THREADS,
	[LANE_FREQUENCY] = FREQUENCY_THREADS,
};

struct work {
	STAILQ_ENTRY(work) link;
	struct work **slot;
	atomic_bool abandoned;
	const struct work_steps *steps;
	void *owner, *data;
	int r;
	struct error error;
};

STAILQ_HEAD(work_list, work);

/* A thread lasts for as long as its lane has work, so an idle agent has none. */
struct work_lane {
	struct workers *workers;
	struct work_list queued;
	unsigned threads;
	size_t unreported; /* the loop's own count */
};

struct workers {
	pthread_mutex_t mutex; /* guards the lists and the counts of threads */
	struct work_lane lanes[LANE_COUNT];
	struct work_list finished;
	int wake_fd;
	sd_event_source *source;
};

static void *serve_lane(void *argument)
{
	struct work_lane *lane = argument;
	struct workers *workers = lane->workers;

	pthread_mutex_lock(&workers->mutex);
	for (struct work *work; (work = STAILQ_FIRST(&lane->queued));) {
		STAILQ_REMOVE_HEAD(&lane->queued, link);
		pthread_mutex_unlock(&workers->mutex);
		if (!work->abandoned)
			work->r = work->steps->run(work->data, &work->error);
		pthread_mutex_lock(&workers->mutex);
		STAILQ_INSERT_TAIL(&workers->finished, work, link);
		eventfd_write(workers->wake_fd, 1);
	}
	lane->threads--;
	pthread_mutex_unlock(&workers->mutex);
	return NULL;
}

static void report_finished(struct agent *agent)
{
	struct workers *workers = agent->workers;
	struct work *next;
	eventfd_t count;

	pthread_mutex_lock(&workers->mutex);
	eventfd_read(workers->wake_fd, &count);
	next = STAILQ_FIRST(&workers->finished);
	STAILQ_INIT(&workers->finished);
	pthread_mutex_unlock(&workers->mutex);

	while (next) {
		AUTO_FREE struct work *work = next;

		next = STAILQ_NEXT(work, link);
		workers->lanes[work->steps->lane].unreported--;
		if (!work->abandoned)
			*work->slot = NULL;
		if (!work->abandoned && work->steps->done)
			work->steps->done(agent, work->owner, work->data, work->r, &work->error);
		work->steps->free(work->data);
	}
}

static int on_wake(sd_event_source *source, int fd, uint32_t events, void *agent)
{
	report_finished(agent);
	return 0;
}

int workers_open(struct agent *agent)
{
	struct workers *workers = agent->workers = xcalloc(1, sizeof(*workers));

	pthread_mutex_init(&workers->mutex, NULL);
	STAILQ_INIT(&workers->finished);
	for (enum lane lane = 0; lane < LANE_COUNT; lane++) {
		workers->lanes[lane].workers = workers;
		STAILQ_INIT(&workers->lanes[lane].queued);
	}
	workers->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (workers->wake_fd < 0)
		return -errno;
	return sd_event_add_io(agent->loop, &workers->source, workers->wake_fd, EPOLLIN, on_wake,
			       agent);
}

static bool is_busy(const struct workers *workers, unsigned lanes)
{
	for (enum lane lane = 0; lane < LANE_COUNT; lane++)
		if (lanes & 1U << lane && workers->lanes[lane].unreported)
			return true;
	return false;
}

void workers_wait(struct agent *agent, unsigned lanes, uint64_t timeout_ns)
{
	uint64_t deadline_ns = monotonic_ns() + timeout_ns;

	while (is_busy(agent->workers, lanes) &&
	       host.wait(agent->workers->wake_fd, subtract_or_zero(deadline_ns, monotonic_ns())))
		report_finished(agent);
}

void workers_close(struct agent *agent)
{
	struct workers *workers = agent->workers;

	if (!workers)
		return;
	workers_wait(agent, ~0U, 0);
	workers->source = sd_event_source_disable_unref(workers->source);
	/* A thread that is stuck in the kernel must not hold up the exit, and still needs these. */
	if (is_busy(workers, ~0U))
		return;
	close_and_reset(&workers->wake_fd);
	free(workers);
}

static void add_thread(struct work_lane *lane)
{
	struct workers *workers = lane->workers;
	bool needs_thread;

	pthread_mutex_lock(&workers->mutex);
	needs_thread = !STAILQ_EMPTY(&lane->queued) &&
		lane->threads < thread_limits[lane - workers->lanes];
	lane->threads += needs_thread;
	pthread_mutex_unlock(&workers->mutex);
	if (!needs_thread || host.loop->start_thread(serve_lane, lane) == 0)
		return;
	/* When a fork bomb has taken every pid, late is better than never, unless a user says how
	 * late. */
	if (lane != &workers->lanes[LANE_CLOSE]) {
		serve_lane(lane);
		return;
	}
	pthread_mutex_lock(&workers->mutex);
	lane->threads--;
	pthread_mutex_unlock(&workers->mutex);
}

void workers_tick(struct agent *agent)
{
	if (agent->workers->lanes[LANE_CLOSE].unreported)
		add_thread(&agent->workers->lanes[LANE_CLOSE]);
}

void work_start(struct agent *agent, struct work **slot, const struct work_steps *steps,
		void *owner, void *data)
{
	struct work_lane *lane = &agent->workers->lanes[steps->lane];
	struct work *work = *slot = xcalloc(1, sizeof(*work));

	*work = (struct work){ .slot = slot, .steps = steps, .owner = owner, .data = data };
	lane->unreported++;
	pthread_mutex_lock(&agent->workers->mutex);
	STAILQ_INSERT_TAIL(&lane->queued, work, link);
	pthread_mutex_unlock(&agent->workers->mutex);
	add_thread(lane);
}

void work_abandon(struct work **slot)
{
	if (*slot)
		(*slot)->abandoned = true;
	*slot = NULL;
}

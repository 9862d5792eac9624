// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/power/stimulus.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <time.h>

#define STACK_BYTES (256 * KIB)
#define CACHE_LINE_MOST_BYTES 256

struct burner {
	pthread_t thread;
	atomic_bool stop;
	atomic_uint_fast64_t rounds;
	char apart[CACHE_LINE_MOST_BYTES]; /* from the next one, or the counts would slow the work
					    */
};

int hold_frequency(struct client *client, uint64_t khz, enum metering metering, json_t **ret,
		   struct error *error)
{
	AUTO_JSON json_t *request = request_new("power_calibrate");

	json_put_u64(request, "khz", khz);
	if (metering == OWN_METERS)
		json_put_bool(request, "unmetered", true);
	return client_call(client, request, ret, error);
}

/* Independent multiply-adds keep a core's units about as busy as compiled code does. */
static void *burn(void *context)
{
	struct burner *burner = context;
	volatile double sink;
	double values[8] = { 1, 2, 3, 4, 5, 6, 7, 8 };

	while (!atomic_load_explicit(&burner->stop, memory_order_relaxed)) {
		for (size_t i = 0; i < 1000 * ARRAY_SIZE(values); i++)
			values[i % ARRAY_SIZE(values)] =
				values[i % ARRAY_SIZE(values)] * 0.999 + 1.7;
		sink = values[0] + values[7];
		atomic_fetch_add_explicit(&burner->rounds, 1, memory_order_relaxed);
	}
	(void)sink;
	return NULL;
}

/* Placed before it runs, so that hundreds do not queue on this CPU. Returns a positive errno. */
static int start_on(unsigned cpu, struct burner *burner)
{
	struct cpumask only = {};
	pthread_attr_t attributes;
	int r;

	cpumask_set(&only, cpu);
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_BYTES);
	r = pthread_attr_setaffinity_np(&attributes, sizeof(only), (cpu_set_t *)&only) ?:
		pthread_create(&burner->thread, &attributes, burn, burner);
	pthread_attr_destroy(&attributes);
	return r;
}

int load_start(struct load *load, const struct cpumask *cpus, struct error *error)
{
	for_each_cpu(cpu, cpus) {
		AUTO_FREE struct burner *burner = xcalloc(1, sizeof(*burner));
		int r = start_on(cpu, burner);

		if (r != 0)
			return error_set(
				error, -EIO,
				"cannot load CPU %u: %s; run this outside any cpuset or task limit",
				cpu, strerror(r));
		ARRAY_APPEND(load->burners, load->count, TAKE_PTR(burner));
	}
	return 0;
}

void load_stop(struct load *load)
{
	for (size_t i = 0; i < load->count; i++)
		load->burners[i]->stop = true;
	for (size_t i = 0; i < load->count; i++) {
		pthread_join(load->burners[i]->thread, NULL);
		free(load->burners[i]);
	}
	free(load->burners);
	*load = (struct load){};
}

struct load_progress load_progress(const struct load *load)
{
	struct load_progress sum = {};

	for (size_t i = 0; i < load->count; i++) {
		struct timespec used = {};
		clockid_t clock;

		if (pthread_getcpuclockid(load->burners[i]->thread, &clock) == 0)
			clock_gettime(clock, &used);
		sum.cpu_seconds += (double)used.tv_sec + (double)used.tv_nsec / NS_PER_SEC;
		sum.rounds += (double)load->burners[i]->rounds;
	}
	return sum;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/process.h"
#include "cli/probe/parts.h"
#include "command/view.h"

#define LEAST_ANSWER_NS (1500 * NS_PER_MS)
#define READ_EVERY_US 100000
#define LEAST_WINDOW_SECONDS 0.5

struct probed_meter {
	struct meter *meter; /* its thread's, but for the name and the source */
	uint64_t max_age_ns;
	double interval_seconds, step_seconds;

	pthread_mutex_t lock; /* of the rest */
	struct readings readings;
	double asked_seconds; /* when the reading that is under way began; 0: none is */
	double answer_seconds;
	size_t failures;
	struct error trouble;
};

double monotonic_seconds(void)
{
	return (double)monotonic_ns() / NS_PER_SEC;
}

static void add_meters(struct meter_list *list, const char *choice)
{
	struct error error;
	struct meter_list found =
		meter_list(&(struct meter_options){ SYSFS_ROOT, choice, false }, &error);

	for (size_t i = 0; i < found.count; i++)
		ARRAY_APPEND(list->meters, list->count, found.meters[i]);
	free(found.meters);
}

/* All that the node has, whichever the settings choose. */
static struct meter_list list_all(const struct settings *settings)
{
	struct meter_list list = {};

	if (settings && *settings->power.meter == '/')
		add_meters(&list, settings->power.meter);
	add_meters(&list, "auto");
	return list;
}

/* Listing reads each, and a read from a BMC cannot be interrupted. So a child tries first. */
static bool meters_answer(const struct settings *settings, uint64_t patience_ns)
{
	struct pollfd ended = { .events = POLLIN };
	pid_t pid = fork_tied(SIGKILL);
	bool in_time;

	if (pid == 0) {
		close(STDOUT_FILENO);
		close(STDERR_FILENO);
		list_all(settings);
		_exit(EXIT_SUCCESS);
	}
	ended.fd = pid < 0 ? -1 : process_open(pid);
	in_time = ended.fd < 0 || poll(&ended, 1, (int)(patience_ns / NS_PER_MS)) != 0;
	close_and_reset(&ended.fd);
	if (in_time && pid > 0)
		waitpid(pid, NULL, 0);
	return in_time;
}

static double claimed_interval(const struct probe *probe, const struct meter *meter)
{
	const struct settings *settings = probe->doctor->settings;
	bool is_chosen_file = settings && meter->source == METER_FILE;

	return (double)MAX(meter->interval_ns, is_chosen_file ? settings->power.interval_ns : 0) /
		NS_PER_SEC;
}

json_t *meters_find(struct probe *probe)
{
	uint64_t patience_ns = MAX(probe->step_ns / 4, LEAST_ANSWER_NS);
	json_t *described = json_array();

	if (meters_answer(probe->doctor->settings, patience_ns)) {
		probe->meters = list_all(probe->doctor->settings);
	} else {
		probe->meter_unanswered_ns = patience_ns;
		add_meters(&probe->meters, "rapl");
	}
	for (size_t i = 0; i < probe->meters.count; i++) {
		const struct meter *meter = &probe->meters.meters[i];
		json_t *entry = json_add_object(described);

		json_put_text(entry, "name", meter->name);
		json_put_text(entry, "source", meter_source_name(meter->source));
		json_put_text(entry, "scope", meter_scope(meter));
		json_put_real(entry, "interval_seconds", claimed_interval(probe, meter) ?: NAN);
	}
	return described;
}

static void *keep_reading(void *context)
{
	struct probed_meter *probed = context;
	struct error error;
	double watts;

	/* RAPL's first mean is of the time since it was listed. */
	if (probed->meter->source == METER_RAPL)
		meter_read(probed->meter, probed->max_age_ns, &watts, &error);
	for (;;) {
		double now;
		int r;

		usleep(READ_EVERY_US);
		pthread_mutex_lock(&probed->lock);
		probed->asked_seconds = monotonic_seconds();
		pthread_mutex_unlock(&probed->lock);
		r = meter_read(probed->meter, probed->max_age_ns, &watts, &error);

		pthread_mutex_lock(&probed->lock);
		now = monotonic_seconds();
		probed->answer_seconds = fmax(probed->answer_seconds, now - probed->asked_seconds);
		probed->asked_seconds = 0;
		if (r == 0) {
			ARRAY_APPEND(probed->readings.list, probed->readings.count,
				     (struct reading){ now, watts });
		} else {
			probed->failures++;
			probed->trouble = error;
		}
		pthread_mutex_unlock(&probed->lock);
	}
	return NULL;
}

struct probed_meters meters_start(const struct probe *probe)
{
	struct probed_meters meters = { xcalloc(probe->meters.count + 1, sizeof(*meters.list)),
					probe->meters.count };
	const struct settings *settings = probe->doctor->settings;

	for (size_t i = 0; i < meters.count; i++) {
		struct probed_meter *probed = &meters.list[i];
		pthread_t thread;
		int r;

		probed->meter = &probe->meters.meters[i];
		probed->max_age_ns = settings ? settings->power.meter_timeout_ns : NO_VALUE;
		probed->interval_seconds = claimed_interval(probe, probed->meter);
		probed->step_seconds = (double)probe->step_ns / NS_PER_SEC;
		pthread_mutex_init(&probed->lock, NULL);
		r = pthread_create(&thread, NULL, keep_reading, probed);
		if (r != 0) {
			probed->failures++;
			error_format(&probed->trouble, "cannot start a thread: %s", strerror(r));
		}
	}
	return meters;
}

static struct step_response response_to(const struct probed_meter *probed,
					const struct timeline *timeline, enum probe_phase phase)
{
	const double *starts = timeline->starts;
	/* Two windows must fit between its delay and the end of the step. */
	double window = CLAMP(probed->interval_seconds, LEAST_WINDOW_SECONDS,
			      fmax((probed->step_seconds - 2 * probed->interval_seconds) / 2,
				   LEAST_WINDOW_SECONDS));

	if (phase > timeline->phase)
		return (struct step_response){ NAN, NAN, .seconds = NAN };
	return step_response(
		&probed->readings,
		(struct step_times){ starts[phase - 1], starts[phase], starts[phase + 1], window });
}

static struct meter_measurement measure(struct probed_meter *probed,
					const struct timeline *timeline, struct error *ret_trouble)
{
	struct meter_measurement measured;
	double waiting;

	pthread_mutex_lock(&probed->lock);
	waiting = probed->asked_seconds ? monotonic_seconds() - probed->asked_seconds : 0;
	*ret_trouble = probed->trouble;
	measured = (struct meter_measurement){
		.name = probed->meter->name,
		.interval_seconds = probed->interval_seconds,
		.answer_seconds = fmax(probed->answer_seconds, waiting),
		.step_seconds = probed->step_seconds,
		.readings = probed->readings.count,
		.failures = probed->failures,
		.trouble = ret_trouble->text,
		.load_rose = timeline->load_rose,
		.frequency_fell = timeline->frequency_fell,
		.load = response_to(probed, timeline, PHASE_LOADED),
		.frequency = response_to(probed, timeline, PHASE_SLOWED),
	};
	pthread_mutex_unlock(&probed->lock);
	return measured;
}

static bool meter_is_done(const struct meter_measurement *meter, const struct timeline *timeline)
{
	enum probe_phase phase = timeline->phase;
	double delay = meter_delay_seconds(meter);

	if (delay > meter->step_seconds || (meter->readings == 0 && meter->failures > 0))
		return true;
	if (timeline->starts[phase + 1] - timeline->starts[phase] < delay)
		return false;
	if (phase == PHASE_IDLE)
		return meter->readings > 0;
	return phase == PHASE_LOADED ? meter->load.steady && meter->load.direction > 0 :
				       meter->frequency.steady && meter->frequency.direction < 0;
}

bool meters_are_done(const struct probed_meters *meters, const struct timeline *timeline)
{
	for (size_t i = 0; i < meters->count; i++) {
		struct error trouble;
		struct meter_measurement measured = measure(&meters->list[i], timeline, &trouble);

		if (!meter_is_done(&measured, timeline))
			return false;
	}
	return true;
}

static void describe(json_t *entry, const struct meter_measurement *meter)
{
	json_put_text(entry, "name", meter->name);
	json_put_u64(entry, "readings", meter->readings);
	json_put_u64(entry, "failures", meter->failures);
	json_put_real(entry, "answer_seconds", meter->answer_seconds);
	json_put_real(entry, "idle_watts", meter->load.before);
	json_put_real(entry, "loaded_watts", meter->load.after);
	json_put_real(entry, "slowed_watts", meter->frequency.after);
	json_put_real(entry, "load_seconds", meter->load.seconds);
	json_put_real(entry, "frequency_seconds", meter->frequency.seconds);
}

void meters_report(struct probe *probe, const struct probed_meters *meters,
		   const struct timeline *timeline)
{
	json_t *described = json_array();

	for (size_t i = 0; i < meters->count; i++) {
		struct error trouble;
		struct meter_measurement measured = measure(&meters->list[i], timeline, &trouble);

		describe(json_add_object(described), &measured);
		probe_find(probe, "meter", judge_meter(&measured));
	}
	json_object_set_new(probe->measurements, "meters", described);
	probe->doctor->check = "meter";
	if (probe->meter_unanswered_ns)
		doctor_warn(probe->doctor, "give it longer with --step",
			    "skipped: a meter did not answer in %s, so none but RAPL was tried",
			    format_duration(probe->meter_unanswered_ns).text);
	else if (meters->count == 0)
		doctor_warn(probe->doctor, "load acpi_power_meter or intel_rapl_msr",
			    "skipped: the node has no power meter");
}

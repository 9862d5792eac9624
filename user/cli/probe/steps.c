// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Three phases: idle at the highest frequency, loaded at that, and loaded at the lowest. */
#include <math.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/power/stimulus.h"
#include "cli/probe/parts.h"
#include "command/view.h"

#define POLL_US 10000
#define RENEWAL_SECONDS 0.25
#define LAPSE_SECONDS 3.0 /* after which the agent has let go */
#define WARM_UP_SECONDS 0.25 /* of a phase, which its work leaves out */
#define LEAST_PHASE_SECONDS 1.5
#define FREQUENCY_WINDOW_SECONDS 0.25
#define SPARE_NS (3 * NS_PER_SEC) /* for reading every policy */

struct steps {
	struct probe *probe;
	struct client *client;
	struct load load;
	struct probed_meters meters;
	struct timeline timeline;

	uint64_t high_khz, low_khz, held_khz; /* NO_VALUE with no driver */
	double renewed_seconds;
	struct readings
		first_khz; /* of the first policy: reading all that often would take too long */
	struct policy_measurement *policies;
	double work[PHASES], share[PHASES];
};

static void steps_free(struct steps *steps)
{
	load_stop(&steps->load);
	free(steps->first_khz.list);
	free(steps->policies);
}

/* The agent's own refusal would name the job. */
static int hold(struct client *client, uint64_t khz, struct error *error)
{
	AUTO_JSON json_t *state = NULL;
	size_t jobs = 0;
	int r = count_jobs(client, NULL, &jobs, error);

	if (r == 0 && jobs)
		return error_set(error, -EBUSY, "the node has a job, which it would disturb");
	r = r ?: hold_frequency(client, khz, OWN_METERS, &state, error);
	return r == -EBUSY ? error_set(error, r, "the node has been given a cap or a job") : r;
}

bool node_is_free(struct probe *probe, struct client *client)
{
	struct error error;
	int r = hold(client, NO_VALUE, &error);

	if (r == -EBUSY)
		doctor_fail(probe->doctor, "drain the node first", "not run: %s", error.text);
	return r != -EBUSY;
}

static int keep_holding(struct steps *steps, uint64_t khz, struct error *error)
{
	double since = monotonic_seconds() - steps->renewed_seconds;
	int r;

	if (steps->renewed_seconds && since > LAPSE_SECONDS)
		return error_set(error, -ETIMEDOUT, "it was held up for %.0fs", since);
	if (khz == steps->held_khz && since < RENEWAL_SECONDS)
		return 0;
	r = hold(steps->client, khz, error);
	steps->held_khz = khz;
	steps->renewed_seconds = monotonic_seconds();
	return r;
}

static void read_first_policy(struct steps *steps)
{
	const struct policies *policies = &steps->probe->policies;
	uint64_t khz = policies->count ? cpufreq_present_khz(&policies->list[0]) : NO_VALUE;

	if (khz != NO_VALUE)
		ARRAY_APPEND(steps->first_khz.list, steps->first_khz.count,
			     (struct reading){ monotonic_seconds(), (double)khz });
}

static struct step_response frequency_response(const struct steps *steps)
{
	const double *starts = steps->timeline.starts;

	return step_response(&steps->first_khz,
			     (struct step_times){ starts[PHASE_LOADED], starts[PHASE_SLOWED],
						  starts[PHASES], FREQUENCY_WINDOW_SECONDS });
}

/* Before Linux 5.19 each of hundreds of reads may sleep, so the hold is renewed between them. */
static int read_all_policies(struct steps *steps, struct error *error)
{
	const struct policies *policies = &steps->probe->policies;
	int r = 0;

	cpufreq_prepare_present();
	for (size_t i = 0; r == 0 && i < policies->count; i++) {
		struct policy_measurement *measured = &steps->policies[i];
		uint64_t khz = cpufreq_present_khz(&policies->list[i]);

		if (steps->timeline.phase == PHASE_SLOWED) {
			measured->read_low_khz = khz;
		} else {
			measured->read_high_khz = khz;
			attribute_read_u64(policies->list[i].dir, "scaling_max_freq",
					   &measured->limit_khz);
		}
		r = keep_holding(steps, steps->held_khz, error);
	}
	return r;
}

static bool phase_is_over(const struct steps *steps)
{
	const struct timeline *timeline = &steps->timeline;
	double seconds = timeline->starts[timeline->phase + 1] - timeline->starts[timeline->phase];

	if (seconds >= (double)steps->probe->step_ns / NS_PER_SEC)
		return true;
	return seconds >= LEAST_PHASE_SECONDS && meters_are_done(&steps->meters, timeline) &&
		(timeline->phase != PHASE_SLOWED || frequency_response(steps).steady);
}

/* Until the phase is over, or is that many seconds old. */
static int watch(struct steps *steps, double seconds, struct error *error)
{
	struct timeline *timeline = &steps->timeline;
	double *now = &timeline->starts[timeline->phase + 1];

	for (;; usleep(POLL_US)) {
		int r = keep_holding(steps, steps->held_khz, error);

		read_first_policy(steps);
		*now = monotonic_seconds();
		if (r < 0 || *now - timeline->starts[timeline->phase] >= seconds ||
		    phase_is_over(steps))
			return r;
	}
}

static int run_loaded_phase(struct steps *steps, struct error *error)
{
	enum probe_phase phase = steps->timeline.phase;
	int r = watch(steps, WARM_UP_SECONDS, error);
	struct load_progress before = load_progress(&steps->load), after;
	double start = monotonic_seconds(), cpu_seconds;

	r = r ?: watch(steps, INFINITY, error) ?: read_all_policies(steps, error);
	after = load_progress(&steps->load);
	cpu_seconds = after.cpu_seconds - before.cpu_seconds;
	steps->timeline.starts[phase + 1] = monotonic_seconds();
	steps->work[phase] = (after.rounds - before.rounds) / cpu_seconds;
	steps->share[phase] = cpu_seconds / (double)steps->load.count /
		(steps->timeline.starts[phase + 1] - start);
	return r;
}

static int run_phases(struct steps *steps, struct error *error)
{
	struct timeline *timeline = &steps->timeline;
	int r = keep_holding(steps, steps->high_khz, error);

	if (r < 0)
		return r;
	timeline->starts[PHASE_IDLE] = monotonic_seconds();
	steps->meters = meters_start(steps->probe);
	r = watch(steps, INFINITY, error);
	timeline->phase = PHASE_LOADED;
	r = r							     ?:
		load_start(&steps->load, &steps->probe->cpus, error) ?:
								       run_loaded_phase(steps, error);
	timeline->load_rose = steps->share[PHASE_LOADED] >= FULL_LOAD_LEAST;
	if (r < 0 || steps->high_khz == steps->low_khz)
		return r;
	timeline->phase = PHASE_SLOWED;
	return keep_holding(steps, steps->low_khz, error) ?: run_loaded_phase(steps, error);
}

/* Asked for the fastest and the slowest of all, each policy goes to its own. */
static void plan_frequencies(struct steps *steps)
{
	const struct policies *policies = &steps->probe->policies;

	steps->policies = xcalloc(policies->count + 1, sizeof(*steps->policies));
	steps->high_khz = policies->count ? 0 : NO_VALUE;
	steps->low_khz = NO_VALUE;
	for (size_t i = 0; i < policies->count; i++) {
		const struct cpufreq_policy *policy = &policies->list[i];

		steps->policies[i] =
			(struct policy_measurement){ policy->table_khz[policy->count - 1],
						     policy->table_khz[0], NO_VALUE, NO_VALUE,
						     NO_VALUE };
		steps->high_khz = MAX(steps->high_khz, steps->policies[i].high_khz);
		steps->low_khz = MIN(steps->low_khz, steps->policies[i].low_khz);
	}
}

static json_t *describe_frequency(const struct frequency_measurement *frequency)
{
	json_t *object = json_object();

	json_put_u64(object, "policies", frequency->policies);
	json_put_u64(object, "unread", frequency->unread);
	json_put_u64(object, "unmoved", frequency->unmoved);
	json_put_u64(object, "astray", frequency->astray);
	json_put_u64(object, "limited", frequency->limited);
	json_put_real(object, "high_khz", round(frequency->high_khz));
	json_put_real(object, "low_khz", round(frequency->low_khz));
	json_put_real(object, "read_high_khz", round(frequency->read_high_khz));
	json_put_real(object, "read_low_khz", round(frequency->read_low_khz));
	json_put_real(object, "seconds", frequency->seconds);
	json_put_real(object, "high_work", round(frequency->high_work));
	json_put_real(object, "low_work", round(frequency->low_work));
	return object;
}

/* With its tick stopped, a busy CPU may read as the minimum whatever it runs at. */
static void discard_tickless(struct steps *steps)
{
	const struct policies *policies = &steps->probe->policies;
	struct cpumask tickless = {};

	attribute_read_cpus(CPU_SYSFS_ROOT, "nohz_full", &tickless);
	for (size_t i = 0; i < policies->count; i++)
		if (cpumask_intersects(&policies->list[i].cpus, &tickless) &&
		    steps->policies[i].read_high_khz == steps->policies[i].read_low_khz)
			steps->policies[i].read_high_khz = NO_VALUE;
}

static void report(struct steps *steps)
{
	struct probe *probe = steps->probe;
	struct frequency_measurement frequency =
		sum_up_policies(steps->policies, probe->policies.count);
	bool slowed = steps->timeline.phase == PHASE_SLOWED;

	frequency.is_virtual = probe->is_virtual;
	frequency.high_work = steps->work[PHASE_LOADED];
	if (slowed) {
		frequency.low_work = steps->work[PHASE_SLOWED];
		frequency.seconds = frequency_response(steps).seconds;
	}
	steps->timeline.frequency_fell = frequency_fell(&frequency);
	json_put_real(probe->measurements, "load_share", steps->share[PHASE_LOADED]);
	json_object_set_new(probe->measurements, "frequency", describe_frequency(&frequency));
	probe_find(probe, "load",
		   judge_load(steps->share[PHASE_LOADED], cpumask_count(&probe->cpus)));
	probe_find(probe, "frequency", judge_frequency(&frequency));
	if (slowed)
		probe_find(probe, "work", judge_work(&frequency));
	meters_report(probe, &steps->meters, &steps->timeline);
}

void probe_steps(struct probe *probe, struct client *client)
{
	CLEANUP(steps_free) struct steps steps = { probe, .client = client };
	uint64_t left_ns = subtract_or_zero(probe->deadline_ns, monotonic_ns() + SPARE_NS);
	struct error error;

	probe->step_ns = CLAMP(left_ns / PHASES, LEAST_STEP_NS, probe->step_ns);
	plan_frequencies(&steps);
	if (run_phases(&steps, &error) < 0) {
		doctor_fail(probe->doctor, NULL, "the steps in load and frequency were stopped: %s",
			    error.text);
		return;
	}
	discard_tickless(&steps);
	report(&steps);
}

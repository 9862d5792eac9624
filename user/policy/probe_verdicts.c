// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/probe_verdicts.h"

#include <math.h>

#include "base/units.h"

/* Daemons and the kernel's housekeeping grow with the node; one busy process is somebody's. */
#define IDLE_BUSY_CPUS 0.5
#define IDLE_BUSY_PART 0.005
#define IDLE_BUSIEST_CPU 0.8

#define PEAK_TOLERANCE 0.1
#define MOVED_PART 0.25 /* of the step asked for: all cores at once seldom reach the top */
#define ASTRAY_PART 0.25 /* of the same, above the low frequency */
#define WORK_FOLLOWS_PART 0.5 /* of the fall in frequency */
#define WORK_FELL_PART 0.2

#define REPORT_IT "attach the output of ballast doctor --probe --json to a bug report"
#define FIRMWARE_REMEDY                                                                           \
	"let the firmware give P-states to the system, and look for a power or thermal limit in " \
	"the BMC"
#define METER_REMEDY "name another with PowerMeter=, and update the BMC's firmware"
#define LONGER_STEP "give it longer with --step"

static struct probe_verdict PRINTF_LIKE(3)
	verdict(enum probe_result result, const char *remedy, const char *format, ...)
{
	AUTO_FREE char *text = format_arguments(format);
	struct probe_verdict made = { result, .remedy = remedy };

	error_format(&made.message, "%s", text);
	return made;
}

static struct short_text seconds_text(double seconds)
{
	return format_duration(seconds >= 0 ? (uint64_t)ceil(seconds * 1000) * NS_PER_MS :
					      NO_VALUE);
}

/* To 10 MHz, since a measured one is never round. */
static struct short_text khz_text(double khz)
{
	return format_khz(khz >= 0 ? (uint64_t)round(khz / 1e4) * 10000 : NO_VALUE);
}

bool node_is_idle(struct node_load load)
{
	return load.busy_cpus <= IDLE_BUSY_CPUS + IDLE_BUSY_PART * load.cpus &&
		load.busiest_cpu <= IDLE_BUSIEST_CPU;
}

struct probe_verdict judge_ceiling(const struct job_measurement *job)
{
	if (job->ceiling_bytes == NO_VALUE)
		return verdict(PROBE_WARNING, "set ConstrainRAMSpace=yes",
			       "skipped: the agent's settings give a job no ceiling");
	/* The kernel rounds down to a page. */
	if (job->kernel_ceiling_bytes > job->ceiling_bytes ||
	    job->ceiling_bytes - job->kernel_ceiling_bytes >= job->page_bytes)
		return verdict(PROBE_FAILED, REPORT_IT,
			       "the job was given a ceiling of %s, but the kernel had %s",
			       format_size(job->ceiling_bytes).text,
			       job->kernel_ceiling_bytes == NO_VALUE ?
				       "none" :
				       format_size(job->kernel_ceiling_bytes).text);
	return verdict(PROBE_OK, NULL,
		       "the job started in %s, and the kernel had its ceiling of %s",
		       seconds_text(job->start_seconds).text, format_size(job->ceiling_bytes).text);
}

struct probe_verdict judge_peak(const struct job_measurement *job)
{
	double error = (double)job->peak_bytes / (double)job->spike_bytes - 1;
	bool close = fabs(error) <= PEAK_TOLERANCE;
	enum probe_result result = !close ? PROBE_FAILED :
		job->incomplete		  ? PROBE_WARNING :
					    PROBE_OK;

	if (job->peak_bytes == NO_VALUE)
		return verdict(PROBE_FAILED, REPORT_IT, "the job's record has no peak");
	return verdict(result, result == PROBE_OK ? NULL : REPORT_IT,
		       "a spike of %s, held for %s, was recorded as %s (%+.1f%%)%s",
		       format_size(job->spike_bytes).text, seconds_text(job->spike_seconds).text,
		       format_size(job->peak_bytes).text,
		       round(1000 * error) / 10 + 0.0, /* never -0.0 */
		       job->incomplete ? ", and marked incomplete" : "");
}

struct frequency_measurement sum_up_policies(const struct policy_measurement *policies,
					     size_t count)
{
	struct frequency_measurement sum = { count, .seconds = NAN, .high_work = NAN,
					     .low_work = NAN };
	double read;

	for (const struct policy_measurement *each = policies; each < policies + count; each++) {
		double step = (double)each->high_khz - (double)each->low_khz;
		double high = (double)each->read_high_khz, low = (double)each->read_low_khz;

		sum.high_khz += (double)each->high_khz;
		sum.low_khz += (double)each->low_khz;
		sum.limited += each->limit_khz < each->high_khz;
		if (each->read_high_khz == NO_VALUE || each->read_low_khz == NO_VALUE) {
			sum.unread++;
			continue;
		}
		sum.read_high_khz += high;
		sum.read_low_khz += low;
		if (high - low < MOVED_PART * step)
			sum.unmoved++;
		else if (step > 0 && low - (double)each->low_khz > ASTRAY_PART * step)
			sum.astray++;
	}
	read = count > sum.unread ? (double)(count - sum.unread) : NAN;
	sum.high_khz /= count ? (double)count : NAN;
	sum.low_khz /= count ? (double)count : NAN;
	sum.read_high_khz /= read;
	sum.read_low_khz /= read;
	return sum;
}

static bool has_step(const struct frequency_measurement *frequency)
{
	return frequency->high_khz > frequency->low_khz;
}

static bool reading_fell(const struct frequency_measurement *frequency)
{
	return frequency->policies > frequency->unread + frequency->unmoved;
}

static double work_fall(const struct frequency_measurement *frequency)
{
	return 1 - frequency->low_work / frequency->high_work;
}

/* A virtual CPU's speed is also up to its host. */
static bool work_fell(const struct frequency_measurement *frequency)
{
	return !frequency->is_virtual && work_fall(frequency) >= WORK_FELL_PART;
}

bool frequency_fell(const struct frequency_measurement *frequency)
{
	return has_step(frequency) && (reading_fell(frequency) || work_fell(frequency));
}

struct probe_verdict judge_frequency(const struct frequency_measurement *frequency)
{
	size_t all = frequency->policies;
	struct error seen;

	if (all == 0)
		return verdict(PROBE_WARNING, NULL, "skipped: there is no cpufreq driver");
	if (!has_step(frequency))
		return verdict(PROBE_WARNING, NULL, "skipped: the driver offers one frequency");
	error_format(&seen, "asked for %s and then %s, the CPUs read %s and then %s",
		     khz_text(frequency->high_khz).text, khz_text(frequency->low_khz).text,
		     khz_text(frequency->read_high_khz).text,
		     khz_text(frequency->read_low_khz).text);
	if (frequency->unmoved)
		return verdict(PROBE_FAILED, work_fell(frequency) ? REPORT_IT : FIRMWARE_REMEDY,
			       "%zu of %zu policies did not move: %s", frequency->unmoved, all,
			       seen.text);
	if (frequency->unread)
		return verdict(
			PROBE_WARNING,
			"unless their CPUs are nohz_full, look for the driver's complaint in dmesg",
			"%zu of %zu policies give no frequency: %s", frequency->unread, all,
			seen.text);
	if (frequency->astray)
		return verdict(PROBE_WARNING, FIRMWARE_REMEDY,
			       "%zu of %zu policies stayed well above the low frequency: %s",
			       frequency->astray, all, seen.text);
	if (frequency->limited)
		return verdict(PROBE_WARNING, FIRMWARE_REMEDY,
			       "%zu of %zu policies are limited to less than their fastest: %s",
			       frequency->limited, all, seen.text);
	return verdict(PROBE_OK, NULL, "%s, within %s", seen.text,
		       seconds_text(frequency->seconds).text);
}

struct probe_verdict judge_work(const struct frequency_measurement *frequency)
{
	double expected = reading_fell(frequency) ?
		1 - frequency->read_low_khz / frequency->read_high_khz :
		1 - frequency->low_khz / frequency->high_khz;
	double fall = work_fall(frequency);
	struct error seen;

	if (!has_step(frequency) || !isfinite(fall))
		return verdict(PROBE_WARNING, NULL, "skipped: there was no step in frequency");
	error_format(&seen, "the work done in a second went to %.0f%%, and should go to %.0f%%",
		     100 * (1 - fall), 100 * (1 - expected));
	if (fall >= WORK_FOLLOWS_PART * expected)
		return verdict(PROBE_OK, NULL, "%s", seen.text);
	if (frequency->is_virtual)
		return verdict(PROBE_WARNING, NULL,
			       "%s; in a virtual machine the host sets the real speed", seen.text);
	return verdict(PROBE_FAILED, FIRMWARE_REMEDY, "the CPUs did not really slow down: %s",
		       seen.text);
}

struct probe_verdict judge_load(double share, unsigned cpus)
{
	bool full = share >= FULL_LOAD_LEAST;

	return verdict(full ? PROBE_OK : PROBE_WARNING,
		       full ? NULL : "run this outside any CPU quota, with nothing else running",
		       "the load got %.0f%% of %u CPU%s%s", 100 * fmin(share, 1), cpus,
		       cpus == 1 ? "" : "s", full ? "" : ", too little to judge a meter by");
}

/* The reading that is being taken at the step is mixed, and only the next is whole. */
double meter_delay_seconds(const struct meter_measurement *meter)
{
	return 2 * fmax(meter->interval_seconds, meter->answer_seconds);
}

static struct error describe_response(const char *step, const struct step_response *response)
{
	struct error text;

	if (isnan(response->before) || isnan(response->after))
		error_format(&text, "no reading %s", step);
	else if (response->direction == 0)
		error_format(&text, "stayed at %s %s", format_watts(response->after).text, step);
	else
		error_format(&text, "%s to %s in %s%s %s", format_watts(response->before).text,
			     format_watts(response->after).text, response->steady ? "" : "over ",
			     seconds_text(response->seconds).text, step);
	return text;
}

static struct error describe_responses(const struct meter_measurement *meter)
{
	struct error text;

	error_format(&text, "%s%s%s",
		     meter->load_rose ? describe_response("under load", &meter->load).text : "",
		     meter->load_rose && meter->frequency_fell ? "; " : "",
		     meter->frequency_fell ?
			     describe_response("at the low frequency", &meter->frequency).text :
			     "");
	return text;
}

/* For a meter that gave readings and had time to follow. */
static struct probe_verdict judge_responses(const struct meter_measurement *meter)
{
	bool by_load = meter->load_rose, by_frequency = meter->frequency_fell;
	bool missed_load = by_load && meter->load.direction != 1;
	bool missed_frequency = by_frequency && meter->frequency.direction != -1;
	bool moved =
		(by_load && meter->load.direction) || (by_frequency && meter->frequency.direction);
	bool steady =
		(!by_load || meter->load.steady) && (!by_frequency || meter->frequency.steady);
	struct error seen = describe_responses(meter);

	if (!moved)
		return verdict(PROBE_FAILED, METER_REMEDY, "%s is stuck, or lags by over %s: %s",
			       meter->name, seconds_text(meter->step_seconds).text, seen.text);
	if (missed_load || missed_frequency)
		return verdict(PROBE_WARNING, "if it lags, " LONGER_STEP,
			       "%s did not follow %s: %s", meter->name,
			       !missed_frequency    ? "the load" :
				       !missed_load ? "the frequency" :
						      "either step",
			       seen.text);
	if (!steady)
		return verdict(PROBE_WARNING, LONGER_STEP, "%s was still moving after %s: %s",
			       meter->name, seconds_text(meter->step_seconds).text, seen.text);
	if (meter->failures)
		return verdict(PROBE_WARNING, NULL, "%s: %s; but %zu of %zu readings failed: %s",
			       meter->name, seen.text, meter->failures,
			       meter->failures + meter->readings, meter->trouble);
	return verdict(PROBE_OK, NULL, "%s: %s", meter->name, seen.text);
}

struct probe_verdict judge_meter(const struct meter_measurement *meter)
{
	bool unread = isnan(meter->load.before) || isnan(meter->load.after) ||
		(meter->frequency_fell && isnan(meter->frequency.after));

	if (unread && meter->failures)
		return verdict(PROBE_FAILED, METER_REMEDY, "%s cannot be read: %s", meter->name,
			       meter->trouble);
	if (2 * meter->interval_seconds > meter->step_seconds)
		return verdict(PROBE_WARNING, LONGER_STEP,
			       "skipped: %s averages over %s, so it needs steps of %s", meter->name,
			       seconds_text(meter->interval_seconds).text,
			       seconds_text(meter_delay_seconds(meter)).text);
	if (unread || meter_delay_seconds(meter) > meter->step_seconds)
		return verdict(PROBE_WARNING, LONGER_STEP,
			       "skipped: %s takes %s or more to answer, too long for steps of %s",
			       meter->name, seconds_text(meter->answer_seconds).text,
			       seconds_text(meter->step_seconds).text);
	if (!meter->load_rose && !meter->frequency_fell)
		return verdict(PROBE_WARNING, NULL,
			       "skipped: %s reads %s, but neither load nor frequency moved",
			       meter->name, format_watts(meter->load.after).text);
	return judge_responses(meter);
}

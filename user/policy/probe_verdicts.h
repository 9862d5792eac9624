/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* What the measurements of doctor --probe mean. See docs/reference/probe.md. */

#include "base/error.h"
#include "policy/step_response.h"

#define FULL_LOAD_LEAST 0.75 /* of the CPUs' time */

enum probe_result {
	PROBE_OK,
	PROBE_WARNING,
	PROBE_FAILED,
};

struct probe_verdict {
	enum probe_result result;
	struct error message;
	const char *remedy; /* may be NULL */
};

/* How busy the node is, in CPUs. */
struct node_load {
	unsigned cpus;
	double busy_cpus, busiest_cpu;
};

bool node_is_idle(struct node_load load);

struct job_measurement {
	uint64_t ceiling_bytes, kernel_ceiling_bytes; /* by its record, and by its cgroup */
	uint64_t page_bytes;
	double start_seconds;
	uint64_t spike_bytes, peak_bytes; /* what it touched, and what its record says */
	double spike_seconds; /* for which it held that */
	bool incomplete;
};

struct probe_verdict judge_ceiling(const struct job_measurement *job);
struct probe_verdict judge_peak(const struct job_measurement *job);

/* One cpufreq policy under full load. A frequency that could not be read is NO_VALUE. */
struct policy_measurement {
	uint64_t high_khz, low_khz; /* asked for */
	uint64_t read_high_khz, read_low_khz;
	uint64_t limit_khz; /* scaling_max_freq while the high one was asked for */
};

struct frequency_measurement {
	size_t policies; /* 0 with no driver */
	size_t unread, unmoved, astray, limited; /* how many of them */
	double high_khz, low_khz, read_high_khz, read_low_khz; /* means; NAN: unknown */
	double seconds; /* until the first policy read as it ended; NAN: unknown */
	double high_work, low_work; /* done in each second of CPU time */
	bool is_virtual;
};

/* Fills in all but the last four. */
struct frequency_measurement sum_up_policies(const struct policy_measurement *policies,
					     size_t count);

/* Whether it fell far enough, by its reading or by the work done, for a meter to show that. */
bool frequency_fell(const struct frequency_measurement *frequency);

struct probe_verdict judge_frequency(const struct frequency_measurement *frequency);
struct probe_verdict judge_work(const struct frequency_measurement *frequency);

/* `share` is the part of the CPUs' time that the load got. */
struct probe_verdict judge_load(double share, unsigned cpus);

struct meter_measurement {
	const char *name;
	double interval_seconds; /* over which it says that it averages; 0: it does not say */
	double answer_seconds; /* the longest that a reading took */
	double step_seconds; /* the longest that a step lasts */
	size_t readings, failures;
	const char *trouble; /* the last failure */
	bool load_rose, frequency_fell; /* it is judged only by the steps that happened */
	struct step_response load, frequency;
};

/* How long it may take to show a step in full. */
double meter_delay_seconds(const struct meter_measurement *meter);

struct probe_verdict judge_meter(const struct meter_measurement *meter);

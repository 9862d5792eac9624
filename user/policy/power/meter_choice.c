// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/power/meter_choice.h"

#define FIRST_PROBATION_SECONDS 10.0
#define LONGEST_PROBATION_SECONDS 1000.0
#define FORGIVEN_SECONDS 3600.0
#define EXCEEDS_SECONDS 10.0
#define WINDOW_ERROR 0.3 /* of one that is not claimed but seen */

/* Shares of the primary's reading. */
#define NOISE 0.01
#define DRIFT 0.005 /* in a second: fans, disks, GPUs */
#define LEARNED 0.05

struct interval {
	struct meter_witness witness;
	double seconds, usual_seconds;
	double model_watts;
};

static bool is_alive(const struct judged_meter *meter)
{
	return !isnan(meter->watts) && meter->judge.fault < METER_STUCK;
}

/* The narrowest meter after this one that keeps up, or else the model. */
static struct judged_meter *reference_of(struct meter_panel *panel, size_t index)
{
	struct judged_meter *model = NULL;

	for (size_t i = panel->count - 1; i > index; i--) {
		struct judged_meter *other = &panel->meters[i];

		if (other->is_model)
			model = other;
		else if (!other->whole_node && other->has_worked &&
			 other->judge.fault != METER_SLOW && other->judge.fault != METER_STUCK &&
			 other->judge.fault != METER_FAILED)
			return other;
	}
	return model;
}

/* Each relapse doubles the time for which it must behave before it is taken back. */
static void sentence(struct judged_meter *meter, enum meter_fault fault, double seconds)
{
	if (fault != METER_SOUND && meter->fault == METER_SOUND)
		meter->probation_seconds = meter->sound_seconds >= FORGIVEN_SECONDS ?
			FIRST_PROBATION_SECONDS :
			CLAMP(2 * meter->probation_seconds, FIRST_PROBATION_SECONDS,
			      LONGEST_PROBATION_SECONDS);
	if (fault != METER_SOUND && fault >= meter->fault) {
		meter->fault = fault;
		meter->sound_seconds = 0;
	} else if (!isnan(meter->watts) && meter->judge.trust != READING_SUSPECT) {
		meter->sound_seconds += seconds;
	}
	if (meter->sound_seconds >= meter->probation_seconds) {
		meter->has_worked |= !isnan(meter->watts) && fault <= METER_SLOW;
		meter->fault = fault;
	}
}

static void judge_meter(struct meter_panel *panel, size_t index, const struct interval *interval)
{
	struct judged_meter *meter = &panel->meters[index], *reference = reference_of(panel, index);
	/* One that misses the GPUs cannot be held against readings that have them added. */
	bool has_reference = reference && meter->gpu_watts == 0 && !panel->gpus_unsure &&
		!isnan(reference->watts) && reference->judge.trust == READING_GOOD;
	struct meter_evidence evidence = {
		.watts = meter->watts,
		.seconds = interval->seconds,
		.interval_seconds = interval->usual_seconds,
		.claimed_seconds = meter->claimed_seconds,
		.whole_node = meter->whole_node,
		.witness = interval->witness,
		.reference = has_reference ? &reference->history : NULL,
		.model_watts = interval->model_watts,
	};
	bool exceeds = meter->exceeds_seconds >= EXCEEDS_SECONDS;

	if (has_reference && !reference->is_model)
		evidence.witness.watts = meter_compared_watts(reference);
	meter_judge_observe(&meter->judge, &evidence);
	if (reference && meter->judge.reference_is_doubled)
		reference->exceeds_seconds += interval->seconds;
	else if (reference && meter->judge.repeats.calm_readings > 0 &&
		 reference->watts < meter->watts / 2)
		reference->exceeds_seconds = 0;
	if (!meter->has_worked && meter->fault == METER_SOUND)
		sentence(meter, METER_FAILED, 0);
	sentence(meter, MAX(meter->judge.fault, exceeds ? METER_DOUBLED : METER_SOUND),
		 interval->seconds);
}

static void judge_all(struct meter_panel *panel, const struct interval *interval)
{
	double keep_seconds = 0;

	for (size_t i = 0; i < panel->count; i++)
		keep_seconds = fmax(keep_seconds, panel->meters[i].judge.period_seconds);
	keep_seconds = 2 * keep_seconds + METER_USUAL_LAG * interval->usual_seconds;
	/* The narrowest first, since the others are judged by it. */
	for (size_t i = panel->count; i-- > 0;) {
		struct judged_meter *meter = &panel->meters[i];

		if (!isnan(meter->watts))
			meter_history_add(&meter->history, meter_compared_watts(meter),
					  interval->seconds, keep_seconds);
		if (!meter->is_model)
			judge_meter(panel, i, interval);
	}
}

struct meter_difference meter_difference_known(double watts, double loss)
{
	return (struct meter_difference){ watts, loss, 1 + pow(LEARNED * watts, 2),
					  .learned = true };
}

/* A Kalman filter of one value. A reading counts for less the more the node moved around it. */
static void learn_difference(struct judged_meter *other, const struct judged_meter *primary,
			     bool is_reference, const struct interval *interval)
{
	const struct meter_judge *judge = &primary->judge;
	const struct meter_run *run = &judge->repeats.run;
	struct meter_difference *difference = &other->difference;
	double lag = METER_USUAL_LAG * interval->usual_seconds;
	double window = fmax(fmax(primary->claimed_seconds, judge->steps.window_seconds),
			     interval->seconds);
	struct meter_span span = meter_history_span(&other->history, window);
	struct meter_span around = meter_history_span(&other->history, window + lag);
	double skew = fmin((lag + WINDOW_ERROR * judge->steps.window_seconds) / window, 1);
	double variance =
		pow((around.most - around.least) * skew, 2) + pow(NOISE * primary->watts, 2);
	bool slow = judge->fault == METER_SLOW, covered = span.seconds >= 0.99 * window;
	double gain = 1;

	difference->seconds += interval->seconds;
	if (!is_alive(primary) || !is_alive(other) || judge->fault > METER_SLOW ||
	    judge->trust != READING_GOOD || other->judge.trust != READING_GOOD ||
	    (run->readings > 1 && (slow || run->stirred)) || (!covered && difference->learned))
		return;
	if (difference->variance > 0) {
		difference->variance += pow(DRIFT * primary->watts, 2) * difference->seconds;
		gain = difference->variance / (difference->variance + variance);
	}
	if (is_reference && judge->steps.honest_steps > 0) {
		difference->watts -= (judge->steps.loss - difference->loss) * span.mean;
		difference->loss = judge->steps.loss;
	}
	difference->watts +=
		gain * (primary->watts - (1 + difference->loss) * span.mean - difference->watts);
	difference->variance = gain * variance;
	difference->seconds = 0;
	difference->learned |= covered && judge->repeats.changes > 0 &&
		difference->variance < pow(LEARNED * primary->watts, 2);
}

/* What was learned while a lie went unnoticed is void. */
static void unlearn_differences(struct meter_panel *panel, size_t index)
{
	const struct meter_point *honest = &panel->meters[index].judge.steps.honest;
	struct judged_meter *reference = reference_of(panel, index);

	for (size_t i = 0; i < panel->count; i++)
		panel->meters[i].difference = (struct meter_difference){};
	if (reference && honest->watts > 0)
		reference->difference =
			meter_difference_known(honest->watts - honest->reference, 0);
}

static bool can_stand_in(const struct judged_meter *meter)
{
	return !meter->is_witness && meter->fault == METER_SOUND && meter->has_worked;
}

/* One whose difference is known comes first. `covers` says whether the cap then covers as much. */
static size_t find_stand_in(const struct meter_panel *panel, size_t index, bool *ret_covers)
{
	const struct judged_meter *primary = &panel->meters[index];
	size_t best = index;
	int best_rank = 0;

	for (size_t i = index + 1; i < panel->count; i++) {
		const struct judged_meter *meter = &panel->meters[i];
		int rank = 1;

		if (!can_stand_in(meter))
			continue;
		if (meter->difference.learned ||
		    (primary->fault == METER_SLOW && meter->difference.variance > 0))
			rank = 3;
		/* Twice the model may be the truth, where the layout leaves out a GPU. */
		else if (meter->whole_node &&
			 (primary->fault != METER_DOUBLED ||
			  primary->watts < 2.5 * meter_compared_watts(meter)))
			rank = 2;
		if (rank > best_rank) {
			best = i;
			best_rank = rank;
		}
	}
	*ret_covers = best_rank > 1;
	return best;
}

static double added_watts(const struct judged_meter *primary, const struct judged_meter *meter)
{
	if (meter->is_model && !meter->difference.learned && primary->fault != METER_SLOW)
		return 0;
	/* The model is of the whole node, and so takes away what a narrower primary never saw. */
	if (meter->is_model && !primary->whole_node)
		return fmax(meter->difference.watts, -0.9 * meter->watts);
	return fmax(meter_difference_watts(meter), 0);
}

static struct meter_choice stand_in(const struct meter_panel *panel, size_t index, size_t other,
				    bool covers)
{
	const struct judged_meter *meter = &panel->meters[other];
	double added = added_watts(&panel->meters[index], meter),
	       watts = meter_compared_watts(meter) + added;
	bool good = meter->judge.trust == READING_GOOD;

	return (struct meter_choice){
		.primary = index,
		.used = other,
		.watts = covers && meter->judge.trust != READING_SUSPECT ? watts : NAN,
		.added_watts = covers ? added : 0,
		.covers = covers,
		.modelled = covers,
		.steering_watts = good ? watts : NAN,
		.may_loosen = covers && good && !isnan(watts),
	};
}

/* A named meter that lives is taken at its word, and so is a doubled one, which errs safely. */
static struct meter_choice use_primary(const struct meter_panel *panel, size_t index)
{
	const struct judged_meter *meter = &panel->meters[index];
	const struct meter_judge *judge = &meter->judge;
	bool overruled =
		panel->named && !judge->repeats.run.moved && judge->trust == READING_SUSPECT;
	bool shown = is_alive(meter) && (overruled || judge->trust != READING_SUSPECT);
	bool good = shown && (overruled || judge->trust == READING_GOOD);

	return (struct meter_choice){
		.primary = index,
		.used = index,
		.covers = shown,
		.watts = shown ? meter->watts : NAN,
		.modelled = meter->is_model ||
			(shown &&
			 (judge->fault == METER_DOUBLED || judge->fault == METER_IMPLAUSIBLE)),
		.steering_watts = good ? meter->watts : NAN,
		.may_loosen = good,
	};
}

static struct meter_choice choose(struct meter_panel *panel, size_t index)
{
	struct judged_meter *primary = &panel->meters[index];
	struct meter_choice choice = use_primary(panel, index), second;
	bool covers;
	size_t other = find_stand_in(panel, index, &covers);

	/* With nothing to take its place, a meter that seems well again serves no probation. */
	if (!covers && primary->exceeds_seconds == 0)
		primary->fault = primary->judge.fault;
	if (other == index)
		return choice;
	second = stand_in(panel, index, other, covers);
	if (primary->fault > METER_DOUBLED || (primary->fault != METER_SOUND && covers))
		return second;
	/* Until there is a verdict, a stand-in fills the gaps. */
	if (!choice.may_loosen && panel->meters[other].difference.learned) {
		choice.steering_watts = second.steering_watts;
		choice.may_loosen = second.may_loosen;
		if (isnan(choice.watts) && !isnan(second.watts)) {
			choice.watts = second.watts;
			choice.modelled = true;
		}
	}
	return choice;
}

void meter_panel_observe(struct meter_panel *panel, struct meter_witness node, double seconds,
			 double interval_seconds)
{
	const struct judged_meter *last = &panel->meters[panel->count - 1];
	struct interval interval = { node, seconds, interval_seconds,
				     last->is_model ? meter_compared_watts(last) : NAN };
	struct meter_choice before = panel->choice;
	bool was_doubled = panel->meters[before.primary].judge.fault == METER_DOUBLED, anew;
	size_t index = 0;

	judge_all(panel, &interval);
	while (index + 1 < panel->count && !panel->meters[index].has_worked)
		index++;
	anew = index != before.primary ||
		(!was_doubled && panel->meters[index].judge.fault == METER_DOUBLED);
	if (anew)
		unlearn_differences(panel, index);
	for (size_t i = index + 1; i < panel->count && !panel->gpus_unsure; i++)
		learn_difference(&panel->meters[i], &panel->meters[index],
				 &panel->meters[i] == reference_of(panel, index) &&
					 !panel->meters[i].is_model,
				 &interval);
	panel->choice = choose(panel, index);
	panel->choice.starts_anew = anew && !isnan(panel->choice.steering_watts) &&
		(index != before.primary || panel->choice.used != before.used);
}

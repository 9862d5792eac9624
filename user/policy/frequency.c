// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/frequency.h"

#include "base/units.h"
#include "policy/frequency_table.h"

static bool outranks(const struct frequency_claim *a, const struct frequency_claim *b)
{
	return a->priority != b->priority ? a->priority > b->priority : a->job < b->job;
}

/* A request that makes no sense on this table is passed over. */
static const struct frequency_claim *winning_claim(const struct frequency_demands *demands,
						   struct frequency_range *range)
{
	const struct frequency_claim *winner = NULL;
	struct error ignored;

	for (size_t i = 0; i < demands->claim_count; i++) {
		const struct frequency_claim *claim = &demands->claims[i];

		if ((!winner || outranks(claim, winner)) &&
		    frequency_request_resolve(&claim->request, demands->table_khz, demands->count,
					      range, &ignored) == 0)
			winner = claim;
	}
	return winner;
}

static uint64_t entry_at_most(const struct frequency_demands *demands, uint64_t khz)
{
	return demands->table_khz[frequency_table_floor(demands->table_khz, demands->count, khz)];
}

static struct frequency_setting pinned_at(uint64_t khz)
{
	return (struct frequency_setting){ FREQUENCY_PINNED, khz, khz, NULL };
}

static void grant_request(const struct frequency_demands *demands, const char *governor,
			  struct frequency_decision *decision)
{
	uint64_t min_khz = demands->table_khz[decision->range.slowest];
	uint64_t max_khz = demands->table_khz[decision->range.fastest];
	bool is_userspace = governor && streq(governor, "userspace");
	bool is_ours_to_choose = !governor || is_userspace;

	decision->follows_load =
		is_ours_to_choose && min_khz < max_khz && demands->governor_khz != NO_VALUE;
	if (decision->follows_load)
		decision->setting = pinned_at(CLAMP(demands->governor_khz, min_khz, max_khz));
	else if (is_userspace || (!governor && min_khz == max_khz))
		decision->setting = pinned_at(max_khz);
	else
		decision->setting =
			(struct frequency_setting){ FREQUENCY_BOUNDED, min_khz, max_khz, governor };
}

static void keep_under(uint64_t ceiling_khz, struct frequency_decision *decision)
{
	struct frequency_setting *setting = &decision->setting;

	decision->capped = setting->max_khz > ceiling_khz;
	setting->min_khz = MIN(setting->min_khz, ceiling_khz);
	setting->max_khz = MIN(setting->max_khz, ceiling_khz);
	if (decision->capped && setting->mode == FREQUENCY_UNTOUCHED)
		setting->mode = FREQUENCY_CAPPED;
}

struct frequency_decision frequency_resolve(const struct frequency_demands *demands)
{
	size_t fastest = demands->count - 1;
	struct frequency_decision decision = {
		.setting = { .min_khz = demands->table_khz[0],
			     .max_khz = demands->table_khz[fastest] },
		.range.fastest = fastest,
	};
	const struct frequency_claim *claim = winning_claim(demands, &decision.range);

	if (demands->forced_khz != NO_VALUE) {
		decision.decider = DECIDED_BY_FORCE;
		decision.setting = pinned_at(entry_at_most(demands, demands->forced_khz));
	} else if (claim) {
		decision.decider = DECIDED_BY_JOB;
		decision.job = claim->job;
		grant_request(demands, claim->request.governor, &decision);
	} else if (demands->governor_khz != NO_VALUE) {
		decision.decider = DECIDED_BY_GOVERNOR;
		decision.follows_load = true;
		decision.setting = pinned_at(demands->governor_khz);
	}
	keep_under(entry_at_most(demands, demands->ceiling_khz), &decision);
	return decision;
}

bool frequency_setting_equal(const struct frequency_setting *a, const struct frequency_setting *b)
{
	return a->mode == b->mode && a->min_khz == b->min_khz && a->max_khz == b->max_khz &&
		streq(a->governor ?: "", b->governor ?: "");
}

char *frequency_setting_format(const struct frequency_setting *setting)
{
	if (setting->mode == FREQUENCY_UNTOUCHED)
		return xstrdup("the kernel's choice");
	if (setting->mode == FREQUENCY_CAPPED)
		return xasprintf("at most %s", format_khz(setting->max_khz).text);
	if (setting->mode == FREQUENCY_PINNED)
		return xstrdup(format_khz(setting->max_khz).text);
	return xasprintf("%s-%s%s%s", format_khz(setting->min_khz).text,
			 format_khz(setting->max_khz).text, setting->governor ? " under " : "",
			 setting->governor ?: "");
}

bool frequency_same_decider(const struct frequency_decision *a, const struct frequency_decision *b)
{
	if (a->decider != b->decider || a->job != b->job || a->follows_load != b->follows_load)
		return false;
	return a->decider != DECIDED_BY_JOB || a->follows_load ||
		frequency_setting_equal(&a->setting, &b->setting);
}

char *frequency_decision_format(const struct frequency_decision *decision,
				const uint64_t *table_khz, size_t count)
{
	if (decision->decider == DECIDED_BY_FORCE)
		return xstrdup("each frequency in turn");
	if (!decision->follows_load)
		return frequency_setting_format(&decision->setting);
	/* The table can have shrunk since the range was chosen. */
	return xasprintf("%s-%s by load",
			 format_khz(table_khz[MIN(decision->range.slowest, count - 1)]).text,
			 format_khz(table_khz[MIN(decision->range.fastest, count - 1)]).text);
}

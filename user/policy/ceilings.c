// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/ceilings.h"

#include "base/units.h"

/* An UNLIMITED percentage stops here, so that sums of two still fit in a signed 64-bit number. */
#define SATURATED_BYTES (UINT64_C(1) << 61)

struct bounds {
	uint64_t hard, soft, memsw;
	uint64_t wanted_hard, wanted_memsw; /* before clamping */
};

/* The float and the order of operations are Slurm's, and decide the last bytes. */
static uint64_t percent_of(uint64_t mib, float percent)
{
	double bytes = (double)(mib * MIB) * ((double)percent / 100.0);

	return bytes < (double)SATURATED_BYTES ? (uint64_t)bytes : SATURATED_BYTES;
}

/* The floor wins where it is above the cap. */
static uint64_t clamp(const struct memory_rules *rules, uint64_t bytes, uint64_t cap_bytes)
{
	return bytes < rules->min_ram_bytes ? rules->min_ram_bytes : MIN(bytes, cap_bytes);
}

uint64_t ceilings_ram_cap(const struct memory_rules *rules, uint64_t real_mib)
{
	return percent_of(real_mib, rules->max_ram_percent);
}

static struct bounds compute_bounds(const struct memory_rules *rules, uint64_t real_mib,
				    uint64_t request_mib)
{
	uint64_t ram_cap = ceilings_ram_cap(rules, real_mib);
	uint64_t total_cap = ram_cap + percent_of(real_mib, rules->max_swap_percent);
	uint64_t base_mib = request_mib ?: real_mib;
	float allowed = request_mib && rules->constrain_ram ? rules->allowed_ram_percent : 100;
	struct bounds bounds;

	bounds.wanted_hard = percent_of(base_mib, allowed);
	bounds.hard = clamp(rules, bounds.wanted_hard, ram_cap);
	bounds.soft = MIN(bounds.hard, clamp(rules, base_mib * MIB, ram_cap));
	bounds.wanted_memsw = bounds.hard + percent_of(base_mib, rules->allowed_swap_percent);
	bounds.memsw = clamp(rules, bounds.wanted_memsw, total_cap);
	return bounds;
}

struct ceilings ceilings_compute(const struct memory_rules *rules, uint64_t real_mib,
				 uint64_t request_mib)
{
	struct bounds bounds = compute_bounds(rules, real_mib, request_mib);
	struct ceilings ceilings = { NO_VALUE, NO_VALUE, NO_VALUE, NO_VALUE };

	if (!rules->constrain_ram && !rules->constrain_swap)
		return ceilings;
	ceilings.memory_max = rules->constrain_ram ? bounds.hard : bounds.memsw;
	ceilings.memory_high = bounds.soft;
	if (rules->constrain_swap) {
		ceilings.memsw = MAX(bounds.memsw, ceilings.memory_max);
		ceilings.swap_max = ceilings.memsw - ceilings.memory_max;
	}
	return ceilings;
}

static void explain_ram(FILE *out, const struct memory_rules *rules, uint64_t real_mib,
			uint64_t request_mib, const struct bounds *bounds)
{
	if (!request_mib)
		fprintf(out, "no request, so the node's %s", format_size(real_mib * MIB).text);
	else
		fprintf(out, "%s requested", format_size(request_mib * MIB).text);
	if (request_mib && rules->constrain_ram && rules->allowed_ram_percent != 100)
		fprintf(out, ", times AllowedRAMSpace=%g%%", rules->allowed_ram_percent);
	if (bounds->hard > bounds->wanted_hard)
		fprintf(out, ", raised to MinRAMSpace=%s", format_size(bounds->hard).text);
	if (bounds->hard < bounds->wanted_hard)
		fprintf(out, ", cut to MaxRAMPercent=%g%% of %s", rules->max_ram_percent,
			format_size(real_mib * MIB).text);
}

static void explain_swap(FILE *out, const struct memory_rules *rules, const struct bounds *bounds)
{
	uint64_t swap_bytes = subtract_or_zero(bounds->memsw, bounds->hard);

	if (!rules->constrain_swap) {
		fputs("; swap is not limited, by ConstrainSwapSpace=no", out);
		return;
	}
	fprintf(out, "; %s%s swap, by AllowedSwapSpace=%g%%",
		swap_bytes ? format_size(swap_bytes).text : "no", swap_bytes ? " of" : "",
		rules->allowed_swap_percent);
	if (bounds->memsw < bounds->wanted_memsw)
		fprintf(out, " cut by MaxSwapPercent=%g%%", rules->max_swap_percent);
	if (!rules->constrain_ram)
		fputs(", given as RAM, by ConstrainRAMSpace=no", out);
}

char *ceilings_explain(const struct memory_rules *rules, uint64_t real_mib, uint64_t request_mib)
{
	struct bounds bounds = compute_bounds(rules, real_mib, request_mib);
	char text[512] = "";
	FILE *out;

	if (!rules->constrain_ram && !rules->constrain_swap)
		return xstrdup("not limited, by ConstrainRAMSpace=no and ConstrainSwapSpace=no");
	out = fmemopen(text, sizeof(text), "w");
	if (out) {
		explain_ram(out, rules, real_mib, request_mib, &bounds);
		explain_swap(out, rules, &bounds);
		fclose(out);
	}
	return xstrdup(text);
}

uint64_t ceilings_capacity_mib(const struct memory_rules *rules, uint64_t real_mib)
{
	if (!rules->constrain_ram && !rules->constrain_swap)
		return real_mib;
	return MIN(real_mib, ceilings_ram_cap(rules, real_mib) / MIB);
}

uint64_t ceilings_admitted_mib(const struct memory_rules *rules, uint64_t real_mib,
			       uint64_t request_mib, bool bounded_together)
{
	uint64_t ceiling = ceilings_compute(rules, real_mib, request_mib).memory_max;
	uint64_t mib = request_mib;

	if (!request_mib || ceiling == NO_VALUE)
		return mib;
	if (!bounded_together)
		mib = MAX(mib, ceiling / MIB);
	return request_mib <= real_mib ? MIN(mib, ceilings_capacity_mib(rules, real_mib)) : mib;
}

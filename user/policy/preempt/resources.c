// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/preempt/resources.h"

#include "base/units.h"

static void format_memory(int64_t mib, char *text, size_t size)
{
	snprintf(text, size, "%.20s of memory", format_size(mib * MIB).text);
}

static void format_cpus(int64_t millicpus, char *text, size_t size)
{
	snprintf(text, size, "%g CPU%s", (double)millicpus / MILLI_CPUS,
		 millicpus == MILLI_CPUS ? "" : "s");
}

static void format_gpus(int64_t gpus, char *text, size_t size)
{
	snprintf(text, size, "%" PRId64 " GPU%s", gpus, gpus == 1 ? "" : "s");
}

static void format_power(int64_t milliwatts, char *text, size_t size)
{
	snprintf(text, size, "%.1f W", (double)milliwatts / MILLI_WATTS);
}

const struct resource resources[LIVE_RESOURCES] = {
	[RESOURCE_MEMORY] = { "mib", format_memory, .in_shares = true,
			      .freed_by = FREED_BY_SWAP_OUT },
	[RESOURCE_CPU] = { "millicpus", format_cpus, .in_shares = true },
	[RESOURCE_GPU] = { "gpus", format_gpus, .discrete = true, .in_shares = true,
			   .freed_by = FREED_BY_CHECKPOINT },
	[RESOURCE_WATTS] = { "milliwatts", format_power, .freed_by = FREED_BY_FREEZE },
};

int shared_resource_count(void)
{
	int count = 0;

	while (count < LIVE_RESOURCES && resources[count].in_shares)
		count++;
	return count;
}

int counted_resource_count(struct amount capacity)
{
	int count = shared_resource_count();

	while (count > RESOURCE_EXTRA && capacity.of[count - 1] == 0)
		count--;
	return count;
}

struct amount amount_in_shares(struct amount amount)
{
	for (int i = 0; i < LIVE_RESOURCES; i++)
		if (!resources[i].in_shares)
			amount.of[i] = 0;
	return amount;
}

struct amount_text format_amount(struct amount amount, struct amount which)
{
	struct amount_text all = { "nothing" };
	int length = 0, left = 0;

	for (int i = 0; i < LIVE_RESOURCES; i++)
		left += which.of[i] > 0;
	for (int i = 0; i < LIVE_RESOURCES && length < (int)sizeof(all.text); i++) {
		struct short_text part;

		if (which.of[i] <= 0)
			continue;
		resources[i].format(MAX(amount.of[i], 0), part.text, sizeof(part.text));
		length += snprintf(all.text + length, sizeof(all.text) - length, "%s%s",
				   !length	    ? "" :
					   left > 1 ? ", " :
						      " and ",
				   part.text);
		left--;
	}
	return all;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/gpus.h"

#include <ctype.h>
#include <math.h>

#define NEGLIGIBLE_PARTS 20 /* of a GPU's memory */
#define ID_LIMIT 62

struct choice {
	const struct gpu_candidate *gpus;
	size_t count;
	gpu_set chosen;
	unsigned missing;
};

/* What the GPU has in common with those chosen, and with those that still could be. */
struct company {
	bool joins_vendor, joins_node;
	unsigned left_of_vendor, left_on_node;
};

static struct company company_of(const struct choice *choice, const struct gpu_candidate *gpu)
{
	struct company company = {};

	for (size_t i = 0; i < choice->count; i++) {
		const struct gpu_candidate *other = &choice->gpus[i];
		bool same_node = other->numa_node == gpu->numa_node;

		if (!other->free || other->vendor != gpu->vendor)
			continue;
		if (choice->chosen & GPU_BIT(i)) {
			company.joins_vendor = true;
			company.joins_node |= same_node;
		} else {
			company.left_of_vendor++;
			company.left_on_node += same_node && !other->avoided;
		}
	}
	return company;
}

/* The smallest NUMA node that has enough keeps the larger whole for a larger job. */
static int fit_of(const struct choice *choice, struct company company)
{
	int spare = (int)company.left_on_node - (int)choice->missing;

	return spare >= 0 ? (int)choice->count - spare : spare;
}

static bool is_better(const struct choice *choice, const struct gpu_candidate *a,
		      const struct gpu_candidate *b)
{
	struct company of_a = company_of(choice, a), of_b = company_of(choice, b);
	const int keys[] = {
		COMPARE(of_a.joins_vendor, of_b.joins_vendor),
		COMPARE(of_a.left_of_vendor >= choice->missing,
			of_b.left_of_vendor >= choice->missing),
		COMPARE(b->avoided, a->avoided),
		COMPARE(a->near, b->near),
		COMPARE(of_a.joins_node, of_b.joins_node),
		COMPARE(fit_of(choice, of_a), fit_of(choice, of_b)),
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i])
			return keys[i] > 0;
	return false;
}

gpu_set gpus_choose(const struct gpu_candidate *gpus, size_t count, unsigned wanted)
{
	struct choice choice = { gpus, count, .missing = wanted };

	for (; choice.missing > 0; choice.missing--) {
		size_t best = count;

		for (size_t i = 0; i < count; i++)
			if (gpus[i].free && !(choice.chosen & GPU_BIT(i)) &&
			    (best == count || is_better(&choice, &gpus[i], &gpus[best])))
				best = i;
		if (best == count)
			return 0;
		choice.chosen |= GPU_BIT(best);
	}
	return choice.chosen;
}

gpu_set slurm_gpus_resolve(gpu_set by_index, gpu_set by_device, gpu_set opened)
{
	bool fits_index = !(opened & ~by_index), fits_device = !(opened & ~by_device);

	if (fits_index == fits_device)
		return by_index | by_device;
	return fits_index ? by_index : by_device;
}

uint64_t gpu_ids_parse(const char *text)
{
	uint64_t ids = 0;

	while (isdigit((unsigned char)*text)) {
		char *rest;
		uint64_t first = strtoull(text, &rest, 10), last = first;

		if (rest[0] == '-' && isdigit((unsigned char)rest[1]))
			last = strtoull(rest + 1, &rest, 10);
		for (uint64_t id = first; id <= MIN(last, ID_LIMIT); id++)
			ids |= GPU_BIT(id);
		text = rest + (*rest == ',');
	}
	return ids;
}

bool gpu_process_is_negligible(bool graphics_only, uint64_t memory_bytes, uint64_t total_bytes)
{
	return graphics_only &&
		(memory_bytes == NO_VALUE || memory_bytes < total_bytes / NEGLIGIBLE_PARTS);
}

void gpu_users_add(struct gpu_users *users, double utilization, uint64_t memory_bytes)
{
	users->count++;
	users->utilization += utilization;
	users->memory_bytes = memory_bytes == NO_VALUE || users->memory_bytes == NO_VALUE ?
		NO_VALUE :
		users->memory_bytes + memory_bytes;
}

struct gpu_portion gpu_portion_of(struct gpu_users device, struct gpu_users own,
				  struct gpu_users others)
{
	struct gpu_portion portion = { own.utilization > 1 ? 1 : own.utilization, own.memory_bytes,
				       .power_share = 1 };
	double busy = own.utilization + others.utilization;

	if (others.count > 0) {
		portion.power_share = busy > 0 ?
			own.utilization / busy :
			(double)own.count / (double)(own.count + others.count);
		return portion;
	}
	/* The device's figure has processes that came and went, and theirs cover more time. */
	if (own.count > 0)
		portion.utilization = fmax(device.utilization, portion.utilization);
	else
		portion.utilization = device.utilization;
	if (own.memory_bytes == NO_VALUE)
		portion.memory_bytes = device.memory_bytes;
	return portion;
}

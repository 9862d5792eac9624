// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "gpu/drm_client.h"

/* Kernels give memory under some of these, and the first that is there is the best. */
static const char *const memory_keys[] = { "resident-", "memory-", "total-" };

static const struct drm_engine *find_engine(const struct drm_client *client, const char *name)
{
	for (size_t i = 0; i < client->engine_count; i++)
		if (streq(client->engines[i].name, name))
			return &client->engines[i];
	return NULL;
}

static struct drm_engine *engine_named(struct drm_client *client, const char *name)
{
	static struct drm_engine ignored;
	const struct drm_engine *known = find_engine(client, name);
	struct drm_engine *engine = &client->engines[client->engine_count];

	if (known)
		return &client->engines[known - client->engines];
	if (client->engine_count == DRM_ENGINES_LIMIT || strlen(name) >= sizeof(engine->name))
		return &ignored;
	client->engine_count++;
	memcpy(engine->name, name, strlen(name) + 1);
	return engine;
}

/* Not "gtt", "system" or "cpu", which are the host's. */
static void add_memory(const char *key, const char *value, uint64_t *sums)
{
	for (size_t i = 0; i < ARRAY_SIZE(memory_keys); i++) {
		const char *region = skip_prefix(key, memory_keys[i]);
		uint64_t amount;
		char *unit;

		if (!region || (!skip_prefix(region, "vram") && !skip_prefix(region, "local")))
			continue;
		amount = strtoull(value, &unit, 10);
		amount *= streq(unit, " KiB") ? KIB : streq(unit, " MiB") ? MIB : 1;
		sums[i] = (sums[i] == NO_VALUE ? 0 : sums[i]) + amount;
	}
}

static void take_line(struct drm_client *client, const char *key, const char *value, uint64_t *sums)
{
	uint64_t number = strtoull(value, NULL, 10);

	if (streq(key, "pdev"))
		snprintf(client->pci, sizeof(client->pci), "%s", value);
	else if (streq(key, "client-id"))
		client->id = number;
	else if (skip_prefix(key, "engine-capacity-"))
		engine_named(client, key + strlen("engine-capacity-"))->capacity = number;
	else if (skip_prefix(key, "engine-") || skip_prefix(key, "cycles-"))
		engine_named(client, strchr(key, '-') + 1)->busy = number;
	else if (skip_prefix(key, "total-cycles-"))
		engine_named(client, key + strlen("total-cycles-"))->total = number;
	else
		add_memory(key, value, sums);
}

void drm_client_parse(const char *fdinfo, struct drm_client *ret)
{
	uint64_t sums[ARRAY_SIZE(memory_keys)] = { NO_VALUE, NO_VALUE, NO_VALUE };
	AUTO_FREE char *text = xstrdup(fdinfo);

	*ret = (struct drm_client){ .id = NO_VALUE, .memory_bytes = NO_VALUE };
	for (char *rest = text, *value; (value = strsep(&rest, "\n"));) {
		const char *key = skip_prefix(strsep(&value, ":"), "drm-");

		if (key && value)
			take_line(ret, key, value + strspn(value, " \t"), sums);
	}
	for (size_t i = 0; i < ARRAY_SIZE(sums) && ret->memory_bytes == NO_VALUE; i++)
		ret->memory_bytes = sums[i];
}

double drm_client_utilization(struct drm_client *now, const struct drm_client *before,
			      uint64_t interval_ns)
{
	static const struct drm_engine unused; /* amdgpu leaves an engine out until it has run */
	double most = 0;

	for (struct drm_engine *engine = now->engines; engine < now->engines + now->engine_count;
	     engine++) {
		const struct drm_engine *old = find_engine(before, engine->name) ?: &unused;
		uint64_t whole =
			engine->total ? subtract_or_zero(engine->total, old->total) : interval_ns;

		engine->busy = MAX(engine->busy, old->busy);
		if (whole)
			most = MAX(most,
				   (double)(engine->busy - old->busy) / whole /
					   MAX(engine->capacity, 1));
	}
	return MIN(most, 1);
}

static bool has_run(const struct drm_client *client, const char *name)
{
	const struct drm_engine *engine = find_engine(client, name);

	return engine && engine->busy;
}

bool drm_client_has_drawn(const struct drm_client *client)
{
	return has_run(client, "gfx") || has_run(client, "render") || has_run(client, "rcs");
}

bool drm_client_has_computed(const struct drm_client *client)
{
	return has_run(client, "compute") || has_run(client, "ccs");
}

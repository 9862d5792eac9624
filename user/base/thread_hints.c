// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/thread_hints.h"

#include "base/util.h"

/* What was set, as "2,OMP_NUM_THREADS,GOMAXPROCS", so that a job inside knows it for ours. */
#define MARK "BALLAST_THREAD_HINTS"

static const struct hint {
	const char *name;
	const char *yields_to[2]; /* the same library reads these too */
} hints[] = {
	{ .name = "OMP_NUM_THREADS" },
	{ "OPENBLAS_NUM_THREADS", { "OMP_NUM_THREADS", "GOTO_NUM_THREADS" } },
	{ "MKL_NUM_THREADS", { "OMP_NUM_THREADS" } },
	{ "BLIS_NUM_THREADS", { "OMP_NUM_THREADS" } },
	{ "NUMEXPR_NUM_THREADS", { "OMP_NUM_THREADS", "NUMEXPR_MAX_THREADS" } },
	/* Without it, numexpr refuses more than 64. */
	{ "NUMEXPR_MAX_THREADS", { "OMP_NUM_THREADS", "NUMEXPR_NUM_THREADS" } },
	{ .name = "NUMBA_NUM_THREADS" },
	{ .name = "PYTHON_CPU_COUNT" },
	{ .name = "GOMAXPROCS" },
	/* JULIA_NUM_THREADS would give threads to a program that expects none. */
	{ .name = "JULIA_CPU_THREADS" },
	{ .name = "RAYON_NUM_THREADS" },
};

static void drop_inherited(void)
{
	AUTO_FREE char *mark = xstrdup(getenv(MARK) ?: "");
	char *rest = mark;
	const char *value = strsep(&rest, ",");

	while (rest) {
		const char *name = strsep(&rest, ",");
		const char *current = getenv(name);

		if (current && streq(current, value))
			unsetenv(name);
	}
	unsetenv(MARK);
}

static bool is_users(const char *name, const char *script)
{
	return name && (getenv(name) || strstr(script ?: "", name));
}

void thread_hints_export(uint64_t threads, const char *script)
{
	AUTO_FREE char *value = xasprintf("%" PRIu64, threads);
	AUTO_FREE char *mark = xstrdup(value);
	bool wanted[ARRAY_SIZE(hints)];

	drop_inherited();
	if (threads == 0)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(hints); i++)
		wanted[i] = !getenv(hints[i].name) && !is_users(hints[i].yields_to[0], script) &&
			!is_users(hints[i].yields_to[1], script);
	for (size_t i = 0; i < ARRAY_SIZE(hints); i++) {
		if (!wanted[i])
			continue;
		setenv(hints[i].name, value, 1);
		REPLACE_PTR(mark, xasprintf("%s,%s", mark, hints[i].name));
	}
	setenv(MARK, mark, 1);
}

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Where each limit is written. To add one, see docs/internals/code.md. */

#include "base/units.h"
#include "policy/limits.h"

struct limit_kind {
	const char *controller;
	const char *v2_file, *v1_file; /* NULL: there it is left to systemd */
	const char *property; /* of a systemd slice; NULL: slices cannot have it */
	uint64_t property_scale;
	struct short_text (*format)(uint64_t value);
};

extern const struct limit_kind limit_kinds[LIMIT_COUNT];

/* On this node. */
const char *limit_file(enum limit limit);

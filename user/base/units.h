/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Numbers as people write and read them. A parser's error quotes the text and shows a good one. */

#include "base/error.h"

#define SIZE_LIMIT_BYTES (GIB * 1024 * 1024) /* 1 PiB */
#define DURATION_LIMIT_NS (NS_PER_SEC * 86400 * 3650) /* ten years */
#define WATTS_LIMIT 1e15
#define SHARE_WATTS_LIMIT 1e7 /* one node's part of a cluster's budget */

/* Reads digits with an optional fraction, and nothing else strtod takes. Returns the rest, or NULL.
 */
const char *scan_decimal(const char *text, long double *ret);

int parse_integer(const char *text, int64_t min, int64_t max, int64_t *ret, struct error *error);
int parse_number(const char *text, double min, double max, double *ret, struct error *error);
int parse_boolean(const char *text, bool *ret, struct error *error);

/* UNLIMITED or INFINITE, in any letter case. */
bool means_unlimited(const char *text);

/* 512M, 1.5G, 2GiB. All are binary, a bare number is MiB, and fractions round up to a byte. */
int parse_size(const char *text, uint64_t *ret_bytes, struct error *error);

/*
 * 500ms, 30s, 5m, 2h, 7d, 1h30m, and Slurm's M:S, H:M:S, D-H, D-H:M and D-H:M:S. A bare number is
 * seconds; UNLIMITED and INFINITE give NO_VALUE.
 */
int parse_duration(const char *text, uint64_t *ret_ns, struct error *error);

/* Whether it is a number with no unit, other than 0, which needs none. */
bool is_bare_number(const char *text);

/* 450, 450W, 1.5kW, 2MW. */
int parse_watts(const char *text, double *ret, struct error *error);

/* Returned by value, so that format_size(n).text can be an argument. NO_VALUE is "-". */
struct short_text {
	char text[32];
};

struct short_text format_size(uint64_t bytes); /* 200M, 1.5G */
struct short_text format_duration(uint64_t ns); /* 250ms, 12.5s, 3m05s, 2h10m, 3d04h */
struct short_text format_khz(uint64_t khz); /* 800MHz, 2.4GHz */
struct short_text format_watts(double watts); /* 72.5 W, 61600 W; NAN is "-" */
struct short_text format_mw(int64_t mw); /* the same, from milliwatts */
struct short_text format_joules(double joules); /* 850 J, 12.5 kJ, 3.2 MJ */

static inline uint64_t round_up_to_mib(uint64_t bytes)
{
	return (bytes + MIB - 1) / MIB;
}

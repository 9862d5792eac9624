/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include <stdint.h>

/* Every deadline and interval uses this clock, which is also BPF's. It restarts with the node. */
uint64_t monotonic_ns(void);

/* Nanoseconds since the epoch: for showing to people only, since it can step. */
uint64_t realtime_ns(void);

/* When the node started, in real time. It moves only when the clock is stepped. */
int64_t boot_time_ns(void);

static inline uint64_t earlier(uint64_t a_ns, uint64_t b_ns)
{
	return a_ns < b_ns ? a_ns : b_ns;
}

struct boot_id {
	char text[37];
};

/* Tells whether something stored was stored since the node last started. */
int boot_id_read(struct boot_id *ret);

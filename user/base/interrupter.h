/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Cuts short the waits inside one thread's system calls, with a signal every few milliseconds. */

#include <time.h>

#include "base/util.h"

/* For the calling thread. timer_delete() frees it. */
int interrupter_new(timer_t *ret);

/* It leaves errno alone. */
void interrupt_waits(timer_t interrupter, bool on);

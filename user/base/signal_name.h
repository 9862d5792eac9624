/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

/* Such as "TERM", or NULL if it has no name. glibc has this only from 2.32, as sigabbrev_np(). */
const char *signal_name(int number);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One line to standard error, with control characters escaped, and a priority under journald. */

#include <syslog.h>

#include "base/util.h"

void log_line(int priority, const char *format, ...) PRINTF_LIKE(2);

#define log_info(...) log_line(LOG_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_ERR, __VA_ARGS__)

/* Logs the message with the description of r, a negative errno, and returns r. */
int log_errno(int r, const char *format, ...) PRINTF_LIKE(2);

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/log.h"

#include <stdarg.h>

#include "base/host.h"
#include "base/text.h"

#define LINE_MAX_BYTES 2048

void log_line(int priority, const char *format, ...)
{
	char message[LINE_MAX_BYTES];
	AUTO_FREE char *printable = NULL;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	printable = text_printable(message);
	host.log(priority, printable);
}

int log_errno(int r, const char *format, ...)
{
	char message[LINE_MAX_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	log_error("%s: %s", message, strerror(-r));
	return r;
}

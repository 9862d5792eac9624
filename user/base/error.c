// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/error.h"

#include <stdarg.h>

void error_format(struct error *error, const char *format, ...)
{
	struct error fresh; /* the old text may be one of the arguments */
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fresh.text, sizeof(fresh.text), format, arguments);
	va_end(arguments);
	*error = fresh;
}

void error_prefix(struct error *error, const char *format, ...)
{
	char prefix[sizeof(error->text) / 2];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(prefix, sizeof(prefix), format, arguments);
	va_end(arguments);
	error_format(error, "%s%s", prefix, error->text);
}

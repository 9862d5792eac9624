// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/log.h"

#include <stdarg.h>
#include <sys/stat.h>

#include "base/text.h"

#define LINE_MAX_BYTES 2048

static bool stderr_is_journal(void)
{
	const char *stream = getenv("JOURNAL_STREAM");
	char identity[48];
	struct stat status;

	if (!stream || fstat(STDERR_FILENO, &status) < 0)
		return false;
	snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev,
		 (uintmax_t)status.st_ino);
	return streq(stream, identity);
}

void log_line(int priority, const char *format, ...)
{
	char message[LINE_MAX_BYTES];
	AUTO_FREE char *printable = NULL;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	printable = text_printable(message);
	if (stderr_is_journal())
		fprintf(stderr, "<%d>%s\n", priority, printable);
	else
		fprintf(stderr, "%s: %s%s\n", program_invocation_short_name,
			priority == LOG_WARNING ? "warning: " : "", printable);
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

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause

#include "cli/admin/doctor_checks.h"

const char *const verdict_names[] = { "ok", "warning", "failed" };

void doctor_find(struct doctor *doctor, enum verdict verdict, const char *remedy,
		 const char *format, ...)
{
	json_t *finding = json_object();
	AUTO_FREE char *message = NULL;
	va_list values;

	va_start(values, format);
	message = xvasprintf(format, values);
	va_end(values);
	json_put_text(finding, "check", doctor->check);
	json_put_text(finding, "result", verdict_names[verdict]);
	json_put_text(finding, "message", message);
	json_put_text(finding, "remedy", remedy);
	json_array_append_new(doctor->findings, finding);
}

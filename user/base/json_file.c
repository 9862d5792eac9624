// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/json_file.h"

#include "base/log.h"
#include "base/units.h"

#define FILE_LIMIT_BYTES (64 * MIB)

json_t *json_read_file(const char *path)
{
	AUTO_FREE char *text = NULL;
	int r = file_read(path, FILE_LIMIT_BYTES, &text, NULL);

	if (r == -EFBIG)
		log_warning("%s is not read: it is larger than the limit of %s", path,
			    format_size(FILE_LIMIT_BYTES).text);
	return r < 0 ? NULL : json_loads(text, 0, NULL);
}

json_t *json_read_versioned(const char *path, int version)
{
	AUTO_JSON json_t *stored = json_read_file(path);

	return json_get_int(stored, "version") == version ? TAKE_PTR(stored) : NULL;
}

int json_write_file(const char *path, const json_t *value, mode_t mode, enum durability durability)
{
	AUTO_FREE char *line = json_line(value);

	return file_replace(path, line, mode, durability);
}

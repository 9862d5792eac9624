// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "cli/node/guard.h"

#include "command/view.h"

char *describe_guard(const json_t *status)
{
	const json_t *guard = json_object_get(status, "guard"), *culprit;
	const json_t *culprits = json_object_get(guard, "culprits");
	int64_t hidden = json_get_int(guard, "held") + json_get_int(guard, "frozen") -
		(int64_t)json_array_size(culprits);
	bool in_trouble = json_get_bool(guard, "trouble");
	char *text;
	size_t i;

	if (!json_get_bool(guard, "enforce"))
		return in_trouble ? xstrdup("NOT ENFORCED, and the node is short of memory; "
					    "ballast events says who is at fault") :
				    NULL;
	text = xasprintf("keeps %s available%s", field_size(guard, "reserve_bytes").text,
			 in_trouble ? "; the node is short of memory" : "");
	json_array_foreach(culprits, i, culprit)
		REPLACE_PTR(text,
			    xasprintf("%s; %s is %s, with %s in memory and %s in swap", text,
				      field_text(culprit, "name"), field_text(culprit, "state"),
				      field_size(culprit, "anon_bytes").text,
				      field_size(culprit, "swap_bytes").text));
	if (hidden > 0)
		REPLACE_PTR(
			text,
			xasprintf("%s; %" PRId64 " of other users' held or frozen", text, hidden));
	return text;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "command/period.h"

#include <math.h>

#include "base/moment.h"

int option_moment(const struct arguments *arguments, const char *name, double *ret_seconds,
		  struct error *error)
{
	const char *text = option_text(arguments, name);
	int r;

	*ret_seconds = NAN;
	r = text ? parse_moment(text, time(NULL), ret_seconds, error) : 0;
	if (r < 0)
		error_prefix(error, "--%s: ", name);
	return r;
}

int option_period(const struct arguments *arguments, struct period *ret, struct error *error)
{
	int r = option_moment(arguments, "since", &ret->since, error) ?:
		option_moment(arguments, "until", &ret->until, error);

	if (r == 0 && ret->since > ret->until)
		return error_set(error, -EINVAL,
				 "--since is later than --until; swap them, or give their days");
	return r;
}

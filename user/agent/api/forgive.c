// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/api/handlers.h"
#include "agent/sources/login_status.h"

int handle_forgive(struct call *call)
{
	int64_t uid = -1;
	int r = call_integer(call, "uid", 0, UINT32_MAX - 1, &uid);

	if (r >= 0 && uid < 0)
		r = error_set(&call->error, -EINVAL, "give the \"uid\" of the user to forgive");
	if (r >= 0)
		r = logins_forgive(call->agent, uid, &call->error);
	if (r < 0)
		return r;
	call->result = json_pack("{s:I, s:b}", "uid", (json_int_t)uid, "forgiven", r);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent/node/errno_name.h"

#include "base/util.h"

#define NAMED(name) [name] = #name

static const char *const names[] = {
	NAMED(EACCES), NAMED(EAGAIN), NAMED(EBUSY),	 NAMED(EEXIST), NAMED(EINTR),
	NAMED(EINVAL), NAMED(EIO),    NAMED(ENODATA),	 NAMED(ENODEV), NAMED(ENOENT),
	NAMED(ENOMEM), NAMED(ENOSPC), NAMED(EOPNOTSUPP), NAMED(EPERM),	NAMED(ERANGE),
	NAMED(EROFS),  NAMED(ESRCH),
};

const char *errno_name(int number)
{
	return (size_t)number < ARRAY_SIZE(names) && names[number] ? names[number] :
								     strerror(number);
}

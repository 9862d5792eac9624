// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "policy/outcome.h"

#include <sys/wait.h>

enum outcome outcome_of(const struct ending *ending)
{
	if (ending->status == 0 || !ending->has_command)
		return OUTCOME_COMPLETED;
	if (ending->oom_kills)
		return OUTCOME_OUT_OF_MEMORY;
	if (ending->status == NO_VALUE)
		return ending->launched ? OUTCOME_UNKNOWN : OUTCOME_COMPLETED;
	return WIFSIGNALED(ending->status) ? OUTCOME_SIGNALLED : OUTCOME_FAILED;
}

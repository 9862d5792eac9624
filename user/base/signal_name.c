// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "base/signal_name.h"

#include <signal.h>

#include "base/util.h"

#define NAMED(name) [SIG##name] = #name

static const char *const names[] = {
	NAMED(HUP),  NAMED(INT),    NAMED(QUIT), NAMED(ILL),	NAMED(TRAP), NAMED(ABRT),
	NAMED(BUS),  NAMED(FPE),    NAMED(KILL), NAMED(USR1),	NAMED(SEGV), NAMED(USR2),
	NAMED(PIPE), NAMED(ALRM),   NAMED(TERM), NAMED(STKFLT), NAMED(CHLD), NAMED(CONT),
	NAMED(STOP), NAMED(TSTP),   NAMED(TTIN), NAMED(TTOU),	NAMED(URG),  NAMED(XCPU),
	NAMED(XFSZ), NAMED(VTALRM), NAMED(PROF), NAMED(WINCH),	NAMED(POLL), NAMED(PWR),
	NAMED(SYS),
};

const char *signal_name(int number)
{
	return (size_t)number < ARRAY_SIZE(names) ? names[number] : NULL;
}

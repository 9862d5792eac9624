/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "agent/control/scheduler.h"

/*
 * A round sees only a few of an array's waiting tasks. If it serves them all, it may have given a
 * lesser job what the next ones should get. The array then wants to offer twice as many, and the
 * round is to be run again in place of following its orders.
 */
bool arrays_want_offers(const struct round *round);

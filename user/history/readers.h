/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Each client is answered on a thread of its own, so that none holds up another or the recorder. */

#include "history/recorder.h"

struct readers;

struct readers *readers_new(const char *path);

/* Cuts off the clients that are still being answered. */
void readers_free(struct readers *readers);

/* Takes over both the agent's message and the client's connection. */
void readers_serve(struct readers *readers, json_t *message, int fd, const char *warning);

/* Readable once a thread has found the database damaged; the second tells if it is still the same.
 */
int readers_alarm_fd(const struct readers *readers);
bool readers_found_damage(struct readers *readers);

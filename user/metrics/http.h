/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include "base/error.h"

struct http_server;

/* Serves /metrics, at the address that the text gives, from a thread of its own. */
int http_start(const char *text, bool with_jobs, struct http_server **ret, struct error *error);
void http_stop(struct http_server *server);

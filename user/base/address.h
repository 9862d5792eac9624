/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

#define ADDRESS_TEXT_BYTES 64

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* 127.0.0.1:9753 or [::1]:9753; :9753 is [::]:9753. No name is looked up. */
int parse_address(const char *text, union address *ret, struct error *error);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Endpoints, under [cluster]: etcd's client URLs. */

#include "config/settings.h"

/* Appends each, without its final slash. The caller frees them, after a failure too. */
int endpoints_parse(const struct cluster_settings *settings, char ***urls, size_t *count,
		    struct error *error);

/* For messages: a URL may begin with USER:PASSWORD@. The caller frees it. */
char *url_without_password(const char *url);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* etcd's JSON gateway carries keys and values this way. The caller frees each result. */

char *base64_encode(const char *text);

/* Stops at the padding, or at anything else that is not a digit. */
char *base64_decode(const char *encoded);

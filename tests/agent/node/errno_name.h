/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

/* Such as "EIO". glibc has this only from 2.32, as strerrorname_np(). A rare one is given in words.
 */
const char *errno_name(int number);

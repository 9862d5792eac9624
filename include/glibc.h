/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/*
 * The Makefile includes this before every file. From glibc 2.38, _GNU_SOURCE makes strtol() and
 * scanf() call new symbols that also read "0b101", and the program then starts on no older glibc.
 */

#include <features.h>

#undef __GLIBC_USE_C2X_STRTOL
#undef __GLIBC_USE_C23_STRTOL
#define __GLIBC_USE_C2X_STRTOL 0
#define __GLIBC_USE_C23_STRTOL 0

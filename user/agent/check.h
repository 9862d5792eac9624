/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once

/* ballastd --check. A NULL path is the default one. Returns the exit status. */
int check_settings_file(const char *path);

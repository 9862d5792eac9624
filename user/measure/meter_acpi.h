/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* Finds the ACPI power meters, and which of them add up. */

#include "measure/meter.h"

/* Appends a meter for each sum, the widest first. The error says why none works, if so. */
void meter_acpi_list(const char *sysfs_root, struct meter_list *list, struct error *error);

/* The longest averaging interval that the meter's parts claim. */
uint64_t meter_acpi_interval_ns(const struct meter *meter);

/* The sum of its parts. */
int meter_acpi_read(const struct meter *meter, double *ret_watts, struct error *error);

/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
#pragma once
/* One etcd user and its role, through etcd's API for them. */

#include "cluster/login.h"

#define ROOT_USER "root"

struct account {
	char *name; /* of the user, and of its role */
	char *file; /* of its password, inside the directory of them */
	json_t *permissions; /* as role_permissions() gives them; NULL for root, whose role is
				etcd's */
	char *password; /* NULL: the user keeps the one that it has */
	bool exists;
};

/* Sets `exists` in each. */
int accounts_find(struct login *root, struct account *accounts, size_t count, struct error *error);

/*
 * Each of these makes what is missing, takes away what is more, and sets *changed if it did either.
 * While authentication is off a password cannot be checked, so it is set, and that does not count.
 */
int account_set_role(struct login *root, const struct account *account, bool *changed,
		     struct error *error);
int account_set_user(struct login *root, const struct account *account, bool *changed,
		     struct error *error);

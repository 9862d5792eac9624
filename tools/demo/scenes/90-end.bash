# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
scene 'That was ballast'
say 'Nothing on your machine was changed. For a prompt in this guest: make shell'

/* SPDX-License-Identifier: MIT */
/* The start of a helper that runs OpenSSL. */
#pragma once

/* Starts OpenSSL and confines the process; or dies, with `helper` as the message's subject. */
void startup_confine(const char *helper);

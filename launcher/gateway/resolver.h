/* SPDX-License-Identifier: MIT */
/* The box's DNS server. It forwards nothing: the supervisor says which names exist. */
#pragma once

/* Each takes `fd`, or dies. */
void resolver_add_udp(int fd);
void resolver_add_tcp(int fd);

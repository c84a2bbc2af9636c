/* SPDX-License-Identifier: MIT */
/* Where plan/browser_trust puts the files that the libraries of nss/ open in the box. */
#pragma once

#define NSS_MODULE_NAME "agentjail"
#define NSS_MODULE "/run/agentjail/nss/ca.so"
#define NSS_SYSTEM_ROOTS "/run/agentjail/nss/system-roots.so"
#define NSS_RUN_CA "/run/agentjail/ca.pem"

/* SPDX-License-Identifier: MIT */
/* The file server holds a descriptor for each file that the guest's kernel has cached. */
#pragma once

#include <stdint.h>

/* Keeps that cache well within `open_files`, for ever. */
_Noreturn void shrinker_main(uint64_t open_files);

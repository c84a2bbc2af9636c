/* SPDX-License-Identifier: MIT */
/* The passwords that `mvn --encrypt-password` makes, in Maven 3. Pure. */
#pragma once

#include <stdbool.h>

/* The key of the master password, which is the key of the others. */
#define MAVEN_CIPHER_MASTER_KEY "settings.security"

/* Whether `password` has the form "{BASE64}", which may have notes around it. */
bool maven_cipher_is_encrypted(const char *password);
/* The plain text, which the caller owns; or NULL. */
char *maven_cipher_decrypt(const char *password, const char *key);

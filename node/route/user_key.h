/* Finds a key of the user's own with which a login to a host that shares home will succeed. */
#pragma once

#include "lib/util/error.h"

/* The default keys in ~/.ssh, the cheapest first. */
#define SR_USUAL_KEYS "id_ed25519", "id_ecdsa", "id_rsa"

/* The text of the first default private key that has no passphrase and that authorized_keys
 * admits to any command from anywhere, or NULL. */
char *sr_user_key_find(const char *home, struct sr_error *err);

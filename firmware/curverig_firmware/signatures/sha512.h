/* SHA-512 (FIPS 180-4) of what fits one block, which is all that Ed25519 hashes for a message of 32 bytes. */
#pragma once

#include <stdint.h>

#define SHA512_BYTES 64
#define SHA512_PART_BYTES 32

/* Hashes up to three parts, joined. Those left over are null. Constant-time; the digest may overlap any. */
void sha512(uint8_t *digest, const uint8_t *first, const uint8_t *second, const uint8_t *third);

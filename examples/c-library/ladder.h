/* A small X25519 library, which knows nothing of curverig. */
#pragma once

#include <stdint.h>

/* Takes 32 little-endian bytes of each. */
void ladder_x25519(uint8_t *shared, const uint8_t *secret, const uint8_t *peer);

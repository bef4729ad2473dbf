/*
 * The prime field under the curve formulas, which each architecture fills in.
 *
 * An element is FIELD_BYTES little-endian bytes that stand for value * radix mod p. The recipe
 * names the radix: 1 for plain residues, 2^256 for Montgomery's, 2^96 for a range-shifted P-192.
 * Elements need not be fully reduced. A field chooses their range, which must hold every number
 * below p (for X25519 and X448, every number of p's bit length) and every result of its routines.
 *
 * One exception allows an addition that does not reduce: in the Montgomery and Edwards formulas,
 * a result of fe_add goes only into fe_mul, fe_sqr, fe_sub, fe_cswap and fe_lookup.
 *
 * All routines follow the C calling convention and are constant-time. A result may be any operand.
 */
#pragma once

#include <stdint.h>

#include "curve_parameters.h"

/* ARM11 moves two registers a cycle only at addresses that are multiples of 8. */
#if defined(__arm__) && !defined(__thumb__) && FIELD_BYTES % 8 == 0
#define FIELD_ALIGNMENT 8
#else
#define FIELD_ALIGNMENT _Alignof(unsigned)
#endif

#define FIELD_WORDS (FIELD_BYTES / sizeof(unsigned))

typedef union {
    _Alignas(FIELD_ALIGNMENT) uint8_t byte[FIELD_BYTES];
    unsigned word[FIELD_WORDS];
} fe;

void fe_add(fe *r, const fe *a, const fe *b);
void fe_sub(fe *r, const fe *a, const fe *b);

/* r = a * b / radix, and r = a * a / radix. */
void fe_mul(fe *r, const fe *a, const fe *b);
void fe_sqr(fe *r, const fe *a);

/* r = a * FIELD_SMALL_CONSTANT, which is |(A + 2) / 4| or |d|. Not for Weierstrass curves, nor a full-size d. */
void fe_cmul(fe *r, const fe *a);

/* r = a mod p, from 0 to p - 1. */
void fe_canonical(fe *r, const fe *a);

/* The rest have weak definitions in C. A field that defines its own replaces them. */

/* r = radix^2 / a, and 0 where a is 0 mod p. */
void fe_inv(fe *r, const fe *a);

/* Exchanges a and b if mask is all ones, and not if it is 0. */
void fe_cswap(fe *a, fe *b, unsigned mask);

/* r = table[index], reading all `count` entries. 1 <= count <= 33, and r is outside the table. */
void fe_lookup(fe *r, const fe *table, unsigned count, unsigned index);

/* Ed25519 (RFC 8032, section 5.1) over the signed windows. The verifier has no secret, and branches freely. */
#include <stddef.h>

#include "ed25519_points.h"
#include "scalars.h"
#include "sha512.h"

_Static_assert(CURVE_BYTES == SHA512_PART_BYTES && MESSAGE_BYTES == SHA512_PART_BYTES, "what is hashed has 32 bytes");

/* As a little-endian number, a digest is low + high * R. */
typedef union {
    uint8_t byte[SHA512_BYTES];
    struct {
        residue low, high;
    };
} digest;

/* r = the hash of these parts, modulo the order. r may be one of them. */
NO_INLINE void hash_to_residue(residue *r, const uint8_t *first, const uint8_t *second, const uint8_t *third)
{
    digest hash;
    sha512(hash.byte, first, second, third);
    order_reduce(&hash.low, &hash.low);
    order_times_radix(&hash.high, &hash.high);
    order_add(r, &hash.low, &hash.high);
}

/* Gives the clamped scalar modulo the order in `low`, and the nonce's prefix in `high`. */
NO_INLINE void expand_key(digest *key, const uint8_t *secret_key)
{
    CURVERIG_BEGIN("input");
    for (unsigned i = 0; i < CURVE_BYTES; i++)
        key->byte[i] = secret_key[i];
    CURVERIG_END("input");
    sha512(key->byte, key->byte, NULL, NULL);
    key->byte[0] &= -CURVE_COFACTOR;
    key->byte[LAST_BYTE] = (key->byte[LAST_BYTE] & 0x3f) | 0x40;
    order_reduce(&key->low, &key->low);
}

/* p = k * (p->x, p->y), for k below the order. */
NO_INLINE void multiply_affine(extended *p, const residue *k)
{
    secret_scalar scalar;
    scalar_from_residue(&scalar, k);
    multiply(p, &scalar);
}

/* Writes k * the base point, for k below the order. */
NO_INLINE void encode_multiple(uint8_t *wire, const residue *k)
{
    extended p;
    load_base(&p.x, &p.y);
    multiply_affine(&p, k);
    encode_point(wire, &p);
}

int curverig_keygen(uint8_t *public_key, const uint8_t *secret_key)
{
    digest key;
    expand_key(&key, secret_key);
    encode_multiple(public_key, &key.low);
    return 0;
}

/* The public key is trusted. Signing one message under two of them gives the secret key away. */
int curverig_sign(uint8_t *signature, const uint8_t *secret_key, const uint8_t *public_key, const uint8_t *message)
{
    digest key;
    residue *nonce = &key.high, s;
    expand_key(&key, secret_key);
    hash_to_residue(nonce, key.high.byte, message, NULL);
    encode_multiple(signature, nonce);

    CURVERIG_BEGIN("output");
    hash_to_residue(&s, signature, public_key, message);
    order_times_radix(&s, &s);
    CURVERIG_END("output");
    order_mul(&s, &s, &key.low);
    CURVERIG_BEGIN("output");
    order_add(&s, &s, nonce);
    for (unsigned i = 0; i < CURVE_BYTES; i++)
        signature[CURVE_BYTES + i] = s.byte[i];
    CURVERIG_END("output");
    return 0;
}

/* p -= q, for any points. Destroys q. */
NO_INLINE void subtract_point(extended *p, extended *q)
{
    fe table[CACHED_SIZE][TABLE_SIZE], cached[CACHED_SIZE];
    fe_mul(&q->e, &q->e, &q->h);
    cache(table, 0, q);
    for (unsigned part = 0; part < CACHED_SIZE; part++)
        fe_copy(cached + part, table[part]);
    fe_mul(&p->e, &p->e, &p->h);
    add_cached(p, cached, ~0u);
}

static uint8_t is_below_order(const uint8_t *little_endian)
{
    unsigned i = LAST_BYTE;
    while (i > 0 && little_endian[i] == curve_order[i])
        i--;
    return little_endian[i] < curve_order[i];
}

/* By the equation with the cofactor: 8 (S B - k A - R) is the neutral point. */
int curverig_verify(const uint8_t *signature, const uint8_t *public_key, const uint8_t *message)
{
    extended sum, term;
    residue k;
    if (!is_below_order(signature + CURVE_BYTES) || decode_point(&term, public_key))
        return 1;

    hash_to_residue(&k, signature, public_key, message);
    multiply_affine(&term, &k);
    residue_from_little_endian(&k, signature + CURVE_BYTES, CURVE_BYTES);
    load_base(&sum.x, &sum.y);
    multiply_affine(&sum, &k);
    subtract_point(&sum, &term);
    if (decode_point(&term, signature))
        return 1;
    subtract_point(&sum, &term);

    for (unsigned factor = 1; factor < CURVE_COFACTOR; factor *= 2)
        double_point(&sum, &term.x);
    /* The sum is now in the group of prime order, where only the neutral point has x = 0. */
    return !fe_zero_mask(&sum.x);
}

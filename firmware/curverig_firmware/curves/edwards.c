/*
 * a x^2 + y^2 = 1 + d x^2 y^2 for a = -1 or 1, by regular signed windows in the extended coordinates
 * of Hisil, Wong, Carter and Dawson.
 *
 * The addition is unified, so the identity and equal points need no care. Where it is not complete,
 * it fails only outside the prime-order group, and then gives all zeros, which stay to the end.
 */
#include "element.h"
#include "scalar.h"

_Static_assert(CURVE_A == -1 || CURVE_A == 1, "the Edwards formulas are for a = -1 or 1");

/* Booth's digits run from -2^(w-1) to 2^(w-1), and need one bit more than the scalar has. */
#define TABLE_SIZE ((1 << (CURVE_WINDOW - 1)) + 1)
#define DIGITS (SCALAR_BITS / CURVE_WINDOW + 1)

/* t = xy / z is e * h. It is left unmultiplied, since only an addition needs it. */
typedef struct {
    fe x, y, z, e, h;
} extended;

/* What an addition needs of its second point: (y - x, y + x, 2z, 2|d|t), or for a = 1 (x, y, z, |d|t). */
enum { CACHED_X, CACHED_Y, CACHED_Z, CACHED_T, CACHED_SIZE };

/* r = a * |d|. */
#ifdef CURVE_FULL_SIZE_D
static const fe curve_d = {{CURVE_FULL_SIZE_D}};
#define multiply_by_d(r, a) fe_mul(r, a, &curve_d)
#else
#define multiply_by_d fe_cmul
#endif

/* Finishes a doubling or an addition that left f and g. g may be p->y. */
ALWAYS_INLINE void multiply_out(extended *p, const fe *f, const fe *g)
{
    fe_mul(&p->x, &p->e, f);
    fe_mul(&p->z, f, g);
    fe_mul(&p->y, g, &p->h);
}

/* 3M + 4S + 6A. */
NO_INLINE void double_point(extended *p, fe *g)
{
    fe *f = &p->z;
    fe_add(&p->e, &p->x, &p->y);
    fe_sqr(&p->e, &p->e);
    fe_sqr(&p->x, &p->x);
    fe_sqr(&p->y, &p->y);
    fe_sqr(f, f);
    fe_add(f, f, f);
#if CURVE_A < 0
    fe_add(&p->h, &p->x, &p->y);
    fe_sub(g, &p->y, &p->x);
    fe_sub(&p->e, &p->e, &p->h);
    fe_sub(f, f, g);
#else
    fe_add(g, &p->x, &p->y);
    fe_sub(&p->h, &p->x, &p->y);
    fe_sub(&p->e, &p->e, g);
    fe_sub(f, g, f);
#endif
    multiply_out(p, f, g);
}

/* p += q, or p -= q if `negate` is all ones. p->e holds t. Destroys q. 7M + 6A, or 8M + 8A for a = 1. */
NO_INLINE void add_cached(extended *p, fe q[CACHED_SIZE], unsigned negate)
{
    fe *qx = q + CACHED_X, *qy = q + CACHED_Y, *f = q + CACHED_Z, *g = q + CACHED_T;
    fe_mul(g, g, &p->e);
    fe_mul(&p->z, &p->z, f);
    fe_sub(f, &p->z, g);
    fe_add(g, &p->z, g);
    /* Negating t, or d, exchanges f and g. */
    fe_cswap(f, g, SMALL_CONSTANT_IS_NEGATIVE ? ~negate : negate);
#if CURVE_A < 0
    fe_cswap(qx, qy, negate);
    fe_sub(&p->e, &p->y, &p->x);
    fe_add(&p->h, &p->y, &p->x);
    fe_mul(qx, qx, &p->e);
    fe_mul(qy, qy, &p->h);
    fe_sub(&p->e, qy, qx);
    fe_add(&p->h, qy, qx);
#else
    fe_negate_if(qx, negate, &p->e);
    fe_add(&p->e, &p->x, &p->y);
    fe_add(&p->h, qx, qy);
    fe_mul(&p->e, &p->e, &p->h);
    fe_mul(qx, qx, &p->x);
    fe_mul(qy, qy, &p->y);
    fe_sub(&p->e, &p->e, qx);
    fe_sub(&p->e, &p->e, qy);
    fe_sub(&p->h, qy, qx);
#endif
    multiply_out(p, f, g);
}

/* p->e holds t. */
NO_INLINE void cache(fe table[CACHED_SIZE][TABLE_SIZE], unsigned index, const extended *p)
{
    fe *t = &table[CACHED_T][index];
    multiply_by_d(t, &p->e);
#if CURVE_A < 0
    fe_sub(&table[CACHED_X][index], &p->y, &p->x);
    fe_add(&table[CACHED_Y][index], &p->y, &p->x);
    fe_add(&table[CACHED_Z][index], &p->z, &p->z);
    fe_add(t, t, t);
#else
    fe_copy(&table[CACHED_X][index], &p->x);
    fe_copy(&table[CACHED_Y][index], &p->y);
    fe_copy(&table[CACHED_Z][index], &p->z);
#endif
}

NO_INLINE void set_identity(extended *p)
{
    fe_set_zero(&p->x);
    fe_set_one(&p->y);
    fe_set_one(&p->z);
    fe_set_zero(&p->e);
}

/* p = k * (p->x, p->y). */
NO_INLINE void multiply(extended *p, const secret_scalar *k)
{
    fe table[CACHED_SIZE][TABLE_SIZE], q[CACHED_SIZE];

    fe_set_one(&p->z);
    fe_mul(&p->e, &p->x, &p->y);
    cache(table, 1, p);
    for (unsigned multiple = 2; multiple < TABLE_SIZE; multiple++) {
        for (unsigned part = 0; part < CACHED_SIZE; part++)
            fe_copy(q + part, &table[part][1]);
        add_cached(p, q, 0);
        fe_mul(&p->e, &p->e, &p->h);
        cache(table, multiple, p);
    }
    set_identity(p);
    cache(table, 0, p);

    for (int position = (DIGITS - 1) * CURVE_WINDOW;; position -= CURVE_WINDOW) {
        unsigned bits = scalar_bits(k, position - 1, CURVE_WINDOW + 1);
        unsigned negative = mask_from_bit(bits >> CURVE_WINDOW);
        unsigned magnitude = (((bits ^ negative) & ((1 << CURVE_WINDOW) - 1)) + 1) >> 1;
        for (unsigned part = 0; part < CACHED_SIZE; part++)
            fe_lookup(q + part, table[part], TABLE_SIZE, magnitude);
        add_cached(p, q, negative);
        if (position == 0)
            break;
        for (unsigned i = 0; i < CURVE_WINDOW; i++)
            double_point(p, q);
        fe_mul(&p->e, &p->e, &p->h);
    }
}

/* Uses z, e and h as scratch. */
static unsigned is_on_curve(extended *p)
{
    fe *left = &p->e, *right = &p->z, *t = &p->h;
    fe_sqr(t, &p->x);
    fe_sqr(left, &p->y);
    fe_mul(right, t, left);
    multiply_by_d(right, right);
    (CURVE_A < 0 ? fe_sub : fe_add)(left, left, t);
    fe_set_one(t);
    (SMALL_CONSTANT_IS_NEGATIVE ? fe_sub : fe_add)(right, t, right);
    fe_sub(t, left, right);
    return fe_zero_mask(t);
}

int curverig_scalarmult(uint8_t *result, const uint8_t *scalar, const uint8_t *point)
{
    secret_scalar k;
    extended p;
    if (fe_load(&p.x, point) || fe_load(&p.y, point + CURVE_BYTES) || !is_on_curve(&p) || scalar_load(&k, scalar))
        return 1;

    multiply(&p, &k);
    fe_inv(&p.e, &p.z);
    CURVERIG_BEGIN("output");
    fe_mul(&p.x, &p.x, &p.e);
    fe_mul(&p.y, &p.y, &p.e);
    fe_store(result, &p.x);
    fe_store(result + CURVE_BYTES, &p.y);
    CURVERIG_END("output");
    return fe_zero_mask(&p.z) & 1;
}

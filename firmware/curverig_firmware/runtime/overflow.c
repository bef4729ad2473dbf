/* What clang calls for a signed 32-bit __builtin_mul_overflow on AVR and the MSP430. Constant-time. */
#include <stdint.h>

__attribute__((weak)) int32_t __mulosi4(int32_t a, int32_t b, int *overflow)
{
    int64_t product = (int64_t)a * b;
    /* The product fits if adding 2^31 leaves its upper half 0. */
    uint32_t upper = (uint64_t)(product + 0x80000000) >> 32;
    /* Clang only tests this against 0. */
    *overflow = (uint16_t)(upper | upper >> 16);
    return product;
}

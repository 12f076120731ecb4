/* descend(depth, bottom) calls `bottom` from under `depth` distinct functions, up to 256, with frames of mixed sizes.
 */
#pragma once

#include "work.h"

typedef void chain_link(int remaining, void (*bottom)(void));
static chain_link *const chain[256];

#define LINK(number)                                                                                                   \
    FRAME static void link_##number(int remaining, void (*bottom)(void)) {                                             \
        volatile char locals[16 + 0x##number % 5 * 24];                                                                \
        locals[0] = 0;                                                                                                 \
        remaining ? chain[remaining - 1](remaining - 1, bottom) : bottom();                                            \
        (void)locals[0];                                                                                               \
    }
#define NAME(number) link_##number,

/* clang-format off */
#define SIXTEEN(each, high) \
    each(high##0) each(high##1) each(high##2) each(high##3) each(high##4) each(high##5) each(high##6) each(high##7) \
    each(high##8) each(high##9) each(high##a) each(high##b) each(high##c) each(high##d) each(high##e) each(high##f)
#define ALL(each) \
    SIXTEEN(each, 0) SIXTEEN(each, 1) SIXTEEN(each, 2) SIXTEEN(each, 3) SIXTEEN(each, 4) SIXTEEN(each, 5) \
    SIXTEEN(each, 6) SIXTEEN(each, 7) SIXTEEN(each, 8) SIXTEEN(each, 9) SIXTEEN(each, a) SIXTEEN(each, b) \
    SIXTEEN(each, c) SIXTEEN(each, d) SIXTEEN(each, e) SIXTEEN(each, f)
/* clang-format on */

ALL(LINK)
static chain_link *const chain[256] = {ALL(NAME)};

INLINED void descend(int depth, void (*bottom)(void)) { chain[depth - 1](depth - 1, bottom); }

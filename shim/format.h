/* records.h, with what cffi cannot parse. */
#pragma once

#include <stdint.h>

#include "calls/records.h"
#include "io/records.h"
#include "memory/records.h"
#include "records.h"
#include "regions/records.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8, "64-bit little-endian only");
_Static_assert(sizeof(struct hs_file_header) == 256, "stored layout");
_Static_assert(sizeof(struct hs_block) == 24, "stored layout");
_Static_assert(sizeof(struct hs_module) == 96, "stored layout");
_Static_assert(sizeof(struct hs_context) == 16, "stored layout");
_Static_assert(sizeof(struct hs_value) == 24, "stored layout");
_Static_assert(sizeof(struct hs_tally) == 96, "stored layout");

// api.h as C sees it: everything that it declares is exported, and nothing else is.
#pragma once

#include <stdint.h>

#pragma GCC visibility push(default)
#include "api.h"
#pragma GCC visibility pop

/* The way from an entry up to the innermost visit that is still on the stack. Walking it also exposes the visits that
 * were left without their exit hook, by longjmp or by an exception. It may run in a signal handler. */
#pragma once

#include "calls/state.h"

enum route_kind {
    ROUTE_WHOLE,    /* it ends in the frame of `outer` */
    ROUTE_FROM_TOP, /* it ends where the stack does, or is too long to follow */
    ROUTE_UNKNOWN,  /* only the unwinder can get past one of its frames */
    ROUTE_NOT_CACHED,
};

struct route {
    enum route_kind kind;
    uint64_t hash;
    uintptr_t cfa;            /* of the entry's own frame */
    struct activation *outer; /* the visits inside this one are over */
    uint32_t check_count;     /* above MOST_CHECKS if checks cannot stand for the route */
    struct stack_check checks[MOST_CHECKS];
};

/* It changes nothing, unless it `may_learn` rules, which needs signals blocked and rules out ROUTE_NOT_CACHED. */
void route_find(const struct calls *self, const struct arrival *arrival, bool may_learn, struct route *route);

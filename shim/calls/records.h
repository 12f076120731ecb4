/* The records of instrumented functions. Like shim/records.h, cffi reads this file too. */

enum hs_visit_limits {
    HS_DEEPEST_VISIT = 1024,       /* frames; what is called from deeper goes under <cut> */
    HS_MOST_VISIT_ROUTES = 250000, /* on one thread; so does what is called by any further route */
};

/* A trace of visits is a row of 32-bit words, not packed, so that its size can be foretold. Each word moves the time on
 * from the block's base by so many nanoseconds, unless it is an entry. */
#define HS_VISIT_ENTRY 0x80000000 /* with the context that is entered now */
#define HS_VISIT_EXIT 0x40000000  /* after this step, the innermost visit ends */
#define HS_LONGEST_VISIT_STEP 0x3fffffff
#define HS_VISIT_WORDS 3 /* a step, an entry and an exit */

/* A file of verdicts is the link-time addresses of a module's excluded functions in ascending order, and then one of
 * these. All have 64 bits. */
#define HS_VERDICTS_WHOLE 0x7fffffffffffff01
#define HS_VERDICTS_WITHOUT_FILES 0x7fffffffffffff02 /* there are rules for files, and it has no debug information */
#define HS_VERDICTS_WITHOUT_NAMES 0x7fffffffffffff03 /* it is stripped */
#define HS_VERDICTS_FAILED 0x7fffffffffffff04

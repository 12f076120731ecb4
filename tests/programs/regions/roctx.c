/* ROCTX's ranges. Prints what the calls return. */
#include "work.h"

int roctxRangePushA(const char *name);
int roctxRangePop(void);
uint64_t roctxRangeStartA(const char *name);
void roctxRangeStop(uint64_t id);

static FRAME void work(void) { burn(0.05); }

int main(void) {
    printf("%d ", roctxRangePushA("outer"));
    printf("%d ", roctxRangePushA("inner"));
    work();
    for (int i = 0; i < 2; i++) printf("%d ", roctxRangePop());
    for (int i = 0; i < 2; i++) {
        uint64_t id = roctxRangeStartA("range");
        printf("%lu ", id);
        roctxRangeStop(id);
    }
    return 0;
}

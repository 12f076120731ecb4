/* A library whose static function is named by -DNAME. */
static volatile int sink;

__attribute__((noinline)) static void NAME(void) { sink++; }

void plugin(void) {
    for (int i = 0; i < 5; i++) NAME();
}

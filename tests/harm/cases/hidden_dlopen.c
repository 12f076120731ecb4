/* Converts text through many character sets, whose modules glibc loads and unloads without dlopen or dlclose.
 * A profiler must unwind through them, and not read one that is gone. */
#include "case.h"
#include <iconv.h>

static const char *const charsets[] = {"ISO-8859-2", "KOI8-R", "UTF-16", "EUC-JP", "CP1252", "UTF-7", "IBM037"};
static char text[1 << 17], converted[1 << 19];

CASE_WORK uint64_t case_work(const char *charset) {
    iconv_t converter = iconv_open(charset, "UTF-8");
    char *from = text, *to = converted;
    size_t left = sizeof text, room = sizeof converted;
    CHECK(converter != (iconv_t)-1 && iconv(converter, &from, &left, &to, &room) == 0 && iconv_close(converter) == 0);
    return room + (unsigned char)converted[100];
}

int main(void) {
    uint64_t sum = 0;
    for (int i = 0; i < COUNT(text); i++) text[i] = (char)('a' + i % 26);
    for (int round = 0; round < 250; round++) sum += case_work(charsets[round % COUNT(charsets)]);
    return done(sum);
}

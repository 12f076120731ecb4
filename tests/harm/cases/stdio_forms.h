/* The body of the stdio cases. */
#include "case.h"
#include <stdarg.h>
#include <sys/stat.h>
#include <wchar.h>

/* More of each kind than there are registers for. */
#define FORMAT "%d %ld %s %c %d %d %d %d %d %g %g %g %g %g %g %g %g %g %a %Lf %m\n"
#define ARGUMENTS 1, -2L, "three", '4', 5, 6, 7, 8, 9, .1, .2, .3, .4, .5, .6, .7, .8, .9, 1e-300, 1.25L
#define WIDE(text) L"" text

/* To the GNU form of fscanf, which older headers choose, %as means a string to allocate. */
#if __GLIBC_PREREQ(2, 29)
#define FLOAT_THEN_S "%as"
#else
#define FLOAT_THEN_S "%fs"
#endif

static uint64_t sum = 1;
static volatile size_t unknown_size = 8; /* hides it from the compiler, which would drop the checks */

CASE_WORK uint64_t case_work(uint64_t value) { return spin(value, 5000); }

static void print_lists(FILE *wide, const char *format, ...) {
    va_list lists[4];
    for (int i = 0; i < COUNT(lists); i++) va_start(lists[i], format);
    sum += vprintf(format, lists[0]);
    sum += vfprintf(stderr, format, lists[1]);
    sum += vdprintf(STDERR_FILENO, format, lists[2]);
    sum += vfwprintf(wide, WIDE(FORMAT), lists[3]);
    for (int i = 0; i < COUNT(lists); i++) va_end(lists[i]);
}

static void print_and_read_back(void) {
    FILE *wide = fopen("wide", "w+");
    wchar_t line[200];
    double number;
    errno = ENOTTY;
    sum += printf(FORMAT, ARGUMENTS);
    sum += fprintf(stderr, FORMAT, ARGUMENTS);
    sum += dprintf(STDERR_FILENO, FORMAT, ARGUMENTS);
    sum += fwprintf(wide, WIDE(FORMAT), ARGUMENTS);
    print_lists(wide, FORMAT, ARGUMENTS);
    perror("perror");
    CHECK(fputws(L"2.5 ", wide) >= 0 && fputwc(L'x', wide) == L'x' && fseek(wide, 0, SEEK_SET) == 0);
    for (int i = 0; i < 2; i++) printf("%ls", fgetws(line, 20 * (int)unknown_size, wide));
    CHECK(fwscanf(wide, L"%lf ", &number) == 1 && number == 2.5 && fgetwc(wide) == L'x' && fclose(wide) == 0);
}

static void scan(FILE *file) {
    char text[16], *line = NULL;
    int numbers[8];
    size_t room = 0;
    float real;
    CHECK(fputs("1 2 3 4 5 6 7 8 0x1p-2s\nline\nfield;abcdefgh", file) >= 0 && fputc('i', file) == 'i');
    CHECK(fwrite_unlocked("jk", 1, 2, file) == 2 && putc_unlocked('l', file) == 'l' && fflush(file) == 0);
    rewind(file);
    CHECK(fscanf(file, "%d%d%d%d%d%d%d%d" FLOAT_THEN_S "\n", numbers, numbers + 1, numbers + 2, numbers + 3,
                 numbers + 4, numbers + 5, numbers + 6, numbers + 7, &real) == 9);
    CHECK(numbers[0] == 1 && numbers[7] == 8 && real == 0.25);
    CHECK(fgets(text, (int)unknown_size, file) == text && strcmp(text, "line\n") == 0);
    CHECK(getdelim(&line, &room, ';', file) == 6 && fread(text, 1, unknown_size, file) == 8 && getc(file) == 'i');
    CHECK(ungetc('I', file) == 'I' && getline(&line, &room, file) == 4 && puts(line) >= 0);
    CHECK(fgetc(file) == EOF && feof(file) && !ferror(file) && fclose(file) == 0);
    free(line);
}

/* Stdio that calls back into work, a sleep and more stdio. */
static ssize_t write_cookie(void *target, const char *text, size_t size) {
    sum = case_work(sum);
    usleep(100);
    return (ssize_t)fwrite(text, 1, size, target);
}

static void check_modes_and_errors(void) {
    struct stat status;
    char text[16];
    umask(0);
    int file = open("created", O_CREAT | O_RDWR, 0641);
    CHECK(fstat(file, &status) == 0 && (status.st_mode & 0777) == 0641);
    CHECK(pwrite(file, "far", 3, 1 << 20) == 3 && pread(file, text, unknown_size, 1 << 20) == 3);
    CHECK(read(file, text, unknown_size) == 8 && fcntl(file, F_DUPFD, 50) == 50 && close(file) == 0);
    FILE *full = fopen("/dev/full", "w");
    CHECK(full && fprintf(full, "%f", 1.0) == 8 && fclose(full) == EOF && errno == ENOSPC);
}

int main(void) {
    print_and_read_back();
    scan(fopen("narrow", "w+"));
    scan(fmemopen(NULL, 100, "w+"));
    check_modes_and_errors();
    FILE *cookie = fopencookie(stdout, "w", (cookie_io_functions_t){.write = write_cookie});
    CHECK(cookie && setvbuf(cookie, NULL, _IOLBF, 0) == 0);
    for (int i = 0; i < 20; i++) {
        fprintf(cookie, "%d %.17g\n", i, i / 7.0);
        sum = case_work(sum);
    }
    CHECK(fclose(cookie) == 0);
    return done(sum);
}

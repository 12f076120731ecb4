/* Lets a C or C++ program name its regions, and choose which part of its run hpcscope measures. BSD-3-Clause.
 *
 * There is nothing to link with, and without pyrun the calls do nothing. `pyrun --include-dir` prints where this file
 * is; you may also copy it into your project. */
#ifndef HPCSCOPE_H
#define HPCSCOPE_H

/* Takes the address from the global offset table. In a program that is not position-independent, the linker would
 * settle a plain weak reference as 0. */
#if defined(__linux__) && defined(__x86_64__) && defined(__GNUC__) && !defined(__CUDA_ARCH__)
#define HPCSCOPE_FIND_(name, function)                                                                                 \
    __asm__(".weak " name "; {movq " name "@GOTPCREL(%%rip), %0|mov %0, [rip + " name "@GOTPCREL]}" : "=r"(function))
#elif defined(__linux__) && defined(__aarch64__) && defined(__GNUC__) && !defined(__CUDA_ARCH__)
#define HPCSCOPE_FIND_(name, function)                                                                                 \
    __asm__(".weak " name "; adrp %0, :got:" name "; ldr %0, [%0, :got_lo12:" name "]" : "=r"(function))
#else
#define HPCSCOPE_FIND_(name, function) (function) = 0
#endif

/* -finstrument-functions is to count only the program's own functions. */
#ifdef __GNUC__
#define HPCSCOPE_INLINE_ static __inline__ __attribute__((__no_instrument_function__))
#else
#define HPCSCOPE_INLINE_ static __inline__
#endif

/* These two act on the whole process, do not nest, and may be called from any thread. With `pyrun -ds`, nothing is
 * measured until the first hpcscope_start(). */
HPCSCOPE_INLINE_ void hpcscope_start(void) {
    void (*function)(void);
    HPCSCOPE_FIND_("hpcscope_measurement_start", function);
    if (function) function();
}

HPCSCOPE_INLINE_ void hpcscope_stop(void) {
    void (*function)(void);
    HPCSCOPE_FIND_("hpcscope_measurement_stop", function);
    if (function) function();
}

/* These two put the name into the calling thread's call paths. Regions nest, and the name is copied. */
HPCSCOPE_INLINE_ void hpcscope_region_begin(const char *name) {
    void (*function)(const char *);
    HPCSCOPE_FIND_("hpcscope_measurement_region_begin", function);
    if (function) function(name);
}

HPCSCOPE_INLINE_ void hpcscope_region_end(const char *name) {
    void (*function)(const char *);
    HPCSCOPE_FIND_("hpcscope_measurement_region_end", function);
    if (function) function(name);
#ifdef __GNUC__
    __asm__ __volatile__(""); /* a tail call would take the caller off the stack */
#endif
}

#undef HPCSCOPE_FIND_
#undef HPCSCOPE_INLINE_

#endif

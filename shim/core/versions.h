/* Exports a wrapper only to those who were linked with glibc's function of that name.
 *
 * A preloaded library comes before the program's own, and those may well have a `signal` or an `accept` that is
 * something else. References to glibc carry a version, and others pass over a symbol that has no default one.
 * The list has every version that a wrapped function has on either architecture, as does exports.map. */
#pragma once

#define GLIBC_VERSIONS                                                                                                 \
    "2.2.5,2.3,2.3.2,2.3.3,2.3.4,2.4,2.5,2.6,2.7,2.8,2.10,2.12,2.14,2.16,2.17,2.26,2.27,2.28,2.30,2.31,2.34,2.35,2.38"

/* Begins the definition of the wrapper of `name`. */
#define GLIBC_WRAPPER(type, name, ...)                                                                                 \
    __asm__(".irp version," GLIBC_VERSIONS "\n"                                                                        \
            ".globl versioned_" #name "_\\version\n"                                                                   \
            ".set versioned_" #name "_\\version, wrap_" #name "\n"                                                     \
            ".symver versioned_" #name "_\\version, " #name "@GLIBC_\\version\n"                                       \
            ".endr");                                                                                                  \
    static type wrap_##name(__VA_ARGS__) __attribute__((used));                                                        \
    static type wrap_##name(__VA_ARGS__)

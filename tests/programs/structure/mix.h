static inline __attribute__((always_inline)) unsigned mix(unsigned value) { // defines mix
    return (value ^ value >> 13) * 2654435761U;                             // inside mix
}

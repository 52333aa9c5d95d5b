// x86's max instruction may drop a NaN, and it takes one or two more to keep it. But on meeting one
// it raises the thread's invalid-operation flag, which costs nothing to watch.
#ifndef POOLRT_NATIVE_NAN_WATCH_H
#define POOLRT_NATIVE_NAN_WATCH_H

#include <stdbool.h>

#ifdef __x86_64__
#include <math.h>
#include <xmmintrin.h>

// GCC takes _mm_getcsr() for a pure function.
static inline unsigned read_flags(void)
{
    unsigned flags = 0;
    __asm__ volatile("stmxcsr %0" : "=m"(flags) : : "memory");
    return flags;
}

// Returns what to give to saw_nan(). A caller may have asked for a trap in place of the flag.
static inline unsigned watch_for_nan(void)
{
    const unsigned before = read_flags();
    const unsigned watching = (before | _MM_MASK_INVALID) & ~_MM_EXCEPT_INVALID;
    if (watching != before)
        _mm_setcsr(watching);
    return before;
}

// Leaves the flags as they were.
static inline bool saw_nan(unsigned before)
{
    const unsigned after = read_flags();
    if (after != before)
        _mm_setcsr(before);
    return after & _MM_EXCEPT_INVALID;
}

// Not every emulator raises flags; Valgrind does not.
static inline bool can_watch_for_nan(void)
{
    const unsigned before = watch_for_nan();
    __m128 nan = _mm_set1_ps(NAN);
    __asm__ volatile("maxps %0, %0" : "+x"(nan));
    return saw_nan(before);
}

#else
#define watch_for_nan() 0
#define saw_nan(before) ((void)(before), true)
#define can_watch_for_nan() false
#endif

#endif

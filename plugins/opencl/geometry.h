// An op as the kernels see it. This file is both C and OpenCL C.
#ifndef POOLRT_OPENCL_GEOMETRY_H
#define POOLRT_OPENCL_GEOMETRY_H

// Every field is a word, so the host can narrow a geometry to 32 bits as it would an array.
#ifndef WIDE // which the host defines for the kernels, as 0 or 1
#include <stdint.h>
typedef uint64_t word;
#elif WIDE
typedef ulong word;
#else
typedef uint word;
#endif

enum { AXES = 3, MAX_GROUP_BITS = 8 };

// GPUs have no integer division. For n below 2^31, n / value = (n + n * magic / 2^32) >> shift.
typedef struct divisor {
    word value;
    word magic;
    word shift;
} divisor;

// Positions count from the start of the padding, so that none is negative.
typedef struct axis_geometry {
    divisor image;
    divisor windows;
    divisor taps;
    divisor stride;
    divisor dilation;
    word image_begin;
    word image_end;
    word padding_end;
    word index_step;

    // Elements between neighbours: of the image, and of the columns by tap and by window.
    word image_pitch;
    word tap_pitch;
    word window_pitch;

    // From one tap on a position of the image to the next: so many taps up and windows down.
    divisor tap_period;
    divisor window_period;

    word lane_bits; // 2^lane_bits work items share the taps of an output along this axis
} axis_geometry;

typedef struct geometry {
    word outputs;
    word input_pitch; // elements between two outer positions
    divisor inner;
    word outer_step;
    word inner_step;

    word adaptive;
    word count_padding;
    word signed_power;
    word rescale_partial;

    // A work item's number is, from its lowest bit: which of 2^run_bits adjacent outputs, its lane
    // on each axis, and which run. The items below bit team_bits make up one team.
    word run_bits;
    word team_bits;

    word axis_count;
    axis_geometry axes[AXES]; // the innermost first
} geometry;

#endif

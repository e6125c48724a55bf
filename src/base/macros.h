/* Compiler attributes and small arithmetic. Needs no library, so the agent may use it. */
#pragma once

#define BB_MUST_CHECK __attribute__((warn_unused_result))
#define BB_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))
#define BB_EXPORT __attribute__((visibility("default")))

/* Calls release(&variable) when the variable leaves its scope. */
#define BB_AUTO(release) __attribute__((cleanup(release)))

#define BB_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* These evaluate their arguments twice. */
#define BB_MIN(a, b) ((a) < (b) ? (a) : (b))
#define BB_MAX(a, b) ((a) > (b) ? (a) : (b))
#define BB_CLAMP(value, low, high) BB_MAX(low, BB_MIN(value, high))

/* -1, 0 or 1, as qsort wants. */
#define BB_COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

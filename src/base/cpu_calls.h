/* Catches and passes on calls of any signature, by the x86-64 calling convention. */
#pragma once

#include <stdint.h>

enum { BB_CALL_REGISTERS = 6, BB_STUB_SIZE = 16 };

/* A call with at most 26 integers and pointers, and two floating-point values. */
struct bb_native_call {
    uint64_t registers[BB_CALL_REGISTERS];
    uint64_t floats[2]; /* Their bits; a float's are the low half. */
    const uint64_t *stack;
    uint64_t result;
    uint64_t float_results[2];
};

/* Among its integers and pointers. Above a narrower value's bits there is garbage. */
static inline uint64_t bb_native_argument(const struct bb_native_call *call, unsigned index)
{
    return index < BB_CALL_REGISTERS ? call->registers[index]
                                     : call->stack[index - BB_CALL_REGISTERS];
}

#define BB_ASM_BEGIN(name)                                                                         \
    ".pushsection .text; .balign 16; .globl " #name "; .hidden " #name "; .type " #name            \
    ", @function;" #name ": .cfi_startproc;"
#define BB_ASM_END(name) ".cfi_endproc; .size " #name ", . - " #name "; .popsection"
#define BB_ASM_NUMBER(number) #number

/* Defines `count` functions, BB_STUB_SIZE bytes apart from `name` on. Each calls
 * handler(its index, struct bb_native_call *), and returns the results that this leaves there. */
// clang-format off
#define BB_DEFINE_STUBS(name, count, handler) \
    __asm__(BB_ASM_BEGIN(name) \
            ".set .Lstub, 0; .rept " BB_ASM_NUMBER(count) ";" \
            "endbr64; mov $.Lstub, %r11d; jmp 1f; .balign 16; .set .Lstub, .Lstub + 1; .endr;" \
            "1: sub $104, %rsp; .cfi_adjust_cfa_offset 104;" \
            "mov %rdi, (%rsp); mov %rsi, 8(%rsp); mov %rdx, 16(%rsp); mov %rcx, 24(%rsp);" \
            "mov %r8, 32(%rsp); mov %r9, 40(%rsp); movq %xmm0, 48(%rsp); movq %xmm1, 56(%rsp);" \
            "lea 112(%rsp), %rax; mov %rax, 64(%rsp);" \
            "mov %r11d, %edi; mov %rsp, %rsi; call " #handler ";" \
            "mov 72(%rsp), %rax; movq 80(%rsp), %xmm0; movq 88(%rsp), %xmm1;" \
            "add $104, %rsp; .cfi_adjust_cfa_offset -104; ret;" BB_ASM_END(name))

/* Defines void name(struct bb_native_call *, void *function), which makes that call and keeps its
 * results. Fortran passes strings' lengths after the declared arguments, so it takes all 26. */
#define BB_DEFINE_FORWARDER(name) \
    __asm__(BB_ASM_BEGIN(name) \
            "push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset %rbx, -16;" \
            "sub $160, %rsp; .cfi_adjust_cfa_offset 160;" \
            "mov %rdi, %rbx; mov %rsi, %r11; mov 64(%rbx), %rax;" \
            ".set .Lword, 0; .rept 20;" \
            "mov .Lword(%rax), %rcx; mov %rcx, .Lword(%rsp); .set .Lword, .Lword + 8; .endr;" \
            "mov (%rbx), %rdi; mov 8(%rbx), %rsi; mov 16(%rbx), %rdx; mov 24(%rbx), %rcx;" \
            "mov 32(%rbx), %r8; mov 40(%rbx), %r9; movq 48(%rbx), %xmm0; movq 56(%rbx), %xmm1;" \
            "mov $2, %eax; call *%r11;" \
            "mov %rax, 72(%rbx); movq %xmm0, 80(%rbx); movq %xmm1, 88(%rbx);" \
            "add $160, %rsp; .cfi_adjust_cfa_offset -160;" \
            "pop %rbx; .cfi_adjust_cfa_offset -8; .cfi_restore %rbx; ret;" BB_ASM_END(name))
// clang-format on

/* The relocations by which a library gets another's function: for calls that may be bound lazily,
 * for other calls, and as a pointer in its data. They need <elf.h>. */
#define BB_RELOCATION_LAZY R_X86_64_JUMP_SLOT
#define BB_RELOCATION_EAGER R_X86_64_GLOB_DAT
#define BB_RELOCATION_POINTER R_X86_64_64

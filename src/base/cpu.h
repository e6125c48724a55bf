/* All that is particular to the processor, which is x86-64. Signal-safe; the agent uses it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/user.h>
#include <ucontext.h>

#ifndef __x86_64__
#error "boundby runs on x86-64 Linux only"
#endif

#define BB_PAGE_SIZE ((uint64_t)4096)

/* Linux maps nothing higher unless it is asked to. */
#define BB_ADDRESS_LIMIT (UINT64_C(1) << 47)

/* Leaf functions may keep saved registers this far below the stack pointer. */
#define BB_RED_ZONE 128

/* Registers have their DWARF numbers. */
enum {
    BB_REGISTER_FP = 6,
    BB_REGISTER_SP = 7,
    BB_REGISTER_PC = 16,
    BB_REGISTER_COUNT = 17,
    /* Those that a call preserves: rbx, rbp and r12 to r15. */
    BB_REGISTERS_PRESERVED = 1 << 3 | 1 << 6 | 0xf << 12,
    BB_REGISTERS_ALL = (1 << BB_REGISTER_COUNT) - 1,
};

struct bb_registers {
    uint64_t value[BB_REGISTER_COUNT];
};

static inline void bb_registers_from_context(struct bb_registers *out, const ucontext_t *context)
{
    static const uint8_t index[BB_REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    for (int i = 0; i < BB_REGISTER_COUNT; i++)
        out->value[i] = (uint64_t)context->uc_mcontext.gregs[index[i]];
}

/* Those of the caller's registers that unwinding needs. Unlike getcontext(), no system call. */
static inline __attribute__((always_inline)) void bb_registers_here(struct bb_registers *out)
{
    *out = (struct bb_registers){ 0 };
    __asm__ volatile("mov %%rbx, 24(%0); mov %%rbp, 48(%0); mov %%rsp, 56(%0);"
                     "mov %%r12, 96(%0); mov %%r13, 104(%0); mov %%r14, 112(%0);"
                     "mov %%r15, 120(%0); lea 0(%%rip), %%rax; mov %%rax, 128(%0)"
                     :
                     : "D"(out->value)
                     : "rax", "memory");
}

/* Where each C library's descriptor of a thread has its id. */
enum { BB_GLIBC_TID_OFFSET = 0x2d0, BB_MUSL_TID_OFFSET = 0x30 };

/* These are for the registers of a thread that ptrace holds. */
static inline void bb_registers_from_held(struct bb_registers *out,
                                          const struct user_regs_struct *held)
{
    *out =
        (struct bb_registers){ { held->rax, held->rdx, held->rcx, held->rbx, held->rsi, held->rdi,
                                 held->rbp, held->rsp, held->r8, held->r9, held->r10, held->r11,
                                 held->r12, held->r13, held->r14, held->r15, held->rip } };
}

/* Its pthread_t. */
static inline uint64_t bb_held_thread_pointer(const struct user_regs_struct *registers)
{
    return registers->fs_base;
}

/* The system call from which it is returning; negative if there is none. */
static inline int64_t bb_held_call(const struct user_regs_struct *registers)
{
    return (int64_t)registers->orig_rax;
}

static inline void bb_held_call_arguments(const struct user_regs_struct *held, uint64_t out[6])
{
    const uint64_t all[] = { held->rdi, held->rsi, held->rdx, held->r10, held->r8, held->r9 };
    memcpy(out, all, sizeof all);
}

static inline uint64_t bb_held_stack_pointer(const struct user_regs_struct *registers)
{
    return registers->rsp;
}

/* Of the system call from which it is returning, or 0 if there is none. */
static inline int64_t bb_held_call_result(const struct user_regs_struct *registers)
{
    return (int64_t)registers->orig_rax < 0 ? 0 : (int64_t)registers->rax;
}

static inline void bb_held_set_call_result(struct user_regs_struct *registers, int64_t result)
{
    registers->rax = (uint64_t)result;
}

/* Exports the function `name`, of two arguments, which calls `prelude` with the first, its own
 * return address and the second, and then jumps to the function that this returns. That one thus
 * sees the original caller. */
#define BB_DEFINE_DETOUR(name, prelude)                                                            \
    __asm__(".pushsection .text; .globl " #name "; .type " #name ", @function;" #name ":"          \
            ".cfi_startproc; endbr64; sub $24, %rsp; .cfi_adjust_cfa_offset 24;"                   \
            "mov %rdi, (%rsp); mov %rsi, 8(%rsp); mov %rsi, %rdx; mov 24(%rsp), %rsi;"             \
            "call " #prelude ";"                                                                   \
            "mov (%rsp), %rdi; mov 8(%rsp), %rsi; add $24, %rsp; .cfi_adjust_cfa_offset -24;"      \
            "jmp *%rax; .cfi_endproc; .size " #name ", . - " #name "; .popsection")

/* The version of the symbols that the C library has always had. */
#define BB_FIRST_GLIBC_VERSION "GLIBC_2.2.5"

/* Not memcpy(): in a program built with a sanitizer, that one forbids reading a whole stack. */
static inline void bb_copy_unchecked(void *out, uint64_t address, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(out), "+S"(address), "+c"(size) : : "memory");
}

/* From <linux/audit.h>: how a seccomp filter knows this processor. */
#define BB_AUDIT_ARCHITECTURE AUDIT_ARCH_X86_64

#define BB_MUSL_LOADER "/lib/ld-musl-x86_64.so.1"

#define BB_LARGEST_ERRNO 4095

/* Returns a failure as its negated errno. */
static inline long bb_raw_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return number;
}

/* Linux maps a program that is not position-independent low, and all other code high. */
static inline bool bb_may_be_code_address(uint64_t word)
{
    return (word >= UINT64_C(1) << 21 && word < UINT64_C(1) << 31) ||
           (word >= UINT64_C(1) << 44 && word < UINT64_C(1) << 47);
}

enum bb_call_site {
    BB_CALL_SITE_NONE,
    BB_CALL_SITE_DIRECT,
    BB_CALL_SITE_INDIRECT,
};

#define BB_CALL_SITE_BYTES 7

/* Whether `code`, the bytes just before a supposed return address, can end in a call. For a direct
 * one, *distance leads from the return address to the callee. */
static inline enum bb_call_site bb_call_site_decode(const uint8_t code[BB_CALL_SITE_BYTES],
                                                    int32_t *distance)
{
    if (code[BB_CALL_SITE_BYTES - 5] == 0xe8) {
        memcpy(distance, code + BB_CALL_SITE_BYTES - 4, sizeof *distance);
        return BB_CALL_SITE_DIRECT;
    }
    /* FF /2, whose length follows from its ModRM byte, and its SIB byte if it is indexed. */
    for (int length = 2; length <= BB_CALL_SITE_BYTES; length++) {
        const uint8_t *call = code + BB_CALL_SITE_BYTES - length;
        int mode = call[1] >> 6;
        bool indexed = mode != 3 && (call[1] & 7) == 4;
        int base = call[indexed && length > 2 ? 2 : 1] & 7;
        int displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
        if (call[0] == 0xff && (call[1] >> 3 & 7) == 2 && length == 2 + indexed + displacement)
            return BB_CALL_SITE_INDIRECT;
    }
    return BB_CALL_SITE_NONE;
}

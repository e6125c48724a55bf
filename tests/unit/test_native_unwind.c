/* Unwinds this process's real stacks, against glibc's backtrace() and known chains of calls. */
#include "native_fixture.h"

#include <alloca.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

extern void *main_stack_top __asm__("__libc_stack_end");

static uint8_t copy[256 * 1024];
static struct bb_snapshot snapshot;
static uint64_t top;

static void copy_stack(void)
{
    snapshot.known_registers = BB_REGISTERS_ALL;
    snapshot.top = top ? top : (uint64_t)main_stack_top;
    snapshot.address = snapshot.registers.value[BB_REGISTER_SP] - BB_RED_ZONE;
    snapshot.size = BB_MIN(snapshot.top - snapshot.address, sizeof copy);
    snapshot.stack = copy;
    bb_copy_unchecked(copy, snapshot.address, snapshot.size);
}

static FRAME void capture(void)
{
    bb_registers_here(&snapshot.registers);
    copy_stack();
}

static void unwind(void)
{
    bb_unwind(the.space, &snapshot, &the.stack);
}

static const char *name_of(size_t frame)
{
    const struct bb_site *site = the.stack.frames[frame].site;
    return site->function ? site->function : site->module;
}

static size_t depth_of(const char *name)
{
    size_t depth = 0;
    while (depth < the.stack.count && strcmp(name_of(depth), name) != 0)
        depth++;
    return depth;
}

/* The stack is whole, and its innermost frames are exactly these. */
static void assert_chain(const char *names)
{
    unwind();
    char found[4096] = "";
    for (size_t i = 0; i < the.stack.count && strlen(found) < strlen(names); i++)
        snprintf(found + strlen(found), sizeof found - strlen(found), "%s%s", i ? " " : "",
                 name_of(i));
    assert_string_equal(found, names);
    assert_true(the.stack.is_whole);
}

/* As a blocked thread is seen. The other registers get values that would mislead. */
static void forget_registers(void)
{
    snapshot.known_registers = COUNTERS_ONLY;
    for (int i = 0; i < BB_REGISTER_COUNT; i++)
        if (!(COUNTERS_ONLY >> i & 1))
            snapshot.registers.value[i] = snapshot.address + 512;
}

static void *truth[256];
static int truth_count;

static FRAME int compare_and_capture(const void *a, const void *b)
{
    truth_count = backtrace(truth, BB_COUNT(truth));
    capture();
    return memcmp(a, b, 1);
}

static FRAME void sort_at_depth(int depth)
{
    char letters[] = "ba";
    if (depth)
        sort_at_depth(depth - 1);
    else
        qsort(letters, 2, 1, compare_and_capture);
}

static void agrees_with_backtrace(void **state)
{
    (void)state;
    sort_at_depth(100);
    unwind();
    assert_true(the.stack.is_whole);
    assert_in_range(the.stack.count, 105, truth_count + 1);
    /* From the outside in, since the two began in different functions. */
    for (size_t i = 2; i < the.stack.count; i++) {
        uint64_t slot = the.stack.frames[the.stack.count - i].end - sizeof(void *);
        assert_memory_equal(copy + (slot - snapshot.address), &truth[truth_count + 1 - i],
                            sizeof(void *));
    }
    assert_string_equal(name_of(the.stack.count - 1), "_start");
}

static void a_cut_copy_is_not_whole(void **state)
{
    (void)state;
    sort_at_depth(100);
    unwind();
    size_t kept = the.stack.count / 2;
    snapshot.size = the.stack.frames[kept].end - snapshot.address - 1;
    unwind();
    assert_false(the.stack.is_whole);
    assert_int_equal(the.stack.count, kept + 1);
}

static void too_many_frames_are_not_whole(void **state)
{
    (void)state;
    sort_at_depth(BB_MAX_NATIVE_FRAMES);
    unwind();
    assert_false(the.stack.is_whole);
    assert_int_equal(the.stack.count, BB_MAX_NATIVE_FRAMES);
}

static FRAME void *run_thread(void *unused)
{
    top = (uint64_t)__builtin_frame_address(0);
    capture();
    top = 0;
    return unused;
}

static void a_thread_is_whole_at_its_top(void **state)
{
    (void)state;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_thread, NULL), 0);
    pthread_join(thread, NULL);
    assert_chain("capture run_thread");
    assert_int_equal(the.stack.count, 2);
}

static FRAME void on_signal(int number)
{
    (void)number;
    capture();
}

/* Its rule changes right after the trap, where the rule for the byte before would be wrong. */
void trap_after_push(void);
__asm__(".pushsection .text; .type trap_after_push, @function; trap_after_push: .cfi_startproc;"
        "push %rbx; .cfi_def_cfa_offset 16; add $8, %rsp; int3; .cfi_def_cfa_offset 8; ret;"
        ".cfi_endproc; .size trap_after_push, . - trap_after_push; .popsection");

static FRAME void crosses_a_signal_frame(void **state)
{
    (void)state;
    signal(SIGTRAP, on_signal);
    trap_after_push();
    signal(SIGTRAP, SIG_DFL);
    unwind();
    size_t interrupted = depth_of("trap_after_push");
    assert_true(the.stack.is_whole);
    assert_in_range(interrupted, depth_of("on_signal") + 2, the.stack.count - 2);
    assert_string_equal(name_of(interrupted + 1), __func__);
}

/* With both, the compiler must keep the old stack pointer in the frame, under an expression. */
static FRAME void realigned(size_t size)
{
    _Alignas(128) volatile char aligned[128];
    aligned[0] = *(volatile char *)memset(alloca(size), 0, size);
    capture();
    aligned[1] = aligned[0];
}

static FRAME void crosses_a_realigned_frame(void **state)
{
    (void)state;
    realigned(100);
    assert_chain("capture realigned crosses_a_realigned_frame");
}

static struct {
    int all, wrong, in_vdso, unnamed;
} steps;

static void on_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    bb_registers_from_context(&snapshot.registers, context);
    copy_stack();
    unwind();
    const struct bb_site *leaf = the.stack.frames[0].site;
    size_t depth = depth_of("step_through_calls");
    steps.all++;
    steps.wrong += !the.stack.is_whole || depth + 1 >= the.stack.count ||
                   strcmp(name_of(depth + 1), "holds_at_every_instruction") != 0;
    steps.in_vdso += strcmp(leaf->module, "[vdso]") == 0 && leaf->owner == BB_OWNER_RUNTIME;
    steps.unnamed += !leaf->function && leaf->owner == BB_OWNER_OTHER;
}

static FRAME void step_through_calls(void)
{
    const uint64_t trap_flag = 0x100;
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | trap_flag);
    getppid();
    time(NULL);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~trap_flag);
}

/* Prologues, epilogues, the PLT, the dynamic loader's lazy binding and the vDSO. */
static FRAME void holds_at_every_instruction(void **state)
{
    (void)state;
    struct sigaction action = { .sa_sigaction = on_step, .sa_flags = SA_SIGINFO };
    sigaction(SIGTRAP, &action, NULL);
    step_through_calls();
    signal(SIGTRAP, SIG_DFL);
    assert_int_equal(steps.wrong, 0);
    assert_true(steps.in_vdso > 0);
    assert_true(steps.unnamed > 0); /* Those are in the PLT. */
}

static FRAME void wipe_stack(void)
{
    char room[8192];
    explicit_bzero(room, sizeof room);
}

static FRAME void litter(int depth)
{
    if (depth)
        litter(depth - 1);
}

/* Leaves these return addresses, and no others, where the next callee's locals will be. */
static FRAME void litter_stack(void)
{
    wipe_stack();
    litter(20);
}

/* Calls its argument from a large frame that it does not clear, and has no unwind information. */
void bare(void (*callback)(void));
extern const char bare_end[];
__asm__(".pushsection .text; .type bare, @function; bare: push %rbp; xor %ebp, %ebp;"
        "sub $2048, %rsp; call *%rdi; add $2048, %rsp; pop %rbp; ret; .size bare, . - bare;"
        "bare_end: .popsection");

static FRAME void call_after_littering(void (*code)(void (*)(void)))
{
    litter_stack();
    if (code)
        code(capture);
    else
        bare(capture);
}

static FRAME void crosses_assembly(void **state)
{
    (void)state;
    call_after_littering(NULL);
    assert_chain("capture bare call_after_littering crosses_assembly");
}

static FRAME void crosses_jit_code(void **state)
{
    (void)state;
    capture();
    unwind(); /* Reads the maps before the code is in them. */
    void *code =
        mmap(NULL, BB_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(code, MAP_FAILED);
    bb_copy_unchecked(code, (uint64_t)bare, (uint64_t)bare_end - (uint64_t)bare);
    assert_int_equal(mprotect(code, BB_PAGE_SIZE, PROT_READ | PROT_EXEC), 0);
    call_after_littering(code);
    assert_chain("capture [JIT code] call_after_littering crosses_jit_code");
    munmap(code, BB_PAGE_SIZE);
}

/* The inner call is through a pointer, so by its looks it might have led anywhere. */
static FRAME void litter_indirectly(void (*callee)(void))
{
    callee();
}

static FRAME void call_after_indirect_call(void)
{
    litter_indirectly(litter_stack);
    bare(capture);
}

static FRAME void rejects_a_stale_indirect_call(void **state)
{
    (void)state;
    call_after_indirect_call();
    assert_chain("capture bare call_after_indirect_call rejects_a_stale_indirect_call");
}

void jump_to_bare(void (*callback)(void));
__asm__(".pushsection .text; .type jump_to_bare, @function; jump_to_bare: .cfi_startproc;"
        "nop; jmp bare; .cfi_endproc; .size jump_to_bare, . - jump_to_bare; .popsection");

static FRAME void sees_through_a_tail_call(void **state)
{
    (void)state;
    litter_stack();
    jump_to_bare(capture);
    assert_chain("capture bare sees_through_a_tail_call");
}

static FRAME void grown(size_t size)
{
    void *volatile room = alloca(size);
    (void)room;
    bare(capture);
}

static FRAME void needs_no_frame_pointer(void **state)
{
    (void)state;
    sort_at_depth(5);
    unwind();
    struct bb_native_stack informed = the.stack;
    forget_registers();
    unwind();
    assert_true(the.stack.is_whole);
    assert_int_equal(the.stack.count, informed.count);
    assert_memory_equal(the.stack.frames, informed.frames,
                        informed.count * sizeof *informed.frames);

    litter_stack();
    grown(512);
    forget_registers();
    assert_chain("capture bare grown needs_no_frame_pointer");
}

static void survives_garbage(void **state)
{
    (void)state;
    sort_at_depth(5);
    struct bb_snapshot real = snapshot;
    size_t count = BB_MAX(real.size / sizeof(uint64_t), 1);
    BB_AUTO_FREE uint64_t *words = bb_alloc(count, sizeof *words);
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        /* Half of it is the real stack, shuffled: nothing misleads as well. */
        for (size_t i = 0; i < count; i++) {
            words[i] = next_random(&seed);
            if (words[i] % 2)
                memcpy(&words[i], copy + words[i] / 2 % count * sizeof *words, sizeof *words);
        }
        snapshot = real;
        snapshot.stack = (const uint8_t *)words;
        snapshot.size = count * sizeof *words;
        snapshot.known_registers = COUNTERS_ONLY | (uint32_t)next_random(&seed);
        snapshot.registers.value[next_random(&seed) % BB_REGISTER_COUNT] = words[round % count];
        unwind();
        assert_in_range(the.stack.count, 1, BB_MAX_NATIVE_FRAMES);
        for (size_t i = 1; i < the.stack.count; i++)
            assert_true(the.stack.frames[i].end >= the.stack.frames[i - 1].end);
    }
}

static void an_empty_stack_is_not_whole(void **state)
{
    (void)state;
    capture();
    memset(copy, 0, sizeof copy);
    unwind();
    assert_false(the.stack.is_whole);
    assert_int_equal(the.stack.count, 1);
}

/* Each ends its own 16 bytes, as the assembler encodes it. */
#define CALL(operand) ".skip 16 - (2f - 1f), 0x90; 1: call *" operand "; 2:;"
// clang-format off
__asm__(".pushsection .rodata; call_forms:"
        CALL("%rax") CALL("%r12") CALL("(%rax)") CALL("(%r12)") CALL("8(%rbp)") CALL("8(%rsp)")
        CALL("4096(%rax)") CALL("4096(%rip)") CALL("(%rax,%rbx,8)") CALL("8(%rbp,%rbx,8)")
        CALL("4096(%r13,%rbx,8)") CALL("4096(,%rbx,8)") CALL("4096")
        "call_forms_end: .popsection");
// clang-format on
extern const uint8_t call_forms[], call_forms_end[];

static void knows_each_form_of_indirect_call(void **state)
{
    (void)state;
    size_t size = (uintptr_t)call_forms_end - (uintptr_t)call_forms;
    assert_int_equal(size, 13 * 16);
    for (size_t end = 16; end <= size; end += 16)
        assert_int_equal(
            bb_call_site_decode(call_forms + end - BB_CALL_SITE_BYTES, &(int32_t){ 0 }),
            BB_CALL_SITE_INDIRECT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        NATIVE_TEST(agrees_with_backtrace),
        NATIVE_TEST(a_cut_copy_is_not_whole),
        NATIVE_TEST(too_many_frames_are_not_whole),
        NATIVE_TEST(a_thread_is_whole_at_its_top),
        NATIVE_TEST(crosses_a_signal_frame),
        NATIVE_TEST(crosses_a_realigned_frame),
        NATIVE_TEST(holds_at_every_instruction),
        NATIVE_TEST(crosses_assembly),
        NATIVE_TEST(crosses_jit_code),
        NATIVE_TEST(rejects_a_stale_indirect_call),
        NATIVE_TEST(sees_through_a_tail_call),
        NATIVE_TEST(needs_no_frame_pointer),
        NATIVE_TEST(knows_each_form_of_indirect_call),
        NATIVE_TEST(survives_garbage),
        NATIVE_TEST(an_empty_stack_is_not_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

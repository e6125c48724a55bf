#include "record/native/rule.h"

#include "base/alloc.h"

#include <dwarf.h>
#include <stdlib.h>

/* A term while its expression is being worked out. */
struct operand {
    uint64_t base, offset, addend;
    bool loads;
};

struct operands {
    struct operand items[8];
    size_t count;
};

static const struct bb_term unknown = { .base = BB_BASE_UNKNOWN };

static bool push(struct operands *stack, uint64_t base, uint64_t offset)
{
    if (stack->count == BB_COUNT(stack->items))
        return false;
    stack->items[stack->count++] = (struct operand){ .base = base, .offset = offset };
    return true;
}

/* A rule serves one address, so the program counter is a constant. The PLT's rule uses only its
 * low bits, which loading does not change. */
static bool push_register(struct operands *stack, uint64_t number, uint64_t offset, uint64_t pc)
{
    if (number == BB_REGISTER_PC)
        return push(stack, BB_BASE_ZERO, pc + offset);
    return number < BB_REGISTER_COUNT && push(stack, number, offset);
}

static bool load(struct operands *stack)
{
    if (stack->count == 0 || stack->items[stack->count - 1].loads)
        return false;
    stack->items[stack->count - 1].loads = true;
    return true;
}

static bool is_constant(const struct operand *operand)
{
    return operand->base == BB_BASE_ZERO && !operand->loads;
}

static bool combine(struct operands *stack, uint8_t operation)
{
    if (stack->count < 2 || !is_constant(&stack->items[stack->count - 1]))
        return false;
    uint64_t right = stack->items[--stack->count].offset;
    struct operand *left = &stack->items[stack->count - 1];
    uint64_t *number = left->loads ? &left->addend : &left->offset;
    switch (operation) {
    case DW_OP_plus:
        *number += right;
        return true;
    case DW_OP_minus:
        *number -= right;
        return true;
    case DW_OP_and:
        *number &= right;
        return is_constant(left);
    case DW_OP_ge:
        *number = (int64_t)*number >= (int64_t)right;
        return is_constant(left);
    case DW_OP_shl:
        *number <<= right % 64;
        return is_constant(left);
    default:
        return false;
    }
}

static bool apply(struct operands *stack, const Dwarf_Op *op, uint64_t pc)
{
    switch (op->atom) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return push(stack, BB_BASE_ZERO, op->atom - DW_OP_lit0);
    case DW_OP_const1u ... DW_OP_consts:
        return push(stack, BB_BASE_ZERO, op->number);
    case DW_OP_breg0 ... DW_OP_breg31:
        return push_register(stack, op->atom - DW_OP_breg0, op->number, pc);
    case DW_OP_bregx:
        return push_register(stack, op->number, op->number2, pc);
    case DW_OP_regx:
        return push_register(stack, op->number, 0, pc);
    case DW_OP_call_frame_cfa:
        return push(stack, BB_BASE_CFA, 0);
    case DW_OP_plus_uconst:
        return push(stack, BB_BASE_ZERO, op->number) && combine(stack, DW_OP_plus);
    case DW_OP_deref:
        return load(stack);
    case DW_OP_stack_value:
        return true;
    default:
        return combine(stack, op->atom);
    }
}

/* `is_location`: the expression gives the value's address. */
static struct bb_term simplify(const Dwarf_Op *ops, size_t count, bool is_location, uint64_t pc)
{
    struct operands stack = { 0 };
    for (size_t i = 0; i < count; i++)
        if (!apply(&stack, &ops[i], pc))
            return unknown;
    if (stack.count == 0 || (is_location && !load(&stack)))
        return unknown;
    const struct operand *result = &stack.items[stack.count - 1];
    struct bb_term term = { .offset = (int32_t)result->offset,
                            .addend = (int16_t)result->addend,
                            .base = (uint8_t)result->base,
                            .loads = result->loads };
    bool fits = term.offset == (int64_t)result->offset && term.addend == (int64_t)result->addend;
    return fits ? term : unknown;
}

struct bb_rule *bb_rule_create(Dwarf_CFI *cfi, uint64_t address)
{
    BB_AUTO_FREE Dwarf_Frame *frame = NULL;
    struct bb_rule head = { 0 };
    Dwarf_Op *ops;
    size_t length;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0 ||
        dwarf_frame_info(frame, NULL, NULL, &head.is_signal) != BB_REGISTER_PC)
        return NULL;
    head.cfa = dwarf_frame_cfa(frame, &ops, &length) == 0 ? simplify(ops, length, false, address)
                                                          : unknown;

    struct bb_term terms[BB_REGISTER_COUNT];
    size_t count = 0;
    uint32_t wanted =
        head.is_signal ? BB_REGISTERS_ALL : BB_REGISTERS_PRESERVED | 1 << BB_REGISTER_PC;
    for (int number = 0; number < BB_REGISTER_COUNT; number++) {
        Dwarf_Op room[3];
        if (!(wanted >> number & 1) ||
            dwarf_frame_register(frame, number, room, &ops, &length) != 0)
            continue;
        if (length == 0) {
            /* "Undefined" is believed of no other register: libdw says so of an untouched rbx. */
            head.is_outermost |= number == BB_REGISTER_PC && ops == room;
            continue;
        }
        uint8_t last = ops[length - 1].atom;
        head.restored |= 1U << number;
        terms[count++] =
            simplify(ops, length, last != DW_OP_stack_value && last != DW_OP_regx, address);
    }

    struct bb_rule *rule = bb_alloc(1, sizeof *rule + count * sizeof *terms);
    *rule = head;
    memcpy(rule->terms, terms, count * sizeof *terms);
    return rule;
}

bool bb_rule_is_frameless(Dwarf_CFI *cfi, uint64_t address)
{
    BB_AUTO_FREE struct bb_rule *rule = bb_rule_create(cfi, address);
    return rule && rule->cfa.base == BB_REGISTER_SP && !rule->cfa.loads &&
           rule->cfa.offset == sizeof(uint64_t);
}

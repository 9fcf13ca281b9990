package unwind

import "github.com/gpumemtop/gpumemtop/internal/stacks/cursor"

// The DWARF operations (DW_OP_*) that compilers and hand-written assembly use in
// unwind rules. None of them jumps, so every expression ends.
const (
	opDeref        = 0x06
	opConst1u      = 0x08
	opConst8s      = 0x0f
	opConstU       = 0x10
	opConstS       = 0x11
	opDup          = 0x12
	opDrop         = 0x13
	opAnd          = 0x1a
	opMinus        = 0x1c
	opMul          = 0x1e
	opPlus         = 0x22
	opPlusConstant = 0x23
	opShiftLeft    = 0x24
	opAtLeast      = 0x2a
	opLiteral0     = 0x30
	opLiteral31    = 0x4f
	opRegister0    = 0x70
	opRegister31   = 0x8f
)

var binaryOperations = map[byte]func(a, b uint64) uint64{
	opAnd:       func(a, b uint64) uint64 { return a & b },
	opMinus:     func(a, b uint64) uint64 { return a - b },
	opMul:       func(a, b uint64) uint64 { return a * b },
	opPlus:      func(a, b uint64) uint64 { return a + b },
	opShiftLeft: func(a, b uint64) uint64 { return a << b },
	opAtLeast: func(a, b uint64) uint64 {
		if int64(a) >= int64(b) {
			return 1
		}
		return 0
	},
}

// compute evaluates an expression over the values in stack.
func (w *walker) compute(expression string, stack ...uint64) uint64 {
	in := cursor.Cursor{Data: []byte(expression), Bad: expression == ""}
	push := func(value uint64) { stack = append(stack, value) }
	pop := func() (value uint64) {
		if len(stack) == 0 {
			in.Fail()
			return 0
		}
		value, stack = stack[len(stack)-1], stack[:len(stack)-1]
		return value
	}
	for len(in.Data) > 0 && w.err == nil {
		switch op := in.Byte(); {
		case op >= opLiteral0 && op <= opLiteral31:
			push(uint64(op - opLiteral0))
		case op >= opRegister0 && op <= opRegister31:
			push(w.register(op-opRegister0) + uint64(in.SLEB()))
		case op >= opConst1u && op <= opConst8s && op%2 == 0:
			push(in.Unsigned(1 << ((op - opConst1u) / 2)))
		case op >= opConst1u && op <= opConst8s:
			push(uint64(in.Signed(1 << ((op - opConst1u) / 2))))
		case op == opConstU:
			push(in.ULEB())
		case op == opConstS:
			push(uint64(in.SLEB()))
		case op == opPlusConstant:
			push(pop() + in.ULEB())
		case op == opDeref:
			push(w.load(pop()))
		case op == opDup:
			value := pop()
			stack = append(stack, value, value)
		case op == opDrop:
			pop()
		case binaryOperations[op] != nil:
			b, a := pop(), pop()
			push(binaryOperations[op](a, b))
		default:
			in.Fail()
		}
	}
	result := pop()
	if in.Bad {
		w.fail(errMalformed)
	}
	return result
}

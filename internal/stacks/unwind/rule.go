package unwind

import (
	"slices"

	"github.com/gpumemtop/gpumemtop/internal/stacks/cursor"
)

// Rule says how to get from a frame to its caller's at one address.
type Rule struct {
	// The canonical frame address (CFA) is the caller's stack pointer.
	cfa       recipe
	registers []recipe // those that the function has changed
	signal    bool     // the caller was interrupted, and did not call
}

type method uint8

const (
	unchanged method = iota
	undefined
	savedAtOffset // from the CFA
	isOffset      // from the CFA
	isRegister    // plus offset
	savedAtExpression
	isExpression
)

type recipe struct {
	expression     string
	offset         int64
	method         method
	target, source uint8
}

type row struct {
	cfa       recipe
	registers [registerCount]recipe
}

const (
	maxRememberedRows  = 32
	maxExpressionBytes = 64
)

// The call frame instructions (DW_CFA_*). The first three hold an operand in their low bits.
const (
	cfaAdvance = 0x40
	cfaOffset  = 0x80
	cfaRestore = 0xc0
	cfaOperand = 0x3f

	cfaNop               = 0x00
	cfaAdvance1          = 0x02
	cfaAdvance4          = 0x04
	cfaOffsetExtended    = 0x05
	cfaRestoreExtended   = 0x06
	cfaUndefined         = 0x07
	cfaSameValue         = 0x08
	cfaRegister          = 0x09
	cfaRemember          = 0x0a
	cfaRecall            = 0x0b
	cfaDefine            = 0x0c
	cfaDefineRegister    = 0x0d
	cfaDefineOffset      = 0x0e
	cfaDefineExpression  = 0x0f
	cfaExpression        = 0x10
	cfaOffsetSigned      = 0x11
	cfaDefineSigned      = 0x12
	cfaDefineOffsetSign  = 0x13
	cfaValueOffset       = 0x14
	cfaValueOffsetSigned = 0x15
	cfaValueExpression   = 0x16
	cfaToggleSigning     = 0x2d // on arm64
	cfaArgumentsSize     = 0x2e
)

// machine runs call frame instructions.
type machine struct {
	*common
	in               *cursor.Cursor
	current, initial row
	remembered       []row
	position         uint64
}

// evaluate returns the rule at an offset in the function that entry describes.
func evaluate(common *common, entry *cursor.Cursor, offset uint64) (*Rule, error) {
	m := machine{common: common}
	for _, m.in = range []*cursor.Cursor{common.program, entry} {
		m.initial = m.current
		for len(m.in.Data) > 0 && m.position <= offset {
			m.step(m.in.Byte())
		}
		if m.in.Bad {
			return nil, errMalformed
		}
	}
	registers := slices.DeleteFunc(m.current.registers[:], func(r recipe) bool { return r.method == unchanged })
	return &Rule{cfa: m.current.cfa, registers: slices.Clone(registers), signal: common.signal}, nil
}

func (m *machine) step(op byte) {
	operand := uint64(op & cfaOperand)
	switch {
	case op&^cfaOperand == cfaAdvance:
		m.position += operand * m.codeAlignment
	case op&^cfaOperand == cfaOffset:
		m.set(operand, recipe{method: savedAtOffset, offset: m.unsignedOffset()})
	case op&^cfaOperand == cfaRestore:
		m.restore(operand)
	case op >= cfaAdvance1 && op <= cfaAdvance4:
		m.position += m.in.Unsigned(1<<(op-cfaAdvance1)) * m.codeAlignment
	case op == cfaRemember && len(m.remembered) < maxRememberedRows:
		m.remembered = append(m.remembered, m.current)
	case op == cfaRecall && len(m.remembered) > 0:
		last := len(m.remembered) - 1
		m.current, m.remembered = m.remembered[last], m.remembered[:last]
	case op == cfaArgumentsSize:
		m.in.ULEB()
	case op != cfaNop && op != cfaToggleSigning && !m.defineCFA(op):
		m.defineRegister(op)
	}
}

func (m *machine) defineCFA(op byte) bool {
	cfa := &m.current.cfa
	switch op {
	case cfaDefine:
		*cfa = recipe{method: isRegister, source: m.register(), offset: int64(m.in.ULEB())}
	case cfaDefineSigned:
		*cfa = recipe{method: isRegister, source: m.register(), offset: m.signedOffset()}
	case cfaDefineRegister:
		cfa.method, cfa.source = isRegister, m.register()
	case cfaDefineOffset:
		cfa.offset = int64(m.in.ULEB())
	case cfaDefineOffsetSign:
		cfa.offset = m.signedOffset()
	case cfaDefineExpression:
		cfa.method, cfa.expression = isExpression, m.expression()
	default:
		return false
	}
	return true
}

func (m *machine) defineRegister(op byte) {
	target := m.in.ULEB()
	switch op {
	case cfaOffsetExtended:
		m.set(target, recipe{method: savedAtOffset, offset: m.unsignedOffset()})
	case cfaOffsetSigned:
		m.set(target, recipe{method: savedAtOffset, offset: m.signedOffset()})
	case cfaValueOffset:
		m.set(target, recipe{method: isOffset, offset: m.unsignedOffset()})
	case cfaValueOffsetSigned:
		m.set(target, recipe{method: isOffset, offset: m.signedOffset()})
	case cfaRestoreExtended:
		m.restore(target)
	case cfaUndefined:
		m.set(target, recipe{method: undefined})
	case cfaSameValue:
		m.set(target, recipe{})
	case cfaRegister:
		m.set(target, recipe{method: isRegister, source: m.register()})
	case cfaExpression:
		m.set(target, recipe{method: savedAtExpression, expression: m.expression()})
	case cfaValueExpression:
		m.set(target, recipe{method: isExpression, expression: m.expression()})
	default:
		m.in.Fail()
	}
}

// set ignores vector registers, which never lead to a caller.
func (m *machine) set(target uint64, r recipe) {
	if target < registerCount {
		r.target = uint8(target)
		m.current.registers[target] = r
	}
}

func (m *machine) restore(target uint64) {
	if target < registerCount {
		m.current.registers[target] = m.initial.registers[target]
	}
}

func (m *machine) register() uint8       { return uint8(min(m.in.ULEB(), registerCount)) }
func (m *machine) unsignedOffset() int64 { return int64(m.in.ULEB()) * m.dataAlignment }
func (m *machine) signedOffset() int64   { return m.in.SLEB() * m.dataAlignment }

func (m *machine) expression() string {
	expression := m.in.Block()
	if len(expression) > maxExpressionBytes {
		return "" // which has no value
	}
	return string(expression)
}

// FramePointerRule is that of a function that saves its caller's frame pointer beside the
// return address, and points its own there. What else it saves is not known.
var FramePointerRule = func() *Rule {
	rule := &Rule{cfa: recipe{method: isRegister, source: registerBP, offset: 16}}
	for number := range uint8(registerCount) {
		switch number {
		case registerIP:
			rule.registers = append(rule.registers, recipe{method: savedAtOffset, offset: -8, target: number})
		case registerBP:
			rule.registers = append(rule.registers, recipe{method: savedAtOffset, offset: -16, target: number})
		case registerSP:
		default:
			rule.registers = append(rule.registers, recipe{method: undefined, target: number})
		}
	}
	return rule
}()

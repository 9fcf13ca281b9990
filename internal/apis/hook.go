package apis

import (
	"slices"
	"strings"
)

// Limits of what a source can capture for one call.
const (
	MaxValues       = 16
	MaxBlobBytes    = 4096
	MaxFilterValues = 8
	MaxChainLinks   = 16
)

// Hook is one row of an API's table: a function, and what to capture of a call.
// A library need not have every function.
type Hook struct {
	// Symbol is the function's name. One that ends in "*" stands for a family: every export
	// that begins so and has no row of its own. A family is AtEntry, and has no values.
	Symbol string
	Found  Found
	// Op tells the API's own Translator what the function does.
	Op      uint8
	When    When
	Success Success
	// Values become Call.Values, in this order.
	Values []Value
	Blob   Blob
	Only   Filter
	// Quiet leaves out successful calls whose Values[0] is 0 or unread, such as
	// enqueues that return no event.
	Quiet bool
	Stack StackPolicy
	// StackIf limits Stack to some calls, where one function both allocates and frees. The
	// other calls are its frees, and follow the rule of ReleaseStack.
	StackIf Condition
	// SizeArg is the argument with the size in bytes, or 0. When stacks are scarce,
	// large allocations keep theirs.
	SizeArg uint8
	// Deep marks a hot function, hooked only on request.
	Deep bool
	// Submits marks a call that gives the device work, as in events.Call.
	Submits bool
	// CallsBack marks a function that can run the program's code or wait on it, so that an
	// exception, a cancellation or a switch of fibers may pass through it. Its return address
	// must not be rewritten. A source that has no other way to see the return reports the
	// entry, as Call.Unfollowed.
	CallsBack bool
	// TakenToSucceed marks a CallsBack hook whose return is not worth any other way of seeing it.
	TakenToSucceed bool
	// LookUp is set for a function that hands out the addresses of others.
	LookUp LookUp
	// BlindSpot names what the function allocates and we do not count. A call gives the
	// process a gap, so a source need report only the first. Such a hook is AtEntry, and
	// has no values.
	BlindSpot string
}

// NeedsReturnSite reports whether the return matters, and must be seen without a rewritten address.
func (h *Hook) NeedsReturnSite() bool { return h.CallsBack && h.When != AtEntry && !h.TakenToSucceed }

// Prefix returns what the names of a family begin with.
func (h *Hook) Prefix() (prefix string, isFamily bool) { return strings.CutSuffix(h.Symbol, "*") }

// BlindSpots makes the hooks for functions, or families, whose use is a gap.
func BlindSpots(what string, symbols ...string) []Hook {
	hooks := make([]Hook, len(symbols))
	for i, symbol := range symbols {
		hooks[i] = Hook{Symbol: symbol, When: AtEntry, BlindSpot: what}
	}
	return hooks
}

// NewerAllocators makes the hooks for families of functions, so that a member that is newer
// than our tables does not pass unnoticed.
func NewerAllocators(prefixes ...string) (hooks []Hook) {
	for _, prefix := range prefixes {
		hooks = append(hooks, BlindSpots("a variant of "+prefix+" that this gpumemtop does not know", prefix+"*")...)
	}
	return hooks
}

// Found says where a function's address comes from.
type Found uint8

const (
	// Exported is the dynamic symbol table of a file that has the API's Signature.
	Exported Found = iota
	// InSymtab is that table or, failing that, the file's .symtab.
	InSymtab
	// LookedUp is that table, and also whatever a LookUp returns for the name: code in
	// a vendor's library, perhaps without a symbol, and different for each vendor.
	LookedUp
)

// LookUp describes a function such as vkGetDeviceProcAddr. The zero value is none.
//
// An address that is a hooked export belongs to that export's row, whatever name was
// asked for. Any other belongs to the row of that name, if the row is LookedUp.
type LookUp struct {
	// NameArg is the argument with the name.
	NameArg uint8
	// AddressArg is the argument through which the address is stored, or 0 if it is the result.
	AddressArg uint8
	// OnlyExports says that every address is an export of the same library. A source that
	// hooks the functions themselves has no need of this one.
	OnlyExports bool
}

// LookUpHook makes the hook for a look-up that returns the address. Its Blob is the name.
func LookUpHook(symbol string, op, nameArg uint8) Hook {
	return Hook{
		Symbol: symbol, Op: op, Success: ResultNonZero, LookUp: LookUp{NameArg: nameArg},
		Values: []Value{Arg(nameArg)}, Blob: Blob{Kind: StringBlob},
	}
}

// When says at which moments a call is reported.
type When uint8

const (
	// AtReturn suits creators and queries.
	AtReturn When = iota
	// AtEntry is the cheapest. It suits functions that cannot fail.
	AtEntry
	// AtEntryAndFailure suits releases: a second report follows only on failure.
	AtEntryAndFailure
	// AtEntryAndReturn always reports twice.
	AtEntryAndReturn
)

// Success says which results mean that a call worked.
type Success uint8

// The conventions for results.
const (
	StatusZero    Success = iota // a 32-bit status of 0
	ResultNonZero                // a handle or pointer
)

// StackPolicy says which calls have their stack taken.
type StackPolicy uint8

const (
	// NoStack takes none.
	NoStack StackPolicy = iota
	// WithStack takes one for each report at return, failures included, or at entry
	// if no other report will follow.
	WithStack
	// RetainStack is WithStack, and turns on ReleaseStack for the calling thread.
	RetainStack
	// ReleaseStack takes one at entry. Until a thread has retained something,
	// a release ends its object's history, so the stack would be wasted.
	ReleaseStack
	// LendStack takes one at entry for no event of its own. It stands in for the missing
	// outer frames of the threads that do this call's work, as in PyTorch's backward pass.
	LendStack
)

// Value says where a number of up to 64 bits lies. Arguments count from 1; the
// calling convention decides which are in registers.
type Value struct {
	From   Source
	Arg    uint8
	Width  uint8 // in bytes: 1, 2, 4 or 8
	Offset uint16
	Tag    uint32 // for FromChain
}

// Source is the way to a Value.
type Source uint8

// The sources.
const (
	FromArg             Source = iota // the argument itself
	FromMemoryAtReturn                // at argument + Offset, as the call returns
	FromResultMemory                  // at result + Offset
	FromStackPointer                  // at entry; it tells which calls lie inside which
	FromSteadyMemory                  // like FromMemoryAtReturn, but not read again while a thread passes the same pointer
	FromMemoryOnFailure               // like FromMemoryAtReturn, but meaningless after a success
	FromMemoryAtEntry                 // at argument + Offset, as the call begins
	FromChain                         // at Offset in the link with Tag, as the call returns; see Chained
	FromReturnAddress                 // at entry; it lies in the caller's code
)

// Arg is a 64-bit argument.
func Arg(n uint8) Value { return Value{From: FromArg, Arg: n, Width: 8} }

// Arg32 is a 32-bit argument. The upper half of its register is undefined.
func Arg32(n uint8) Value { return Value{From: FromArg, Arg: n, Width: 4} }

// Out is what argument n points to when the call returns. Prefer it for input
// structures too: probes cannot read a page that nothing has touched yet.
func Out(n uint8) Value { return Field(n, 0) }

// Field is the 64-bit field at an offset from argument n, when the call returns.
func Field(n uint8, offset uint16) Value {
	return Value{From: FromMemoryAtReturn, Arg: n, Width: 8, Offset: offset}
}

// Field32 is Field for 32 bits.
func Field32(n uint8, offset uint16) Value {
	return Value{From: FromMemoryAtReturn, Arg: n, Width: 4, Offset: offset}
}

// EntryField is the field at an offset from argument n, when the call begins.
func EntryField(n uint8, offset uint16, width uint8) Value {
	return Value{From: FromMemoryAtEntry, Arg: n, Width: width, Offset: offset}
}

// Chained is a field of a Vulkan or Level Zero extension. Argument n points to the first
// of a chain of structures, each with a 32-bit tag at 0 and a pointer to the next at 8.
// The value is unread if none of the first MaxChainLinks has the tag.
func Chained(n uint8, tag uint32, offset uint16, width uint8) Value {
	return Value{From: FromChain, Arg: n, Width: width, Offset: offset, Tag: tag}
}

// Blob says which bytes go with a call's first report. The zero value is none.
type Blob struct {
	Kind BlobKind
	// Value is the index in Hook.Values of the address.
	Value uint8
	// Count is the index in Hook.Values of an array's length. Size is the bytes in
	// an array's element, or in a fixed blob.
	Count uint8
	Size  uint16
}

// BlobKind is the shape of a Blob.
type BlobKind uint8

// The kinds of blob. Each is cut to MaxBlobBytes, and strings to 255 bytes.
const (
	NoBlob       BlobKind = iota
	StringBlob            // a C string, without its NUL
	FixedBlob             // Size bytes
	ArrayBlob             // Count elements
	FileNameBlob          // the base name of the file mapped at the address; empty if the address space was busy
)

// Filter limits a hook to calls where a 32-bit argument has one of a few values.
// The zero value lets all calls through.
type Filter struct {
	Arg uint8
	In  []uint32
	// Mask, unless it is 0, has the bits of the argument that are compared.
	Mask uint32
	// Not lets through the calls whose argument has none of the values.
	Not bool
}

// Passes reports whether a call with this argument is let through.
func (f *Filter) Passes(argument uint32) bool {
	if f.Mask != 0 {
		argument &= f.Mask
	}
	return f.Arg == 0 || slices.Contains(f.In, argument) != f.Not
}

// Condition holds where a 64-bit argument, under Mask, is Equal. The zero value always holds.
type Condition struct {
	Arg         uint8
	Mask, Equal uint64
}

package state

// A function reference packs an instance's ID, the function's canonical type index in that instance's module,
// and its function index. One subtraction and one comparison then tell call_indirect that an element is a
// function of this instance with the right type, and which.
const (
	FuncIndexBits = 22
	TypeIndexBits = 20
	InstanceShift = FuncIndexBits + TypeIndexBits
)

// RefBase is the part that all references to the instance's functions share.
func (in *Instance) RefBase() uint64 { return uint64(in.ID) << InstanceShift }

// RefType is the part that all references to functions of a canonical type share.
func RefType(canonical uint32) uint64 { return uint64(canonical) << FuncIndexBits }

// FuncRef is the reference to a function of the instance, imported or not.
func (in *Instance) FuncRef(fn uint32) uint64 {
	m := in.Module
	return in.RefBase() | RefType(m.Types[m.Funcs[fn].Type].Canonical) | uint64(fn)
}

// SplitFuncRef gives the instance's ID and the function's index.
func SplitFuncRef(ref uint64) (instance, fn uint32) {
	return uint32(ref >> InstanceShift), uint32(ref & (1<<FuncIndexBits - 1))
}

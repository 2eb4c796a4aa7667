package wasm

import "fmt"

// ErrorKind says why a module is refused.
type ErrorKind uint8

// The reasons.
const (
	Malformed   ErrorKind = iota // the bytes do not decode
	Invalid                      // they decode, but break a rule of validation
	Unsupported                  // the module needs a proposal that is not enabled
	TooLarge                     // it is past one of the limits
)

var errorKindNames = [...]string{
	Malformed:   "malformed module",
	Invalid:     "invalid module",
	Unsupported: "unsupported feature",
	TooLarge:    "module too large",
}

func (k ErrorKind) String() string { return errorKindNames[k] }

// Error is the refusal of a module, by the loader or the translator.
type Error struct {
	Kind ErrorKind
	// Offset is where in the binary the fault was found. It is zero for a fault of the whole file.
	Offset uint32
	// Where names the section or function that holds the fault, and may be empty.
	Where   string
	Message string
	// Feature is the proposal that an Unsupported module needs.
	Feature Features
}

// Errorf is a refusal for a fault at an offset.
func Errorf(kind ErrorKind, offset uint32, format string, args ...any) *Error {
	return &Error{Kind: kind, Offset: offset, Message: fmt.Sprintf(format, args...)}
}

// Needs is the refusal of a module that uses a proposal at an offset.
func Needs(feature Features, offset uint32) *Error {
	return &Error{Kind: Unsupported, Offset: offset, Message: feature.String(), Feature: feature}
}

func (e *Error) Error() string {
	if e.Where == "" && e.Offset == 0 {
		return fmt.Sprintf("%v: %s", e.Kind, e.Message)
	}
	if e.Where == "" {
		return fmt.Sprintf("%v: %s (at offset %#x)", e.Kind, e.Message, e.Offset)
	}
	return fmt.Sprintf("%v: %s (in %s, at offset %#x)", e.Kind, e.Message, e.Where, e.Offset)
}

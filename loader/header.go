package loader

import (
	"bytes"

	"github.com/rawvm/rawvm/internal/wasm"
)

const (
	magic  = "\x00asm"
	header = magic + "\x01\x00\x00\x00"
	// componentLayer is where a component's header differs from a module's, whatever its version.
	componentLayer = "\x01\x00"
)

// checkHeader says what a file is, if it is not a module.
func checkHeader(binary []byte) *wasm.Error {
	switch {
	case len(binary) > wasm.MaxModuleBytes:
		return wasm.Errorf(wasm.TooLarge, 0, "%d bytes, and the limit is %d", len(binary), wasm.MaxModuleBytes)
	case bytes.HasPrefix(binary, []byte(header)):
		return nil
	case len(binary) == 0:
		return wasm.Errorf(wasm.Malformed, 0, "the file is empty")
	case isText(binary):
		return wasm.Errorf(wasm.Malformed, 0, "this is the text format; convert it to a binary module first, for example with wat2wasm")
	case !bytes.HasPrefix([]byte(magic), binary[:min(len(binary), len(magic))]):
		return wasm.Errorf(wasm.Malformed, 0, "not a WebAssembly file: it starts with %q", binary[:min(len(binary), len(header))])
	case len(binary) < len(header):
		return wasm.Errorf(wasm.Malformed, 0, "the file is truncated: it ends inside its header")
	case string(binary[6:8]) == componentLayer:
		return wasm.Errorf(wasm.Unsupported, 0, "this is a component (WASI 0.2 or later); build a core module for WASI preview 1 (wasip1)")
	}
	return wasm.Errorf(wasm.Malformed, 0, "unknown binary version % x", binary[len(magic):len(header)])
}

func isText(binary []byte) bool {
	text := bytes.TrimLeft(binary, "\ufeff \t\r\n")
	return bytes.HasPrefix(text, []byte("(")) || bytes.HasPrefix(text, []byte(";;"))
}

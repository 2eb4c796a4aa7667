package wasi

import (
	"io"
	"io/fs"
	"os"

	"github.com/tetratelabs/wazero/experimental/sys"
	"github.com/tetratelabs/wazero/experimental/sysfs"
)

// file is an open file or directory of a mount. wazero's adapter for an fs.File reads, writes, seeks and lists
// it, and the rest is here.
type file struct {
	sys.File
	host  *os.File
	mount *mount
	name  string
	flag  int
}

func (m *mount) open(name string, flag int) (*file, sys.Errno) {
	f := &file{mount: m, name: name, flag: flag}
	var errno sys.Errno
	f.File, errno = (&sysfs.AdaptFS{FS: f}).OpenFile(name, sys.O_RDONLY, 0)
	return f, errno
}

// Open makes the file a file system of one entry for the adapter, which calls it again to rewind a directory.
func (f *file) Open(string) (fs.File, error) {
	host, err := f.mount.root.OpenFile(f.name, f.flag, filePermissions)
	if err != nil {
		return nil, f.mount.errno(err)
	}
	f.host = host
	return host, nil
}

func (f *file) IsAppend() bool { return f.flag&os.O_APPEND != 0 }

// SetAppend opens the file again, since Go cannot change the flag of an open one.
func (f *file) SetAppend(enable bool) sys.Errno {
	if enable == f.IsAppend() {
		return 0
	}
	again, errno := f.mount.open(f.name, f.flag&^(os.O_CREATE|os.O_EXCL|os.O_TRUNC)^os.O_APPEND)
	if errno != 0 {
		return errno
	}
	if errno = f.mount.errno(continueAt(again.host, f.host)); errno == 0 {
		*f, *again = *again, *f
	}
	_ = again.Close()
	return errno
}

// continueAt moves next to the position of old, and fails unless they are one file.
func continueAt(next, old *os.File) error {
	nextInfo, nextErr := next.Stat()
	oldInfo, oldErr := old.Stat()
	if nextErr != nil || oldErr != nil || !os.SameFile(nextInfo, oldInfo) {
		return os.ErrNotExist
	}
	position, err := old.Seek(0, io.SeekCurrent)
	if err == nil {
		_, err = next.Seek(position, io.SeekStart)
	}
	return err
}

func (f *file) Truncate(size int64) sys.Errno {
	return f.mount.change(func() error { return f.host.Truncate(size) })
}

func (f *file) Utimens(accessed, modified int64) sys.Errno {
	return f.mount.Utimens(f.name, accessed, modified)
}

func (f *file) Sync() sys.Errno { return f.mount.errno(f.host.Sync()) }

func (f *file) Datasync() sys.Errno { return f.Sync() }

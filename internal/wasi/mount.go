package wasi

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/tetratelabs/wazero/experimental/sys"
	wazerosys "github.com/tetratelabs/wazero/sys"
)

// mount is a directory that the guest cannot leave. wazero's own follow symbolic links out of the directory,
// and its read-only ones can still be truncated, so every path here goes through an os.Root, and every change
// through the check in change.
type mount struct {
	root     *os.Root
	readOnly bool
	// errEscape is what os.Root says of a path that leads outside. The os package does not export it.
	errEscape error
}

// WASI has no permissions, so new files and directories get those that the umask leaves.
const (
	filePermissions = 0o666
	dirPermissions  = 0o777
)

func openMount(dir Dir) (*mount, error) {
	root, err := os.OpenRoot(dir.Host)
	if err != nil {
		return nil, err
	}
	_, err = root.Lstat("..")
	return &mount{root: root, readOnly: dir.ReadOnly, errEscape: errors.Unwrap(err)}, nil
}

// local drops the slash that wazero puts before a path that is relative to a second descriptor of the mount's
// own directory. It refuses the absolute paths that a guest gives.
func local(name string) string { return strings.TrimPrefix(name, "/") }

func (m *mount) errno(err error) sys.Errno {
	if errors.Is(err, m.errEscape) {
		return sys.EPERM
	}
	// os.Root nests its errors more deeply than wazero looks.
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return sys.UnwrapOSError(err)
}

// change runs an operation that alters the directory, if that is allowed.
func (m *mount) change(operation func() error) sys.Errno {
	if m.readOnly {
		return sys.EROFS
	}
	return m.errno(operation())
}

const changingFlags = sys.O_RDWR | sys.O_WRONLY | sys.O_APPEND | sys.O_CREAT | sys.O_TRUNC

var openFlags = []struct {
	guest sys.Oflag
	host  int
}{
	{sys.O_RDWR, os.O_RDWR},
	{sys.O_WRONLY, os.O_WRONLY},
	{sys.O_APPEND, os.O_APPEND},
	{sys.O_CREAT, os.O_CREATE},
	{sys.O_EXCL, os.O_EXCL},
	{sys.O_TRUNC, os.O_TRUNC},
	{sys.O_SYNC | sys.O_DSYNC | sys.O_RSYNC, os.O_SYNC},
}

func (m *mount) OpenFile(name string, flag sys.Oflag, _ fs.FileMode) (sys.File, sys.Errno) {
	switch {
	case flag&changingFlags != 0 && m.readOnly:
		return nil, sys.EROFS
	case flag&changingFlags != 0 && flag&sys.O_DIRECTORY != 0:
		return nil, sys.EISDIR
	case flag&sys.O_NOFOLLOW != 0 && flag&sys.O_EXCL == 0 && m.isSymlink(name):
		return nil, sys.ELOOP
	}
	hostFlag := os.O_RDONLY
	for _, row := range openFlags {
		if flag&row.guest != 0 {
			hostFlag |= row.host
		}
	}
	return m.open(local(name), hostFlag)
}

func (m *mount) isSymlink(name string) bool {
	info, err := m.root.Lstat(local(name))
	return err == nil && info.Mode()&fs.ModeSymlink != 0
}

func (m *mount) stat(info fs.FileInfo, err error) (wazerosys.Stat_t, sys.Errno) {
	if err != nil {
		return wazerosys.Stat_t{}, m.errno(err)
	}
	return wazerosys.NewStat_t(info), 0
}

func (m *mount) Stat(name string) (wazerosys.Stat_t, sys.Errno) {
	return m.stat(m.root.Stat(local(name)))
}

func (m *mount) Lstat(name string) (wazerosys.Stat_t, sys.Errno) {
	return m.stat(m.root.Lstat(local(name)))
}

func (m *mount) Readlink(name string) (string, sys.Errno) {
	target, err := m.root.Readlink(local(name))
	return filepath.ToSlash(target), m.errno(err)
}

func (m *mount) Mkdir(name string, _ fs.FileMode) sys.Errno {
	return m.change(func() error { return m.root.Mkdir(local(name), dirPermissions) })
}

// Chmod is not part of WASI.
func (m *mount) Chmod(string, fs.FileMode) sys.Errno { return sys.ENOSYS }

func (m *mount) Rename(from, to string) sys.Errno {
	return m.change(func() error { return m.root.Rename(local(from), local(to)) })
}

func (m *mount) Link(from, to string) sys.Errno {
	return m.change(func() error { return m.root.Link(local(from), local(to)) })
}

func (m *mount) Symlink(target, name string) sys.Errno {
	if path.IsAbs(target) || filepath.IsAbs(target) {
		return sys.EPERM
	}
	return m.change(func() error { return m.root.Symlink(target, local(name)) })
}

func (m *mount) Rmdir(name string) sys.Errno { return m.remove(name, true, sys.ENOTDIR) }

func (m *mount) Unlink(name string) sys.Errno { return m.remove(name, false, sys.EISDIR) }

// remove tells files from directories, which os.Root.Remove does not.
func (m *mount) remove(name string, wantDir bool, otherwise sys.Errno) sys.Errno {
	if info, err := m.root.Lstat(local(name)); err == nil && info.IsDir() != wantDir {
		return otherwise
	}
	return m.change(func() error { return m.root.Remove(local(name)) })
}

func (m *mount) Utimens(name string, accessed, modified int64) sys.Errno {
	return m.change(func() error { return m.root.Chtimes(local(name), fileTime(accessed), fileTime(modified)) })
}

func fileTime(nanoseconds int64) time.Time {
	if nanoseconds == sys.UTIME_OMIT {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds)
}

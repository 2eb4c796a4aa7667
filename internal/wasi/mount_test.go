package wasi

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

// The arguments of path_open and its kin.
const (
	firstDir, secondDir = 3, 4
	noFollow, follow    = 0, 1

	create, directory, truncate = 1, 2, 8
	mayRead, mayWrite           = 1 << 1, 1 << 6
	appending                   = 1
	setModified                 = 4
)

// tree makes a directory to mount, beside a file that the guest must not reach.
func tree(t *testing.T) (outer, inner string) {
	outer = t.TempDir()
	inner = filepath.Join(outer, "inner")
	for _, err := range []error{
		os.MkdirAll(filepath.Join(inner, "sub"), 0o777),
		os.WriteFile(filepath.Join(outer, "secret"), []byte("secret"), 0o666),
		os.WriteFile(filepath.Join(inner, "file"), []byte("text"), 0o666),
		os.Symlink("file", filepath.Join(inner, "alias")),
		os.Symlink("..", filepath.Join(inner, "up")),
		os.Symlink("../secret", filepath.Join(inner, "relative")),
		os.Symlink("../new", filepath.Join(inner, "dangling")),
		os.Symlink(filepath.Join(outer, "secret"), filepath.Join(inner, "absolute")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return outer, inner
}

// keepsUnchanged fails the test if anything under dir differs at its end.
func keepsUnchanged(t *testing.T, dir string) {
	describe := func() map[string]string {
		entries := map[string]string{}
		err := filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
			if err == nil {
				entries[name] = fmt.Sprint(info.Mode(), info.Size(), info.ModTime())
			}
			return err
		})
		if err != nil {
			t.Error(err)
		}
		return entries
	}
	before := describe()
	t.Cleanup(func() {
		if after := describe(); !maps.Equal(before, after) {
			t.Errorf("the files changed from %v to %v", before, after)
		}
	})
}

func (g *guest) open(want uint64, name string, flags, rights int) uint64 {
	g.Helper()
	g.expect(want, "path_open", firstDir, follow, name, flags, rights, 0, 0, result)
	return g.word(result)
}

func TestGuestStaysInsideItsDirectory(t *testing.T) {
	outer, inner := tree(t)
	keepsUnchanged(t, outer)
	g := newGuest(t, Config{Dirs: []Dir{{Host: inner, Guest: "/"}}})
	through := []string{"../secret", "sub/../../secret", "up/secret", filepath.Join(outer, "secret")}
	for _, name := range append(through, "relative", "absolute", "dangling", "up", "up/") {
		g.open(errPerm, name, 0, mayRead)
		g.open(errPerm, name, truncate, mayWrite)
		g.expect(errPerm, "path_filestat_get", firstDir, follow, name, buffer)
		g.expect(errPerm, "path_filestat_set_times", firstDir, follow, name, 0, 0, setModified)
	}
	g.open(errPerm, "dangling", create, mayWrite)
	for _, name := range through {
		g.open(errPerm, name+"2", create, mayWrite)
		g.expect(errPerm, "path_create_directory", firstDir, name+"2")
		g.expect(errPerm, "path_symlink", "file", firstDir, name+"2")
		g.expect(errPerm, "path_unlink_file", firstDir, name)
		g.expect(errPerm, "path_readlink", firstDir, name, buffer, 99, result)
		g.expect(errPerm, "path_rename", firstDir, name, firstDir, "taken")
		g.expect(errPerm, "path_rename", firstDir, "file", firstDir, name)
		g.expect(errPerm, "path_link", firstDir, follow, name, firstDir, "taken")
		g.expect(errPerm, "path_link", firstDir, follow, "file", firstDir, name+"2")
	}
	g.expect(errPerm, "path_symlink", outer, firstDir, "link")
}

func TestLinksThatTheGuestMakesLeadNowhere(t *testing.T) {
	_, inner := tree(t)
	g := newGuest(t, Config{Dirs: []Dir{{Host: inner, Guest: "/"}}})
	g.expect(0, "path_symlink", "../secret", firstDir, "sub/link")
	g.expect(0, "path_rename", firstDir, "sub/link", firstDir, "moved")
	g.open(errPerm, "moved", 0, mayRead)
	g.expect(0, "path_link", firstDir, follow, "relative", firstDir, "hard")
	g.open(errPerm, "hard", 0, mayRead)
}

func TestReadOnlyDirectory(t *testing.T) {
	outer, inner := tree(t)
	keepsUnchanged(t, outer)
	g := newGuest(t, Config{Dirs: []Dir{{inner, "/ro", true}, {t.TempDir(), "/rw", false}}})
	fd := g.open(0, "alias", 0, mayRead)
	if got := g.read(fd, 99); got != "text" {
		t.Errorf("read %q", got)
	}
	g.open(errReadOnly, "file", 0, mayWrite)
	g.open(errReadOnly, "file", truncate, mayRead)
	g.open(errReadOnly, "new", create, mayRead)
	g.expect(errReadOnly, "fd_filestat_set_size", fd, 0)
	g.expect(errReadOnly, "fd_allocate", fd, 0, 99)
	g.expect(errReadOnly, "fd_filestat_set_times", fd, 0, 0, setModified)
	g.expect(errReadOnly, "fd_filestat_set_times", firstDir, 0, 0, setModified)
	g.expect(errReadOnly, "path_filestat_set_times", firstDir, follow, "file", 0, 0, setModified)
	g.expect(errReadOnly, "path_create_directory", firstDir, "new")
	g.expect(errReadOnly, "path_remove_directory", firstDir, "sub")
	g.expect(errReadOnly, "path_unlink_file", firstDir, "file")
	g.expect(errReadOnly, "path_symlink", "file", firstDir, "new")
	g.expect(errReadOnly, "path_rename", firstDir, "file", firstDir, "new")
	g.expect(errReadOnly, "path_link", firstDir, 0, "file", firstDir, "new")
	g.expect(errNoSys, "path_link", firstDir, 0, "file", secondDir, "new")
	g.expect(errNoSys, "path_rename", firstDir, "file", secondDir, "new")
}

func TestFileOperations(t *testing.T) {
	_, inner := tree(t)
	g := newGuest(t, Config{Dirs: []Dir{{Host: inner, Guest: "/"}}})
	fd := g.open(0, "sub/new", create|truncate, mayRead|mayWrite)
	g.write(fd, "one two")
	g.expect(0, "fd_filestat_set_size", fd, 4)
	g.expect(0, "fd_seek", fd, 0, 0, result)
	g.expect(0, "fd_fdstat_set_flags", fd, appending)
	g.write(fd, "end")
	g.expect(0, "fd_sync", fd)
	g.expect(0, "fd_filestat_set_times", fd, 0, uint64(5e9), setModified)
	g.expect(0, "fd_close", fd)
	name := filepath.Join(inner, "sub", "new")
	if text, modified := must(os.ReadFile(name)), must(os.Stat(name)).ModTime().Unix(); string(text) != "one end" || modified != 5 {
		t.Errorf("the file holds %q, modified at %d", text, modified)
	}

	g.expect(errLoop, "path_open", firstDir, noFollow, "alias", 0, mayRead, 0, 0, result)
	g.open(errNotDir, "file", directory, mayRead)
	g.expect(errIsDir, "path_unlink_file", firstDir, "sub")
	g.expect(errNotDir, "path_remove_directory", firstDir, "file")
	g.expect(0, "path_unlink_file", firstDir, "sub/new")
	g.expect(0, "path_remove_directory", firstDir, "sub")
}

func TestPathsRelativeToAnOpenedDirectory(t *testing.T) {
	_, inner := tree(t)
	g := newGuest(t, Config{Dirs: []Dir{{Host: inner, Guest: "/"}}})
	for _, name := range []string{".", "./", "sub", "sub/"} {
		dir := g.open(0, name, directory, mayRead)
		g.expect(0, "path_create_directory", dir, "a")
		g.expect(0, "path_rename", dir, "a", dir, "b")
		g.expect(0, "path_symlink", "b", dir, "link")
		g.expect(0, "path_readlink", dir, "link", buffer, 99, result)
		g.expect(0, "path_filestat_get", dir, follow, "link", buffer)
		g.expect(0, "path_open", dir, noFollow, "b", directory, mayRead, 0, 0, result)
		g.expect(0, "path_unlink_file", dir, "link")
		g.expect(0, "path_remove_directory", dir, "b")
		g.expect(errPerm, "path_filestat_get", dir, follow, "../../secret", buffer)
	}
}

func TestLongListingFollowsItsCookies(t *testing.T) {
	const files, page, headerSize = 300, 256, 24
	dir := t.TempDir()
	for i := range files {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i)), nil, 0o666); err != nil {
			t.Fatal(err)
		}
	}
	g := newGuest(t, Config{Dirs: []Dir{{Host: dir, Guest: "/"}}})
	for range 2 {
		names := map[string]bool{}
		for cookie, used := uint64(0), uint64(page); used == page && !t.Failed(); {
			g.expect(0, "fd_readdir", firstDir, buffer, page, cookie, result)
			used = g.word(result)
			for rest := g.memory.Bytes[buffer:][:used]; len(rest) >= headerSize; {
				end := headerSize + int(binary.LittleEndian.Uint32(rest[16:]))
				if end > len(rest) {
					break
				}
				names[string(rest[headerSize:end])] = true
				cookie, rest = binary.LittleEndian.Uint64(rest), rest[end:]
			}
		}
		if len(names) != files+2 {
			t.Errorf("listed %d names, want %d with . and ..", len(names), files+2)
		}
	}
}

func TestMissingDirectoryIsRefused(t *testing.T) {
	if _, err := New(Config{Dirs: []Dir{{Host: filepath.Join(t.TempDir(), "missing")}}}, nil); err == nil {
		t.Error("no error")
	}
}

package main

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// outputFile is a file that is written whole or not at all, by renaming a finished copy over it. An empty path
// means that it is not wanted.
type outputFile struct {
	path string
	// target is the absolute path, after symbolic links. old is what is there already, or nil.
	target string
	old    fs.FileInfo
	// stream is not nil for what cannot be replaced: a device, a pipe, or rawvm's own output.
	stream *os.File
}

// checkOutputs makes sure that each file can be written, and is neither an input nor another of them.
func checkOutputs(inputs []string, outputs ...*outputFile) error {
	var taken []string
	for _, input := range inputs {
		taken = append(taken, resolve(input))
	}
	for _, o := range outputs {
		if o.path == "" {
			continue
		}
		if err := o.check(); err != nil {
			return o.failure(err)
		}
		if o.stream == nil && slices.Contains(taken, o.target) {
			return o.failure(errors.New("this run uses that file for something else"))
		}
		taken = append(taken, o.target)
	}
	return nil
}

// resolve gives the best name that it can for a file, which need not exist.
func resolve(path string) string {
	if linked, err := filepath.EvalSymlinks(path); err == nil {
		path = linked
	}
	absolute, _ := filepath.Abs(path)
	return cmp.Or(absolute, path)
}

func (o *outputFile) failure(err error) error {
	return fmt.Errorf("cannot write %s: %w", o.path, withoutPath(err))
}

// check leaves nothing behind, so that a run that is killed does not either.
func (o *outputFile) check() (err error) {
	o.target = resolve(o.path)
	switch o.old, err = os.Stat(o.path); {
	case err == nil:
		if err := o.checkOld(); err != nil || o.stream != nil {
			return err
		}
	case !errors.Is(err, fs.ErrNotExist), os.IsPathSeparator(o.path[len(o.path)-1]):
		return err
	}
	trial, err := o.createCopy()
	if err != nil {
		return err
	}
	return errors.Join(trial.Close(), os.Remove(trial.Name()))
}

func (o *outputFile) checkOld() error {
	for _, own := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := own.Stat(); err == nil && os.SameFile(info, o.old) {
			o.stream = own
			return nil
		}
	}
	f, err := os.OpenFile(o.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if o.old.Mode().IsRegular() {
		return f.Close()
	}
	o.stream = f
	return nil
}

func (o *outputFile) createCopy() (*os.File, error) {
	permissions := fs.FileMode(0o666)
	if o.old != nil {
		permissions = o.old.Mode().Perm()
	}
	name := filepath.Join(filepath.Dir(o.target), ".rawvm-"+rand.Text())
	return os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, permissions)
}

func (o *outputFile) write(produce func(io.Writer) error) error {
	if o.path == "" {
		return nil
	}
	var contents bytes.Buffer
	err := produce(&contents)
	if err == nil {
		err = o.store(contents.Bytes())
	}
	if err != nil {
		return o.failure(err)
	}
	return nil
}

func (o *outputFile) store(contents []byte) error {
	if o.stream != nil {
		_, err := o.stream.Write(contents)
		return err
	}
	f, err := o.createCopy()
	if err != nil {
		return err
	}
	_, err = f.Write(contents)
	if err = cmp.Or(err, f.Close()); err == nil {
		err = os.Rename(f.Name(), o.target)
	}
	if err != nil {
		_ = os.Remove(f.Name())
	}
	return err
}

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// writeNewFile makes a file appear whole and on disk, or not at all. It replaces none.
func writeNewFile(path string, mode os.FileMode, write func(io.Writer) error) error {
	return createFile(path, mode, func(file *os.File) error { return write(file) })
}

// createFile is writeNewFile for a writer that also reads the file.
func createFile(path string, mode os.FileMode, write func(*os.File) error) error {
	exists := fmt.Errorf("%s exists already; name a new file", path)
	if _, err := os.Lstat(path); err == nil {
		return exists
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer folder.Close()
	file, err := os.CreateTemp(folder.Name(), "."+filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(write(file), file.Chmod(mode), file.Sync(), file.Close()); err != nil {
		return err
	}
	if _, err := os.Lstat(path); err == nil {
		return exists
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return folder.Sync()
}

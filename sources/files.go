package sources

import (
	"bufio"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"

	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

// stdinPath stands for standard input.
const stdinPath = "-"

// file is one input that a user's paths lead to.
type file struct {
	path string
	// size is -1 if not known.
	size int64
	// found says that the user named only a folder above the file.
	found bool
}

// listFiles replaces folders by the files under them, in order of name and
// without hidden ones.
func listFiles(paths []string) ([]file, error) {
	var files []file
	for _, path := range paths {
		if path == stdinPath {
			files = append(files, file{path: path, size: -1})
			continue
		}
		info, err := os.Stat(path)
		switch {
		case err != nil:
			return nil, err
		case info.IsDir():
			found, err := listFolder(path, map[string]bool{})
			if err != nil {
				return nil, err
			}
			if len(found) == 0 {
				return nil, fmt.Errorf("%s: the folder has no files", path)
			}
			files = append(files, found...)
		case info.Mode().IsRegular():
			files = append(files, file{path: path, size: info.Size()})
		default:
			files = append(files, file{path: path, size: -1})
		}
	}
	return files, nil
}

// listFolder follows links. seen has the real paths of the folders that were listed, so that none is listed twice.
func listFolder(folder string, seen map[string]bool) ([]file, error) {
	target, err := filepath.Abs(folder)
	if err == nil {
		target, err = filepath.EvalSymlinks(target)
	}
	if err != nil || seen[target] {
		return nil, err
	}
	seen[target] = true
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var files []file
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		switch info, err := os.Stat(path); {
		case err != nil:
			return nil, err
		case info.IsDir():
			below, err := listFolder(path, seen)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		case info.Mode().IsRegular():
			files = append(files, file{path: path, size: info.Size(), found: true})
		}
	}
	return files, nil
}

// Size returns the stored bytes of the files and folders, which is what
// Options.Progress adds up to, or -1 if that is not known.
func Size(paths []string) int64 {
	files, err := listFiles(paths)
	if err != nil {
		return -1
	}
	total := int64(0)
	for _, f := range files {
		if f.size < 0 {
			return -1
		}
		total += f.size
	}
	return total
}

// withFile calls read with the text of a file or of standard input, and with
// options that name it.
func withFile(path string, stdin io.Reader, opts input.Options, read func(*input.Scanner, input.Options) error) error {
	if path == stdinPath {
		opts.Name = "standard input"
		return withText(stdin, opts, read)
	}
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	opts.Name = path
	return withText(f, opts, read)
}

// readWhole reads a file that is small enough to be kept in memory.
func readWhole(path string, stdin io.Reader, opts input.Options) (file scheduler.File, err error) {
	err = withFile(path, stdin, opts, func(in *input.Scanner, opts input.Options) (err error) {
		file = scheduler.File{Folder: filepath.Dir(path), Options: opts}
		file.Text, err = input.ReadAll(in)
		return opts.Wrap(err)
	})
	return file, err
}

// maxZstdWindow is that of zstd --long, and bounds the decoder's memory.
const maxZstdWindow = 128 << 20

// withText calls read with the text in r, which may be compressed.
func withText(r io.Reader, opts input.Options, read func(*input.Scanner, input.Options) error) error {
	if opts.Progress != nil {
		r = progressReader{r, opts.Progress}
	}
	stored := bufio.NewReaderSize(r, 64<<10)
	start, err := stored.Peek(6)
	if errors.Is(err, io.EOF) {
		err = nil
	}
	var text io.Reader = stored
	switch magic := string(start); {
	case strings.HasPrefix(magic, "\x1f\x8b"):
		text, err = gzip.NewReader(stored)
	case strings.HasPrefix(magic, "\x28\xb5\x2f\xfd"):
		var decoder *zstd.Decoder
		decoder, err = zstd.NewReader(stored, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err == nil {
			defer decoder.Close()
			text = decoder
		}
	case magic == "\xfd7zXZ\x00":
		text, err = xz.NewReader(stored)
	case strings.HasPrefix(magic, "BZh") && strings.HasSuffix(magic, "1A"):
		text = bzip2.NewReader(stored)
	case strings.HasPrefix(magic, "PK\x03\x04"), strings.HasPrefix(magic, "\xd0\xcf\x11\xe0"):
		err = errors.New("a ZIP archive or a workbook: unpack it, or save the sheet as CSV")
	}
	if err != nil {
		return opts.Wrap(err)
	}
	return read(input.NewScanner(text), opts)
}

type progressReader struct {
	io.Reader
	report func(int)
}

func (r progressReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.report(n)
	return n, err
}

package embedded

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
)

const (
	// LibraryName is the name of the engine's file, as Library looks for it beside the binary.
	LibraryName     = "libchdb.so"
	libraryVariable = "CHDB_LIB_PATH"
)

// release is an npm package that holds the engine.
type release struct {
	platform      string // GOOS/GOARCH
	name, version string
	archiveSHA256 string
}

var pinned = release{
	platform:      "linux/amd64",
	name:          "@chdb/lib-linux-x64-gnu",
	version:       "26.7.3-stable.1",
	archiveSHA256: "c0d32b129e988f2b9a9a31c9141aecf5e1e2453f9a079efc4d36ab8e3f92b2ad",
}

func (r release) spec() string { return r.name + "@" + r.version }

// Library returns the absolute path of the ClickHouse engine (chDB). It looks at $CHDB_LIB_PATH (the file or its
// folder), beside the binary and in the user's cache folder. Failing those, it fetches the pinned release into that
// cache with npm, so that the user's registry settings apply, and says so on progress, which may be nil.
func Library(ctx context.Context, progress io.Writer) (string, error) {
	if progress == nil {
		progress = io.Discard
	}
	return pinned.locate(ctx, progress)
}

func (r release) locate(ctx context.Context, progress io.Writer) (string, error) {
	if path := os.Getenv(libraryVariable); path != "" {
		if inside := filepath.Join(path, LibraryName); isFile(inside) {
			path = inside
		}
		if !isFile(path) {
			return "", fmt.Errorf("%s is %s, but the engine (%s) is not there", libraryVariable, path, LibraryName)
		}
		return filepath.Abs(path)
	}
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	if path := filepath.Join(filepath.Dir(self), LibraryName); isFile(path) {
		return path, nil
	}
	if platform := runtime.GOOS + "/" + runtime.GOARCH; platform != r.platform {
		return "", fmt.Errorf("the engine is fetched only for %s: set %s to chDB's %s for %s, or "+
			"SLUICE_CLICKHOUSE_URL to a ClickHouse server",
			r.platform, libraryVariable, LibraryName, platform)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", r.explain(err)
	}
	path, err := filepath.Abs(filepath.Join(cache, "sluice", "chdb-"+r.version, LibraryName))
	if err != nil || isFile(path) {
		return path, err
	}
	if err := r.fetch(ctx, path, progress); err != nil {
		return "", r.explain(err)
	}
	return path, nil
}

func (r release) explain(cause error) error {
	const ways = `cannot fetch the engine: %w
There are three ways to provide it:
  1. have a working npm in PATH, and run this again;
  2. run "npm pack %s" elsewhere, and set %s to the %s in that archive;
  3. put that file beside the sluice binary.
With SLUICE_CLICKHOUSE_URL set to a ClickHouse server, no engine is needed`
	return fmt.Errorf(ways, cause, r.spec(), libraryVariable, LibraryName)
}

// fetch makes path appear whole or not at all. Of several processes, one fetches and the others wait.
func (r release) fetch(ctx context.Context, path string, progress io.Writer) error {
	npm, err := exec.LookPath("npm")
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	fmt.Fprintf(progress, "Fetching the ClickHouse engine, once (178 MB, 566 MB in %s) ", dir)
	defer showDots(progress)()
	fetching, err := acquire(ctx, filepath.Join(dir, "fetch.lock"))
	if err != nil {
		return err
	}
	defer fetching.release()
	if isFile(path) {
		return nil
	}
	// Under the lock, whatever is here was left by a fetch that was killed.
	scratch := filepath.Join(dir, "partial")
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	var complaint bytes.Buffer
	pack := exec.CommandContext(ctx, npm, "pack", r.spec(), "--prefer-offline", "--ignore-scripts", "--loglevel=error")
	pack.Dir, pack.Stderr, pack.WaitDelay = scratch, &complaint, time.Second
	if err := pack.Run(); err != nil {
		return fmt.Errorf("npm pack: %w: %s", err, bytes.TrimSpace(complaint.Bytes()))
	}
	packed := strings.NewReplacer("@", "", "/", "-").Replace(r.name) + "-" + r.version + ".tgz"
	archive, err := os.Open(filepath.Join(scratch, packed))
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := r.verify(archive); err != nil {
		return err
	}
	draft := filepath.Join(scratch, LibraryName)
	if err := extractLibrary(archive, draft); err != nil {
		return fmt.Errorf("unpacking %s: %w", r.spec(), err)
	}
	return os.Rename(draft, path)
}

// verify checks the archive's checksum, and rewinds it.
func (r release) verify(archive io.ReadSeeker) error {
	hash := sha256.New()
	if _, err := io.Copy(hash, archive); err != nil {
		return err
	}
	if sum := hex.EncodeToString(hash.Sum(nil)); sum != r.archiveSHA256 {
		return fmt.Errorf("%s has the SHA-256 checksum %s instead of %s, so it was discarded", r.spec(), sum,
			r.archiveSHA256)
	}
	_, err := archive.Seek(0, io.SeekStart)
	return err
}

func extractLibrary(archive io.Reader, path string) error {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return err
	}
	entries := tar.NewReader(unzipped)
	for {
		entry, err := entries.Next()
		if err != nil {
			return err
		}
		if entry.Name == "package/"+LibraryName {
			break
		}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, entries)
	return errors.Join(err, file.Sync(), file.Close())
}

// showDots writes a dot each second until the returned function ends the line.
func showDots(w io.Writer) (endLine func()) {
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case <-stop:
				fmt.Fprintln(w)
				return
			case <-time.After(time.Second):
				fmt.Fprint(w, ".")
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
	}
}

func isFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular()
}

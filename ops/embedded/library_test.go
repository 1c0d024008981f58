package embedded

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
)

// fakeRelease empties the cache and puts first in PATH an npm that delivers a small archive and counts its calls.
func fakeRelease(t *testing.T) (r release, calls func() int) {
	t.Helper()
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipper)
	for _, name := range []string{"index.js", LibraryName} {
		require.NoError(t, entries.WriteHeader(&tar.Header{Name: "package/" + name, Size: int64(len(name))}))
		_, err := io.WriteString(entries, name)
		require.NoError(t, err)
	}
	require.NoError(t, entries.Close())
	require.NoError(t, zipper.Close())

	bin := t.TempDir()
	script := `#!/bin/sh
here=$(dirname "$0")
echo "$1 $2" >> "$here/calls"
cp "$here/archive" test-engine-1.0.tgz
`
	require.NoError(t, os.WriteFile(filepath.Join(bin, "archive"), archive.Bytes(), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(bin, "npm"), []byte(script), 0o700))
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv(libraryVariable, "")
	r = release{runtime.GOOS + "/" + runtime.GOARCH, "@test/engine", "1.0",
		fmt.Sprintf("%x", sha256.Sum256(archive.Bytes()))}
	return r, func() int {
		text, err := os.ReadFile(filepath.Join(bin, "calls"))
		require.NoError(t, err)
		return strings.Count(string(text), "pack @test/engine@1.0\n")
	}
}

func TestEngineIsFetchedOnce(t *testing.T) {
	r, calls := fakeRelease(t)
	var together errgroup.Group
	var progress [4]strings.Builder
	for i := range progress {
		together.Go(func() error { _, err := r.locate(t.Context(), &progress[i]); return err })
	}
	require.NoError(t, together.Wait())
	assert.Contains(t, progress[0].String()+progress[1].String()+progress[2].String()+progress[3].String(), "Fetching")

	var later strings.Builder
	path, err := r.locate(t.Context(), &later)
	require.NoError(t, err)
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, LibraryName, string(content))
	assert.Equal(t, 1, calls())
	assert.Empty(t, later.String())
}

func TestBadChecksumLeavesNothingBehind(t *testing.T) {
	r, _ := fakeRelease(t)
	r.archiveSHA256 = pinned.archiveSHA256
	_, err := r.locate(t.Context(), io.Discard)
	require.ErrorContains(t, err, "checksum")
	left, err := filepath.Glob(filepath.Join(os.Getenv("XDG_CACHE_HOME"), "sluice", "*", "*"))
	require.NoError(t, err)
	require.Len(t, left, 1)
	assert.Equal(t, "fetch.lock", filepath.Base(left[0]))
}

func TestMissingNpmNamesTheThreeWays(t *testing.T) {
	r, _ := fakeRelease(t)
	t.Setenv("PATH", t.TempDir())
	_, err := r.locate(t.Context(), io.Discard)
	for _, way := range []string{"npm in PATH", "set CHDB_LIB_PATH", "beside the sluice binary"} {
		assert.ErrorContains(t, err, way)
	}
}

func TestLibraryPathNamesTheFileOrItsFolder(t *testing.T) {
	dir := t.TempDir()
	library := filepath.Join(dir, LibraryName)
	t.Setenv(libraryVariable, library)
	_, err := Library(t.Context(), nil)
	require.ErrorContains(t, err, "is not there")

	require.NoError(t, os.WriteFile(library, []byte("not a library"), 0o600))
	t.Chdir(dir)
	for _, setting := range []string{library, dir, LibraryName} {
		t.Setenv(libraryVariable, setting)
		path, err := Library(t.Context(), nil)
		require.NoError(t, err)
		assert.Equal(t, library, path)
	}
	_, err = ClickHouse(t.Context(), t.TempDir(), nil)
	require.ErrorIs(t, err, errEndedEarly)
	assert.ErrorContains(t, err, library)
}

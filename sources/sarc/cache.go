package sarc

import (
	"archive/zip"
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/ulikunitz/xz/lzma"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

// ReadCache reads SARC's raw cache: each slurm.conf that differs from the one
// before, and then the jobs. opts.Cluster, if set, confines it to that cluster.
//
// A member that cannot be read is a reject of its cluster. An archive that
// cannot be opened belongs to no cluster: it is an error, once the rest is read.
func ReadCache(
	dir string, jobs func(cluster string) schemas.Receiver,
	rates func(cluster string, s *schemas.Snapshot) error, opts input.Options,
) error {
	c := &cacheReader{dir: dir, jobs: jobs, rates: rates, opts: opts, latest: map[string]*schemas.Snapshot{}}
	if _, err := os.Stat(dir); err != nil {
		return err
	}
	if err := c.eachMember("slurm_conf", c.readConf); err != nil {
		return err
	}
	if err := c.eachMember("jobs", c.readJobs); err != nil {
		return err
	}
	if c.members == 0 && len(c.unread) == 0 {
		return fmt.Errorf("%s: nothing to import under jobs/YYYY/MM/DD or slurm_conf/YYYY/MM/DD: "+
			"is this SARC's cache?", dir)
	}
	return errors.Join(c.unread...)
}

type cacheReader struct {
	dir     string
	jobs    func(string) schemas.Receiver
	rates   func(string, *schemas.Snapshot) error
	opts    input.Options
	latest  map[string]*schemas.Snapshot
	members int
	unread  []error
}

// member is one file in one of the cache's archives.
type member struct {
	io.Reader
	opts  input.Options
	saved time.Time
}

// eachMember visits the members under a folder, in order of time.
func (c *cacheReader) eachMember(folder string, visit func(member) error) error {
	root := filepath.Join(c.dir, folder) + string(filepath.Separator)
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if path == root && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || entry.IsDir() || strings.HasSuffix(path, ".current") || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		// A copy made on Windows has lost the colons.
		date := filepath.ToSlash(strings.TrimPrefix(path, root))
		saved, err := time.Parse("2006/01/02/150405", strings.NewReplacer(":", "", "_", "", "-", "").Replace(date))
		if err != nil {
			c.unread = append(c.unread, fmt.Errorf("%s: left out, as its name is not YYYY/MM/DD/HH:MM:SS.mmm", path))
			return nil
		}
		archive, err := zip.OpenReader(path)
		if err != nil {
			c.unread = append(c.unread, fmt.Errorf("%s: left out: %w", path, err))
			return nil
		}
		defer archive.Close()
		for _, file := range archive.File {
			m := member{saved: saved}
			m.opts = input.Options{Name: path + "/" + file.Name, Cluster: clusterOf(folder, file.Name)}
			if err := c.visitMember(&archive.Reader, file, m, visit); err != nil {
				return err
			}
		}
		return nil
	})
}

// clusterOf takes the cluster from CLUSTER, or from a job's CLUSTER_FROM_TO.
func clusterOf(folder, name string) string {
	if parts := strings.Split(name, "_"); folder == "jobs" && len(parts) > 2 {
		return strings.Join(parts[:len(parts)-2], "_")
	}
	return name
}

func (c *cacheReader) visitMember(archive *zip.Reader, file *zip.File, m member, visit func(member) error) error {
	if c.opts.Progress != nil {
		defer c.opts.Progress(int(file.CompressedSize64))
	}
	if c.opts.Cluster != "" && !strings.EqualFold(c.opts.Cluster, m.opts.Cluster) {
		return nil
	}
	if err := schemas.CheckClusterName(m.opts.Cluster); err != nil {
		c.unread = append(c.unread, m.opts.Wrap(err))
		return nil
	}
	c.members++
	const methodLZMA = 14
	archive.RegisterDecompressor(methodLZMA, func(r io.Reader) io.ReadCloser {
		return &lzmaMember{packed: r, size: file.UncompressedSize64}
	})
	text, err := file.Open()
	if err != nil {
		return c.reject(m, err)
	}
	defer text.Close()
	m.Reader = text
	return visit(m)
}

func (c *cacheReader) reject(m member, fault error) error {
	return c.jobs(m.opts.Cluster).Reject(input.NewReject(m.opts.Name, input.Record{Line: 1}, input.Reason(fault)))
}

func (c *cacheReader) readJobs(m member) error {
	guard := input.NewGuard(m.opts.Cluster, c.jobs(m.opts.Cluster))
	err := guard.Close(slurm.ReadJSON(m, m.opts, guard))
	if err == nil || guard.Failed() {
		return err
	}
	return c.reject(m, err)
}

func (c *cacheReader) readConf(m member) error {
	snapshot, err := slurm.ReadConf(m, input.Options{}, nil)
	if err != nil {
		return c.reject(m, err)
	}
	if proto.Equal(snapshot, c.latest[m.opts.Cluster]) {
		return nil
	}
	c.latest[m.opts.Cluster] = proto.CloneOf(snapshot)
	snapshot.Since, snapshot.Source = m.saved.Unix(), strings.ToValidUTF8(m.opts.Name, "\uFFFD")
	return c.rates(m.opts.Cluster, snapshot)
}

// maxDictionary is that of LZMA's highest preset.
const maxDictionary = 64 << 20

// lzmaMember unpacks ZIP's form of LZMA: four bytes of version and length, the
// five bytes of properties that open an .lzma file, and the data.
type lzmaMember struct {
	packed, text io.Reader
	size         uint64
}

func (m *lzmaMember) Read(p []byte) (int, error) {
	if m.text == nil {
		var header [9]byte
		if _, err := io.ReadFull(m.packed, header[:]); err != nil {
			return 0, err
		}
		// A dictionary larger than the text would only cost memory.
		dictionary := max(min(uint64(binary.LittleEndian.Uint32(header[5:])), m.size, maxDictionary), lzma.MinDictCap)
		lzmaHeader := binary.LittleEndian.AppendUint32(header[4:5], uint32(dictionary))
		lzmaHeader = binary.LittleEndian.AppendUint64(lzmaHeader, m.size)
		text, err := lzma.NewReader(bufio.NewReader(io.MultiReader(bytes.NewReader(lzmaHeader), m.packed)))
		if err != nil {
			return 0, err
		}
		m.text = text
	}
	return m.text.Read(p)
}

func (m *lzmaMember) Close() error { return nil }

package slurm

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

// readConfigFiles makes one snapshot of files of slurm.conf and of scontrol, which refer to one another's nodes.
func readConfigFiles(files []scheduler.File) ([]*schemas.Snapshot, error) {
	files, err := topLevelFiles(files)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, file := range files {
		names = append(names, file.Options.Name)
	}
	snapshot, err := snapshotOf(input.Options{Name: strings.Join(names, ", ")}, func(config *Config) error {
		for _, file := range files {
			if err := config.readFile(file, includeFrom(file.Folder)); err != nil {
				return err
			}
		}
		for _, file := range files {
			if err := config.readGresConf(file.Options, includeFrom(file.Folder)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return []*schemas.Snapshot{snapshot}, nil
}

// topLevelFiles leaves out the files that another of them includes, since the DEFAULT lines above the Include decide
// what those mean. It refuses two versions of slurm.conf, whose mixture never held.
func topLevelFiles(files []scheduler.File) ([]scheduler.File, error) {
	if len(files) == 1 {
		return files, nil
	}
	included, namesCluster := map[string]bool{}, map[string]bool{} // by text, as a file may have several paths
	for _, file := range files {
		var alone Config
		texts, err := alone.readNotingIncludes(file)
		if err != nil {
			continue // It may make sense only where it is included. If not, reading it again gives the error.
		}
		for _, text := range texts {
			included[text] = true
		}
		namesCluster[file.Text] = alone.cluster["clustername"] != "" && !alone.fromScontrol
	}
	var kept []scheduler.File
	var slurmConf *scheduler.File
	for _, file := range files {
		switch {
		case included[file.Text]:
			continue
		case !namesCluster[file.Text]:
		case slurmConf == nil:
			slurmConf = &file
		case slurmConf.Text == file.Text:
			continue
		default:
			return nil, fmt.Errorf("%s and %s are two versions of slurm.conf: add each alone, with its own --since",
				slurmConf.Options.Name, file.Options.Name)
		}
		kept = append(kept, file)
	}
	return kept, nil
}

// readNotingIncludes is readFile, and returns the texts of the files that it included.
func (c *Config) readNotingIncludes(file scheduler.File) (texts []string, err error) {
	err = c.readFile(file, func(path string) (io.ReadCloser, error) {
		opened, err := includeFrom(file.Folder)(path)
		if err != nil {
			return nil, err
		}
		defer opened.Close()
		text, err := input.ReadAll(opened)
		texts = append(texts, text)
		return io.NopCloser(strings.NewReader(text)), err
	})
	return texts, err
}

// readFile adds a file of scontrol's JSON, of scontrol's text, or in slurm.conf's syntax.
func (c *Config) readFile(file scheduler.File, include func(path string) (io.ReadCloser, error)) error {
	head, rest := file.Text[:min(len(file.Text), file.Start+input.MaxBannerBytes)], file.Text[file.Start:]
	switch {
	case input.IsJSON(rest):
		return c.ReadScontrolJSON(strings.NewReader(rest), file.Options)
	case isScontrol(head):
		return c.ReadScontrol(strings.NewReader(file.Text), file.Options)
	}
	return c.ReadConf(strings.NewReader(file.Text), file.Options, include)
}

// includeFrom opens the files that a slurm.conf in a folder includes. A copy
// from another machine keeps its absolute paths, so a file that is not there is
// looked for beside it.
func includeFrom(folder string) func(string) (io.ReadCloser, error) {
	return func(path string) (io.ReadCloser, error) {
		if !filepath.IsAbs(path) {
			return os.Open(filepath.Join(folder, path))
		}
		file, err := os.Open(path)
		for rest := path; errors.Is(err, fs.ErrNotExist) && strings.Contains(rest, "/"); {
			_, rest, _ = strings.Cut(rest, "/")
			if beside, err := os.Open(filepath.Join(folder, rest)); err == nil {
				return beside, nil
			}
		}
		return file, err
	}
}

// Package scheduler defines the descriptor in which each scheduler's package declares all that sluice can do with
// it. Package sources lists the descriptors, and no other package tells schedulers apart.
package scheduler

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
)

// Descriptor describes a scheduler, or a tool whose records can be imported. Only Title is needed.
type Descriptor struct {
	// Title is its name in messages.
	Title string
	// Jobs are its kinds of files of job records, and Rates its kinds of files that describe a cluster.
	Jobs  []JobFormat
	Rates []RatesFormat
	// ReadOutages reads files that together list a cluster's node events and reservations. It may be nil.
	ReadOutages func(files []File, cluster string) ([]*schemas.Outage, error)

	// Name is the value of `scheduler` in the site file. It is empty for what cannot be scraped.
	Name string
	// Connect returns the source that a scraper asks. It runs no command yet.
	Connect func(Target) (schemas.Source, error)
	// HasOwnPath reports whether a site file's entry points at one installation of the scheduler. An entry with no
	// such path, no ssh and no exec reaches the cluster of this machine.
	HasOwnPath func(site.Access) bool

	// LocalName asks what the cluster of this machine calls itself, and LocalNodes for its nodes. They are nil for a
	// scheduler that does not tell. Where it is not installed, the error is exec.ErrNotFound.
	LocalName  func(context.Context) (string, error)
	LocalNodes func(context.Context) (*schemas.Nodes, error)
}

// JobReader reads job records. It states their traits with each job, by way of input.Draft.Begin.
type JobReader func(io.Reader, input.Options, schemas.Receiver) error

// JobFormat is a kind of file of job records, and the ways in which it is recognised.
type JobFormat struct {
	Read JobReader
	// NewSeries is for a format in which a run's records may be in several files. An import uses it in place of Read.
	NewSeries func() Series
	// HasLine reports whether a line, without its line break, proves the format: a header, or else a record.
	HasLine func(line string) bool
	// OpeningKeys are keys that prove the format if JSON starts with one, and OwnKeys those that do so anywhere.
	OpeningKeys, OwnKeys []string
	// Fallback is asked about the start of a text that nothing proves to be of any format. It reports whether Read
	// should have it all the same, or else may return a better error than that the format is unknown.
	Fallback func(head string, opts input.Options) (bool, error)
}

// Series reads the files of one import, and keeps from one to the next the jobs that have not ended.
type Series interface {
	Read(io.Reader, input.Options, schemas.Receiver) error
	// Close passes on those jobs.
	Close(schemas.Receiver) error
}

// RatesFormat is a kind of file that describes a cluster.
type RatesFormat struct {
	// Title is its name in messages.
	Title string
	// Starts reports whether the format's content starts at a line. rest is the text from that line on.
	Starts func(line, rest string) bool
	// Anywhere means that such a line counts even below the space that a banner may take.
	Anywhere bool
	// Read reads all the files of this format that one command names, since they may refer to one another.
	Read RatesReader
	// ClusterName returns the name that a file gives its cluster, or "". It may be nil.
	ClusterName func(text string) string
}

// File is a file of rates or of outages, read whole.
type File struct {
	Text string
	// Start is the offset of the line at which the format was recognised.
	Start int
	// Folder is where the file is, for the files that it includes.
	Folder  string
	Options input.Options
}

// Target is a cluster of the site file.
type Target struct {
	Name string
	site.Cluster
	// CheckName is told what the scheduler calls the cluster, before any answer that bears that name is passed on.
	// Its error stops the query. It must be safe for concurrent use, and may be nil.
	CheckName func(ctx context.Context, ownName string) error
	// Decompress copies the text of a file in any of the compressions that sluice reads.
	Decompress func(io.Writer, io.Reader) error
}

// InAccounts reports whether a job's account is among a site file's `accounts`, in any letter case. An empty list
// stands for all.
func InAccounts(accounts []string, account string) bool {
	return len(accounts) == 0 ||
		slices.ContainsFunc(accounts, func(name string) bool { return strings.EqualFold(name, account) })
}

// RatesReader reads files of rates.
type RatesReader func([]File) ([]*schemas.Snapshot, error)

// EachFile makes the reader of a format whose files stand alone and give one snapshot each.
func EachFile(read func(io.Reader, input.Options) (*schemas.Snapshot, error)) RatesReader {
	return func(files []File) (snapshots []*schemas.Snapshot, err error) {
		for _, file := range files {
			snapshot, err := read(strings.NewReader(file.Text), file.Options)
			if err != nil {
				return nil, err
			}
			snapshots = append(snapshots, snapshot)
		}
		return snapshots, nil
	}
}

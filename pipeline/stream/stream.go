// Package stream keeps sluice's events in NATS JetStream. The streams are the
// whole truth: everything in ClickHouse can be rebuilt from them.
package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-hpc/sluice/schemas"
)

// Names in JetStream.
const (
	JobsStream       = "SLUICE_JOBS"
	RatesStream      = "SLUICE_RATES"
	CheckpointBucket = "SLUICE_CHECKPOINTS"

	jobsPrefix  = "sluice.jobs."
	ratesPrefix = "sluice.rates."
	siteSubject = "sluice.site"

	idKey     = "sluice.id"
	formatKey = "sluice.format"
)

// Config says how to reach NATS. The tags are the names of its environment
// variables, less their prefix.
type Config struct {
	// URL may list several servers, with commas between, and hold a password.
	URL string `env:"URL"`
	// The rest of the credentials are paths of files.
	Creds string `env:"CREDS"`
	CA    string `env:"CA"`
	Cert  string `env:"CERT"`
	Key   string `env:"KEY"`
	// Replicas applies when the streams are created.
	Replicas int `env:"REPLICAS, default=1"`
}

// Streams is a connection to the streams of one site.
type Streams struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	replicas int
	// access remembers what Confined found.
	access struct {
		sync.Mutex
		known, confined bool
	}
}

// Connect logs in. It creates nothing, so a scraper's narrow permissions do.
func Connect(config Config) (*Streams, error) {
	options := []nats.Option{
		nats.Name("sluice"), nats.MaxReconnects(-1), nats.ReconnectWait(200 * time.Millisecond),
		nats.PingInterval(20 * time.Second),
		// Failures reach callers through the requests that they fail.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}
	if config.Creds != "" {
		options = append(options, nats.UserCredentials(config.Creds))
	}
	if config.CA != "" {
		options = append(options, nats.RootCAs(config.CA))
	}
	if config.Cert != "" {
		options = append(options, nats.ClientCert(config.Cert, config.Key))
	}
	if user := userOf(config.URL); user != "" {
		// A private inbox lets the server keep one user's replies from another.
		options = append(options, nats.CustomInboxPrefix("_INBOX."+user))
	}
	conn, err := nats.Connect(config.URL, options...)
	if _, malformed := errors.AsType[*url.Error](err); malformed {
		return nil, errors.New("the NATS URL is malformed") // the cause would quote the password
	}
	if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	// Older servers drop the metadata that identifies the streams.
	if version := conn.ConnectedServerVersion(); tooOld.MatchString(version) {
		conn.Close()
		return nil, fmt.Errorf("NATS is version %s, and sluice needs 2.10 or later", version)
	}
	js, err := jetstream.New(conn, jetstream.WithDefaultTimeout(requestTimeout))
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &Streams{conn: conn, js: js, replicas: max(config.Replicas, 1)}, nil
}

var tooOld = regexp.MustCompile(`^([01]|2\.\d)\.`)

// requestTimeout bounds one request, which may wait for a slow fsync.
const requestTimeout = 10 * time.Second

// userOf returns the user of the first URL, if it can be a token of a subject.
// A name with no password is a secret token, and is not returned.
func userOf(urls string) string {
	first, _, _ := strings.Cut(urls, ",")
	parsed, err := url.Parse(first)
	if err != nil {
		return ""
	}
	_, hasPassword := parsed.User.Password()
	if !hasPassword || schemas.CheckClusterName(parsed.User.Username()) != nil {
		return ""
	}
	return parsed.User.Username()
}

// Close ends the connection.
func (s *Streams) Close() { s.conn.Close() }

// Connected reports whether the server is within reach.
func (s *Streams) Connected() bool { return s.conn.IsConnected() }

// Names lists the two streams of events.
var Names = []string{JobsStream, RatesStream}

// Ensure creates the streams that are missing, upgrades those of an earlier
// format, and returns their identity. It keeps what their operator has tuned.
func (s *Streams) Ensure(ctx context.Context) (string, error) {
	var streams []jetstream.Stream
	for _, name := range Names {
		stream, err := s.ensureStream(ctx, name)
		if err != nil {
			return "", err
		}
		streams = append(streams, stream)
	}
	if err := s.ensureCheckpoints(ctx); err != nil {
		return "", fmt.Errorf("opening the checkpoints: %w", err)
	}
	var ids []string
	for _, stream := range streams {
		config := stream.CachedInfo().Config
		ids = append(ids, config.Metadata[idKey])
		if config.Metadata[formatKey] == strconv.Itoa(schemas.FormatVersion) {
			continue
		}
		// A confined login leaves the upgrade to a worker, and must not publish before it.
		if s.Confined() {
			return "", fmt.Errorf("stream %s is of an earlier format; upgrade `sluice work` first", config.Name)
		}
		if err := s.upgrade(ctx, stream); err != nil {
			return "", fmt.Errorf("upgrading stream %s: %w", config.Name, err)
		}
	}
	return strings.Join(ids, "/"), nil
}

// newConfig returns the settings of a new stream of events.
func (s *Streams) newConfig(name string) jetstream.StreamConfig {
	subjects := []string{jobsPrefix + "*"}
	if name == RatesStream {
		subjects = []string{ratesPrefix + "*", siteSubject}
	}
	return jetstream.StreamConfig{
		Name: name, Subjects: subjects, Replicas: s.replicas, Storage: jetstream.FileStorage,
		// A full stream refuses new events rather than dropping history.
		Retention: jetstream.LimitsPolicy, Discard: jetstream.DiscardNew,
		Metadata: map[string]string{idKey: rand.Text(), formatKey: strconv.Itoa(schemas.FormatVersion)},
	}
}

// streamOffline is NATS's code for a stream whose settings, or whose consumer's, are damaged or too new for it.
const streamOffline jetstream.ErrorCode = 10194

func (s *Streams) ensureStream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := s.js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = s.js.CreateStream(ctx, s.newConfig(name))
		if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
			stream, err = s.js.Stream(ctx, name) // another process was quicker
		} else if err != nil {
			return nil, fmt.Errorf("stream %s does not exist, and this login could not create it; "+
				"start `sluice work` first: %w", name, err)
		}
	}
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok && refusal.ErrorCode == streamOffline {
		return nil, fmt.Errorf("%w: NATS cannot load stream %s: %s. If that names a consumer, stop NATS and delete "+
			"the folder jetstream/*/streams/%[2]s/obs in its data; sluice makes its consumers anew. "+
			"Otherwise use the NATS that wrote the stream, or run `sluice salvage FILE` on an empty one",
			schemas.ErrIncompatible, name, refusal.Description)
	}
	if err != nil {
		return nil, fmt.Errorf("opening stream %s: %w", name, err)
	}
	metadata := stream.CachedInfo().Config.Metadata
	if metadata[restoringKey] != "" {
		return nil, fmt.Errorf("%w: a restore of stream %s is under way or was interrupted; "+
			"let it finish, or run `sluice restore FILE` again", schemas.ErrIncompatible, name)
	}
	if metadata[idKey] == "" {
		return nil, fmt.Errorf("%w: stream %s was not created by sluice", schemas.ErrIncompatible, name)
	}
	return stream, checkFormat("stream "+name, metadata[formatKey])
}

func checkFormat(what, version string) error {
	number, err := strconv.Atoi(version)
	if err != nil {
		return fmt.Errorf("%w: %s names no format version", schemas.ErrIncompatible, what)
	}
	return schemas.CheckFormat(what, number)
}

// LastSequence returns the sequence of the last message that a stream took.
func (s *Streams) LastSequence(ctx context.Context, name string) (uint64, error) {
	stream, err := s.js.Stream(ctx, name)
	if err != nil {
		return 0, fmt.Errorf("opening stream %s: %w", name, err)
	}
	return stream.CachedInfo().State.LastSeq, nil
}

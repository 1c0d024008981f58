// Package clickhouse connects to the ledger's database, keeps its schema
// current and writes its rows.
package clickhouse

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/schemas/sql"
)

// Config says how to reach ClickHouse. The tags are the names of its
// environment variables, less their prefix.
type Config struct {
	// URL is a clickhouse://, http:// or https:// address. It lists every server
	// of a sharded or replicated ledger.
	URL string `env:"URL"`
	// These are paths of PEM files.
	CA   string `env:"CA"`
	Cert string `env:"CERT"`
	Key  string `env:"KEY"`

	Topology sql.Topology
}

// Ledger is a pool of connections to the ledger's database.
type Ledger struct {
	conn *pool
	// servers has a pool for each address of the URL. With one address, that is conn.
	servers  []*pool
	options  clickhouse.Options
	topology sql.Topology
	// wantedSchema is buildSchema, which expands every view, computed once.
	wantedSchema func() (schema, error)
	// seenWhole is when the watermarks last showed that the figures can be trusted. It may be nil.
	seenWhole atomic.Pointer[time.Time]
}

// These names go into statements as they are.
var plainName = regexp.MustCompile(`^[A-Za-z0-9_-]*$`)

// strayAt matches a URL in which part of the password would be taken for the host.
var strayAt = regexp.MustCompile(`^\w+://[^@/?#]*:[^@/?#]*[/?#][^=]*@`)

// Open checks the settings. It connects only when the ledger is used.
func Open(config Config) (*Ledger, error) {
	options, err := clickhouse.ParseDSN(withSecure(config.URL))
	if _, malformed := errors.AsType[*url.Error](err); malformed || strayAt.MatchString(config.URL) {
		// The cause would quote the password.
		return nil, errors.New("the ClickHouse URL is malformed; percent-encode any of / ? # % @ in its password")
	}
	if err != nil {
		return nil, fmt.Errorf("the ClickHouse URL: %w", err)
	}
	options.Auth.Database = cmp.Or(options.Auth.Database, "sluice")
	if !plainName.MatchString(options.Auth.Database + config.Topology.Cluster) {
		return nil, errors.New("name the ClickHouse database and cluster with letters, digits, '-' and '_'")
	}
	if len(options.Addr) > 1 && config.Topology == (sql.Topology{}) {
		return nil, errors.New("the ClickHouse URL lists several servers, each of which would get some of the rows; " +
			"set SLUICE_CLICKHOUSE_CLUSTER or SLUICE_CLICKHOUSE_REPLICATED")
	}
	if err := addCertificates(options, config); err != nil {
		return nil, fmt.Errorf("ClickHouse's certificates: %w", err)
	}
	options.MaxOpenConns = cmp.Or(options.MaxOpenConns, 32)
	conn, err := openPool(*options)
	if err != nil {
		return nil, fmt.Errorf("opening ClickHouse: %w", err)
	}
	ledger := &Ledger{conn: conn, options: *options, topology: config.Topology}
	ledger.wantedSchema = sync.OnceValues(ledger.buildSchema)
	if len(options.Addr) == 1 {
		ledger.servers = []*pool{conn}
		return ledger, nil
	}
	for _, address := range options.Addr {
		server, err := ledger.dial(address, ledger.database())
		if err != nil {
			return nil, errors.Join(fmt.Errorf("opening ClickHouse: %w", err), ledger.Close())
		}
		ledger.servers = append(ledger.servers, server)
	}
	return ledger, nil
}

// recordKeepers returns the servers that each keep their own receipts and marks. Replicas
// share theirs, so that the ledger works on while one of them is down.
func (l *Ledger) recordKeepers() []*pool {
	if l.topology.Replicated {
		return []*pool{l.conn}
	}
	return l.servers
}

// recordTable returns the name under which a record keeper has its receipts or its marks.
func (l *Ledger) recordTable(name string) string {
	if l.topology.Replicated {
		return name
	}
	return l.topology.Local(name)
}

func (l *Ledger) database() string { return l.options.Auth.Database }

// withSecure adds what the driver demands of an https URL.
func withSecure(address string) string {
	if !strings.HasPrefix(address, "https://") {
		return address
	}
	if strings.Contains(address, "?") {
		return address + "&secure=true"
	}
	return address + "?secure=true"
}

func addCertificates(options *clickhouse.Options, config Config) error {
	if config.CA == "" && config.Cert == "" {
		return nil
	}
	options.TLS = cmp.Or(options.TLS, new(tls.Config))
	if config.CA != "" {
		pem, err := os.ReadFile(config.CA)
		if err != nil {
			return err
		}
		if options.TLS.RootCAs = x509.NewCertPool(); !options.TLS.RootCAs.AppendCertsFromPEM(pem) {
			return fmt.Errorf("%s holds no certificate", config.CA)
		}
	}
	if config.Cert == "" {
		return nil
	}
	certificate, err := tls.LoadX509KeyPair(config.Cert, config.Key)
	options.TLS.Certificates = []tls.Certificate{certificate}
	return err
}

// Conn returns the pool, for queries on the views.
func (l *Ledger) Conn() driver.Conn { return l.conn.Conn }

// Close closes the pools.
func (l *Ledger) Close() error {
	err := l.conn.Close()
	for _, server := range l.servers {
		if server != l.conn {
			err = errors.Join(err, server.Close())
		}
	}
	return err
}

// onEachServer runs statements on every server of the URL. ON CLUSTER would need
// ClickHouse Keeper.
func (l *Ledger) onEachServer(ctx context.Context, database string, statements ...string) error {
	for _, address := range l.options.Addr {
		err := l.onServer(address, database, func(conn driver.Conn) error {
			for _, statement := range statements {
				if err := conn.Exec(ctx, statement); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// dial returns a pool for one server. It connects only when the pool is used.
func (l *Ledger) dial(address, database string) (*pool, error) {
	options := l.options
	options.Addr, options.Auth.Database = []string{address}, database
	return openPool(options)
}

func (l *Ledger) onServer(address, database string, use func(driver.Conn) error) error {
	conn, err := l.dial(address, database)
	if err == nil {
		err = errors.Join(use(conn), conn.Close())
	}
	if err != nil {
		return fmt.Errorf("on %s: %w", address, err)
	}
	return nil
}

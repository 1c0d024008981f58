package clickhouse

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"time"

	"github.com/ClickHouse/ch-go"
	"github.com/ClickHouse/ch-go/proto"
	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
)

// pool is the driver's connections, for queries, and the options from which an insert makes its own. The driver takes
// a column of labels only value by value, and cannot be handed a finished dictionary.
type pool struct {
	driver.Conn
	options clickhouse.Options
}

func openPool(options clickhouse.Options) (*pool, error) {
	conn, err := clickhouse.Open(&options)
	return &pool{conn, options}, err
}

// The driver's defaults, where the URL sets no others.
const (
	dialTimeout = 30 * time.Second
	readTimeout = 5 * time.Minute
)

// send inserts the columns each time that filled reports them to hold a block. They are its own until its next call.
func (p *pool) send(
	ctx context.Context, table string, settings clickhouse.Settings, columns proto.Input, filled func() bool,
) error {
	if p.options.Protocol == clickhouse.HTTP {
		ctx = clickhouse.Context(ctx, clickhouse.WithSettings(settings))
		return p.post(ctx, "INSERT INTO "+table+" "+columns.Columns(), columns, filled)
	}
	if !filled() {
		return nil
	}
	client, err := p.dial(ctx)
	if err != nil {
		return asDriverError(err)
	}
	// Closing the connection ends an insert that was cancelled, or that the server does not answer.
	hangUp := func() { _ = client.Close() }
	patience := cmp.Or(p.options.ReadTimeout, readTimeout)
	silence := time.AfterFunc(patience, hangUp)
	defer hangUp()
	defer silence.Stop()
	defer context.AfterFunc(ctx, hangUp)()

	query := ch.Query{Body: columns.Into(table), Input: columns, OnInput: func(context.Context) error {
		more := filled()
		if silence.Reset(patience); more {
			return ctx.Err()
		}
		return cmp.Or(ctx.Err(), io.EOF)
	}}
	all := clickhouse.Settings{}
	maps.Copy(all, p.options.Settings)
	maps.Copy(all, settings)
	for name, value := range all {
		query.Settings = append(query.Settings, ch.Setting{Key: name, Value: fmt.Sprint(value), Important: true})
	}
	return asDriverError(client.Do(ctx, query))
}

// dial connects to the first server that answers.
func (p *pool) dial(ctx context.Context) (client *ch.Client, err error) {
	options := ch.Options{
		Database: p.options.Auth.Database, User: p.options.Auth.Username, Password: p.options.Auth.Password,
		TLS: p.options.TLS, DialTimeout: cmp.Or(p.options.DialTimeout, dialTimeout),
	}
	options.HandshakeTimeout = options.DialTimeout
	if p.options.Compression != nil && p.options.Compression.Method != clickhouse.CompressionNone {
		options.Compression = ch.CompressionLZ4
	}
	for _, options.Address = range p.options.Addr {
		if client, err = ch.Dial(ctx, options); err == nil {
			break
		}
	}
	return client, err
}

// post sends all blocks in one request.
func (p *pool) post(ctx context.Context, statement string, columns proto.Input, filled func() bool) error {
	var body proto.Buffer
	for filled() {
		block := proto.Block{Columns: len(columns), Rows: columns[0].Data.Rows()}
		if err := block.EncodeRawBlock(&body, 0, columns); err != nil {
			return err
		}
	}
	return p.InsertFormat(ctx, "Native", statement, bytes.NewReader(body.Buf))
}

// asDriverError gives a server's exception the type that it has in a query's error.
func asDriverError(err error) error {
	if exception, ok := errors.AsType[*ch.Exception](err); ok {
		return &clickhouse.Exception{Code: int32(exception.Code), Name: exception.Name, Message: exception.Message}
	}
	return err
}

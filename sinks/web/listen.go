package web

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

// DefaultAddr is where a server listens unless it is told otherwise.
const DefaultAddr = "127.0.0.1:8642"

// Config says where a server listens and who may use it. The tags name its environment variables, less their prefix.
type Config struct {
	Addr string `env:"HTTP_ADDR"`
	// Cert and Key are paths of PEM files. With them, the server speaks only HTTPS.
	Cert   string      `env:"HTTP_CERT"`
	Key    string      `env:"HTTP_KEY"`
	Access auth.Access `env:", prefix=HTTP_"`
}

// Listen opens the server's socket, and returns it with the server's URL.
func (c Config) Listen() (listener net.Listener, url string, err error) {
	scheme, secure := "http://", new(tls.Config)
	if c.Cert != "" || c.Key != "" {
		certificate, err := tls.LoadX509KeyPair(c.Cert, c.Key)
		if err != nil {
			return nil, "", fmt.Errorf("SLUICE_HTTP_CERT and SLUICE_HTTP_KEY: %w", err)
		}
		scheme, secure.Certificates = "https://", []tls.Certificate{certificate}
	}
	if listener, err = net.Listen("tcp", cmp.Or(c.Addr, DefaultAddr)); err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --http-addr or SLUICE_HTTP_ADDR", err)
	}
	if secure.Certificates != nil {
		listener = tls.NewListener(listener, secure)
	}
	return listener, scheme + strings.Replace(listener.Addr().String(), "[::]", "localhost", 1), nil
}

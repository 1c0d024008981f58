// Package web serves the dashboard, the API and the endpoints that operators probe.
package web

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/klauspost/compress/gzhttp"

	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

const (
	// shutdownGrace is how long requests in flight outlive the order to stop.
	shutdownGrace  = 5 * time.Second
	readyTimeout   = 3 * time.Second
	maxHeaderBytes = 64 << 10
)

// Server answers HTTP requests.
type Server struct {
	Access auth.Access
	// Ready fails while a server that this process needs is out of reach.
	Ready   func(context.Context) error
	Metrics http.Handler
	// Dashboard is nil in a process that has only probes and metrics.
	Dashboard *Dashboard
	Log       *slog.Logger
}

// Handler routes requests. Only the two probes answer without a credential.
func (s *Server) Handler() http.Handler {
	private := http.NewServeMux()
	private.Handle("GET /metrics", requireAdministrator(s.Metrics))

	public := http.NewServeMux()
	public.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	public.HandleFunc("GET /readyz", s.ready)
	public.Handle("/", s.requireViewer(private))
	if s.Dashboard != nil {
		s.routeDashboard(public, private)
	}
	routed := gzhttp.GzipHandler(auth.StripPrivatePath(public))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("Cache-Control", "no-store")
		routed.ServeHTTP(w, r)
	})
}

// ready keeps the cause to the log, since anyone may ask.
func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if err := s.Ready(ctx); err != nil {
		s.Log.Warn("not ready", "error", err)
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// Serve answers until ctx ends, then lets the requests in flight finish.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{
		Handler:     s.Handler(),
		ReadTimeout: 10 * time.Second, WriteTimeout: api.DownloadTime, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(s.Log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := server.Shutdown(grace); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}

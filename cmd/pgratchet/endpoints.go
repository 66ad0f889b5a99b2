package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"

	"github.com/pgratchet/pgratchet/subscriber"
)

const (
	requestTimeout = 10 * time.Second
	// longestScrapeWait is more than Prometheus's default interval.
	longestScrapeWait = 70 * time.Second
)

// endpoints serves /metrics, /healthz and /readyz.
type endpoints struct {
	reader   *exporter.Exporter
	progress atomic.Pointer[subscriber.Progress]
	server   http.Server
	serving  sync.WaitGroup
	// scraped is told, if it is set, of each reading of the metrics that began since.
	scraped atomic.Pointer[context.CancelFunc]
}

func serveEndpoints(address string, log *slog.Logger) (*endpoints, error) {
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, usageError{fmt.Errorf("--metrics is %q, and must be an address such as localhost:9477, or :9477 for every interface", address)}
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--metrics cannot be served: %w; choose another address", err)
	}
	routes := http.NewServeMux()
	e := &endpoints{reader: reader, server: http.Server{
		Handler: routes, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}}
	e.progress.Store(&subscriber.Progress{})
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, request *http.Request) {
		if scraped := e.scraped.Load(); scraped != nil {
			defer (*scraped)()
		}
		metrics.ServeHTTP(w, request)
	})
	// A restart does not help with an outage, so liveness does not depend on the databases.
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if reason := whyNotReady(e.progress.Load()); reason != "" {
			http.Error(w, reason, http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	// Serve only ends with close.
	e.serving.Go(func() { _ = e.server.Serve(listener) })
	log.Info("serving /metrics, /healthz and /readyz", "address", listener.Addr().String())
	return e, nil
}

func (e *endpoints) awaitScrapeOfLoss(ctx context.Context, log *slog.Logger) {
	ctx, scraped := context.WithTimeout(ctx, longestScrapeWait)
	defer scraped()
	e.progress.Store(&subscriber.Progress{Health: subscriber.HealthLost})
	e.scraped.Store(&scraped)
	log.Error("the slot is lost; exiting once /metrics has been read", "at_the_latest_in", longestScrapeWait)
	<-ctx.Done()
}

// close lets the answers that are under way finish.
func (e *endpoints) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = e.server.Shutdown(ctx)
	e.server.Close()
	e.serving.Wait()
}

func whyNotReady(p *subscriber.Progress) string {
	switch {
	case !p.Connected:
		return "not connected"
	case p.Health != subscriber.HealthHealthy:
		return string(p.Health)
	case p.Ready < p.Objects:
		return fmt.Sprintf("%d of %d objects are ready", p.Ready, p.Objects)
	case p.Phase != subscriber.PhaseStreaming:
		return string(p.Phase)
	}
	return ""
}

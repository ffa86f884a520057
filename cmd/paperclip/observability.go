package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
)

// maxScrapes bounds the scrapes that are answered at once. Each costs a query and needs no key.
const maxScrapes = 4

// newLogger returns the log that the flags ask for.
func (s *settings) newLogger(w io.Writer) (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(s.logLevel)) != nil {
		return nil, fmt.Errorf("--log-level must be debug, info, warn or error, not %q", s.logLevel)
	}
	options := &slog.HandlerOptions{Level: level}
	switch s.logFormat {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("--log-format must be text or json, not %q", s.logFormat)
}

// serveMetrics lets Prometheus scrape what is reported to the provider, until stop is called.
// Without --metrics-listen the provider is nil.
func (s *server) serveMetrics() (_ metric.MeterProvider, stop func() error, err error) {
	if s.metricsListen == "" {
		return nil, func() error { return nil }, nil
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector())
	exporter, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo(), otelprometheus.WithoutTargetInfo())
	if err != nil {
		return nil, nil, err
	}
	listener, err := net.Listen("tcp", s.metricsListen)
	if err != nil {
		return nil, nil, fmt.Errorf("%w; give --metrics-listen a free address such as 127.0.0.1:9464", err)
	}
	provider, mux := sdkmetric.NewMeterProvider(sdkmetric.WithReader(exporter)), http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	web := s.httpServer(mux)
	go func() {
		if err := web.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("metrics are no longer served", "err", err)
		}
	}()
	addr := listener.Addr().(*net.TCPAddr)
	if !addr.IP.IsLoopback() {
		s.log.Warn("metrics need no key, and can be read beyond this machine")
	}
	fmt.Fprintln(s.out, "Metrics at", localURL(addr)+"/metrics")
	return provider, func() error { return errors.Join(web.Close(), provider.Shutdown(context.Background())) }, nil
}

package tests

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metricservice "go.opentelemetry.io/proto/otlp/collector/metrics/v1"
	traceservice "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// collector receives OTLP on loopback.
type collector struct {
	// variables point a run at it.
	variables []string

	mutex sync.Mutex
	spans []*tracepb.Span
	// sums has each counter's latest value, and text all that was received.
	sums map[string]int64
	text strings.Builder
}

type traceReceiver struct {
	traceservice.UnimplementedTraceServiceServer
	*collector
}

func (c traceReceiver) Export(_ context.Context, request *traceservice.ExportTraceServiceRequest) (*traceservice.ExportTraceServiceResponse, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.text.WriteString(request.String())
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			c.spans = append(c.spans, scope.Spans...)
		}
	}
	return &traceservice.ExportTraceServiceResponse{}, nil
}

type metricReceiver struct {
	metricservice.UnimplementedMetricsServiceServer
	*collector
}

func (c metricReceiver) Export(_ context.Context, request *metricservice.ExportMetricsServiceRequest) (*metricservice.ExportMetricsServiceResponse, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.text.WriteString(request.String())
	for _, resource := range request.ResourceMetrics {
		for _, scope := range resource.ScopeMetrics {
			for _, metric := range scope.Metrics {
				for _, point := range metric.GetSum().GetDataPoints() {
					c.sums[metric.Name] = point.GetAsInt()
				}
			}
		}
	}
	return &metricservice.ExportMetricsServiceResponse{}, nil
}

func startCollector(t *testing.T, protocol string) *collector {
	c := &collector{sums: map[string]int64{}, variables: []string{"OTEL_EXPORTER_OTLP_PROTOCOL=" + protocol}}
	traces, metrics := traceReceiver{collector: c}, metricReceiver{collector: c}
	if protocol == "grpc" {
		server, listener := grpc.NewServer(), listen(t)
		traceservice.RegisterTraceServiceServer(server, traces)
		metricservice.RegisterMetricsServiceServer(server, metrics)
		go func() { _ = server.Serve(listener) }()
		t.Cleanup(server.Stop)
		c.variables = append(c.variables, "OTEL_EXPORTER_OTLP_ENDPOINT=http://"+listener.Addr().String())
		return c
	}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.URL.Path == "/v1/traces" {
			var request traceservice.ExportTraceServiceRequest
			assert.NoError(t, proto.Unmarshal(body, &request))
			_, _ = traces.Export(r.Context(), &request)
			return
		}
		var request metricservice.ExportMetricsServiceRequest
		assert.NoError(t, proto.Unmarshal(body, &request))
		_, _ = metrics.Export(r.Context(), &request)
	}))
	t.Cleanup(server.Close)
	c.variables = append(c.variables, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL)
	return c
}

func (c *collector) received() string {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.text.String()
}

// listen takes a loopback port until the test ends.
func listen(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

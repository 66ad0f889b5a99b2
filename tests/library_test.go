package tests

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.uber.org/goleak"

	"github.com/pgratchet/pgratchet/subscriber"
)

// replicateInProcess copies a table and streams a change through the public API, and returns once Run has.
func replicateInProcess(t *testing.T, p *pair) {
	t.Helper()
	p.config.PGBin = p.source.Server.Install().BinDir
	p.source.Exec(createItems + addItems)
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	result := make(chan error)
	go func() {
		defer close(result)
		err := subscriber.Run(ctx, p.config)
		stop()
		result <- err
	}()
	defer func() {
		stop()
		require.NoError(t, <-result)
	}()
	require.NoError(t, subscriber.Wait(ctx, p.config))
	p.source.Exec(addItems)
	require.NoError(t, subscriber.Wait(ctx, p.config))
	require.Equal(t, contents(p.source), contents(p.target))
}

func TestRunTracesCopySequenceSyncAndApply(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	recorder := tracetest.NewSpanRecorder()
	p.config.TracerProvider = trace.NewTracerProvider(trace.WithSpanProcessor(recorder))
	replicateInProcess(t, p)

	seen := map[string]bool{}
	for _, span := range recorder.Ended() {
		for _, attribute := range span.Attributes() {
			seen[span.Name()+": "+string(attribute.Key)+"="+attribute.Value.String()] = true
		}
	}
	for _, expected := range []string{"copy: table=public.item", "sequence sync: sequences=1", "apply: changes=10"} {
		require.Contains(t, seen, expected)
	}
	require.Len(t, recorder.Ended(), len(recorder.Started()))
}

// Not parallel: other tests' goroutines would count as leaks.
func TestRunLeavesNoGoroutineOrSession(t *testing.T) {
	p := newPair(t)
	before := goleak.IgnoreCurrent()
	replicateInProcess(t, p)
	goleak.VerifyNone(t, before)

	p.onBoth("INSERT INTO item VALUES (-1)")
	var conflict *subscriber.ConflictError
	require.ErrorAs(t, subscriber.Run(t.Context(), p.config), &conflict)
	goleak.VerifyNone(t, before)

	const alone = "SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database()"
	p.source.Await(alone)
	p.target.Await(alone)
}

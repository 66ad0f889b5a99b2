package tests

import (
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/Shopify/toxiproxy/v2/stream"
	"github.com/Shopify/toxiproxy/v2/toxics"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// proxy stands between pgratchet and a database.
type proxy struct {
	t     testing.TB
	toxic *toxiproxy.Proxy
	url   string
	// requests flow to the server, and replies from it.
	requests, replies *valve
}

func newProxy(t testing.TB, database *pgtest.Database) *proxy {
	t.Helper()
	address, err := url.Parse(database.URL)
	require.NoError(t, err)
	toxic := toxiproxy.NewProxy(toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop()), database.Name, "127.0.0.1:0", address.Host)
	require.NoError(t, toxic.Start())
	t.Cleanup(toxic.Stop)
	address.Host = toxic.Listen
	p := &proxy{t: t, toxic: toxic, url: address.String()}
	p.requests, p.replies = p.addValve("upstream"), p.addValve("downstream")
	return p
}

// cut closes every connection. New ones flow freely.
func (p *proxy) cut() {
	p.t.Helper()
	p.toxic.Stop()
	p.requests.turn(flowing)
	p.replies.turn(flowing)
	pgtest.Eventually(p.t, "the proxy to listen again", func() bool { return p.toxic.Start() == nil })
}

// valve is a toxic that stays in place and is turned. Adding and removing
// toxics instead blocks for seconds on each connection that has just died.
type valve struct{ setting atomic.Int32 }

const (
	flowing int32 = iota
	// stalled holds data back until the valve is turned again.
	stalled
	// slow delivers it late and in pieces.
	slow
	// leaking loses it, so the connections must be cut afterwards.
	leaking
)

func (p *proxy) addValve(direction string) *valve {
	toxics.Register("valve", new(valve))
	toxic, err := p.toxic.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": "valve", "stream": %q}`, direction)))
	require.NoError(p.t, err)
	v := toxic.Toxic.(*valve)
	p.t.Cleanup(func() { v.turn(flowing) })
	return v
}

func (v *valve) turn(setting int32) { v.setting.Store(setting) }

// Pipe implements toxics.Toxic.
func (v *valve) Pipe(stub *toxics.ToxicStub) {
	for {
		select {
		case <-stub.Interrupt:
			return
		case chunk := <-stub.Input:
			if chunk == nil {
				stub.Close()
				return
			}
			v.pass(chunk, stub)
		}
	}
}

func (v *valve) pass(chunk *stream.StreamChunk, stub *toxics.ToxicStub) {
	const delay = 10 * time.Millisecond
	for v.setting.Load() == stalled {
		time.Sleep(delay)
	}
	switch v.setting.Load() {
	case leaking:
		return
	case slow:
		if half := len(chunk.Data) / 2; half > 0 {
			stub.Output <- &stream.StreamChunk{Data: chunk.Data[:half]}
			chunk.Data = chunk.Data[half:]
		}
		time.Sleep(delay)
	}
	stub.Output <- chunk
}

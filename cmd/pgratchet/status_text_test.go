package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

func TestWatchedStatusFitsTheScreen(t *testing.T) {
	status := &subscriber.StatusReport{Name: "shop", Running: true, Phase: subscriber.PhaseCopying, SecondsLeft: new(89.5), Waiting: strings.Repeat("長い ", 50)}
	for i := range 100 {
		at := new(subscriber.LSN(1<<40 - 1))
		status.Objects = append(status.Objects, subscriber.ObjectStatus{
			Kind: subscriber.KindTable, Schema: "public", Name: fmt.Sprint("a_table_with_a_long_name_", i), State: subscriber.StateReady, LSN1: at, LSN2: at, LSN3: at,
		})
	}
	status.Objects[99].State = subscriber.StateCopying
	size := screen{width: 80, height: 24}
	page := size.fit(statusText(status, true, size))
	require.Equal(t, 23, strings.Count(page, "\n"), page)
	require.LessOrEqual(t, text.LongestLineLen(page), 80, page)
	require.Regexp(t, `(?s)about 1m30s to copy.*name_99 +copying.* and 8\d more`, page)
	require.NotContains(t, page, "LSN1")
	require.Contains(t, statusText(status, true, screen{}), "LSN1")

	status.NeededSQL = strings.Repeat("SELECT 1;\n", 50)
	require.Equal(t, 23, strings.Count(size.fit(statusText(status, false, size)), "\n"))
}

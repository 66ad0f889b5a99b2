package compare_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/compare"
)

func TestSequences(t *testing.T) {
	p := newPair(t, `CREATE SEQUENCE ahead; CREATE SEQUENCE behind; CREATE SEQUENCE down INCREMENT -1; CREATE SEQUENCE same_next;
		CREATE SEQUENCE moving; CREATE SEQUENCE wrapped MAXVALUE 9 CYCLE; CREATE SEQUENCE wrapping MAXVALUE 9 CYCLE`)
	p.source.Exec(`CREATE SEQUENCE absent; SELECT nextval('behind'), setval('down', -5), setval('same_next', 4),
		setval('wrapped', 2), setval('wrapping', 8)`)
	p.target.Exec(`SELECT setval('ahead', 9), setval('down', -2), setval('same_next', 5, false), setval('wrapped', 8)`)
	report := p.compare(compare.Options{Settle: func(context.Context) error {
		p.source.Exec("SELECT setval('moving', 30), setval('wrapping', 3)")
		p.target.Exec("SELECT setval('moving', 20), setval('wrapping', 1)")
		return nil
	}})
	require.Equal(t, `sequence public.absent: missing on the target
sequence public.ahead: ahead, source 1, target 9
sequence public.behind: behind, the target would issue 1 again
sequence public.down: behind, source -5, target -2
sequence public.wrapped: behind, source 2, target 8
different: 0 of 0 tables, 4 of 8 sequences, 0 schema objects`, report.String())
	p.requireEqual(compare.Options{Include: []string{"ahead"}})
}

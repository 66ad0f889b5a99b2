package subscriber

import (
	"context"
	"errors"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/verify"
)

// VerifyOptions modify [Verify].
type VerifyOptions struct {
	// Jobs, RowsPerSecond and MaxRows are as in [compare.Options].
	Jobs, RowsPerSecond, MaxRows int
	// Repair replaces the rows that differ, and compares their tables again.
	Repair bool
	// AllowDrift lists differences in the schema without counting them against equality.
	AllowDrift bool
	// Strict, SourceSchema and TargetSchema are as in [compare.Options]. Two schemas are compared without regard to any subscription.
	Strict                     bool
	SourceSchema, TargetSchema string
}

// VerifyReport is what [Verify] found. After a repair it describes the repaired target.
type VerifyReport struct {
	// Report's Equal also takes AllowDrift and Unreplicated into account, which its Judge does not.
	compare.Report
	// Repaired holds the tables that were repaired, as they were before.
	Repaired []compare.Table `json:"repaired"`
	// Unreplicated are new tables that cannot be replicated as they are. While there is one, Equal is false.
	Unreplicated []*Problem `json:"unreplicated"`
}

// String lists the differences for people.
func (r *VerifyReport) String() string {
	result := verify.Result{Report: r.Report}
	for _, refusal := range r.Unreplicated {
		result.Unreplicated = append(result.Unreplicated, (*problem.Problem)(refusal))
	}
	return result.String()
}

// Verify compares every row of every replicated table, every sequence, and the schema. While a
// run is streaming, it compares the two sides as of one and the same transaction, so writes raise
// no false alarm. Without a subscription it compares two quiet databases.
//
// A difference is no error: see the report's Equal. An error means that it could not tell.
func Verify(ctx context.Context, config Config, options VerifyOptions) (*VerifyReport, error) {
	c, err := newClient(config, sourceRequired)
	if err != nil {
		return nil, err
	}
	if options.Jobs < 0 || options.Jobs > maxJobs || options.RowsPerSecond < 0 || options.MaxRows < 0 {
		return nil, invalid(errors.New("--jobs must be from 1 to 256, and --rows-per-second and --max-rows must not be negative"))
	}
	if (options.SourceSchema == "") != (options.TargetSchema == "") {
		return nil, invalid(errors.New("--source-schema and --target-schema must be given together"))
	}
	defer c.logWaits()()
	result, err := c.verifier().Run(ctx, verify.Options(options))
	if err != nil {
		return nil, c.public(err)
	}
	return shown(c, &VerifyReport{Report: result.Report, Repaired: listed(result.Repaired), Unreplicated: publicProblems(result.Unreplicated)}), nil
}

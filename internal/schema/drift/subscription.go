package drift

import (
	"context"

	"github.com/pgratchet/pgratchet/origin"
)

// Subscription is the one that leads from the source to the target.
type Subscription struct {
	origin.Definition
	Ledger origin.LedgerStore
}

type subscriptionKey struct{}

// WithSubscription tells [Find] of a subscription. It travels in the context because the
// call passes through package compare, whose public API knows nothing of stored state.
func WithSubscription(ctx context.Context, sub *Subscription) context.Context {
	return context.WithValue(ctx, subscriptionKey{}, sub)
}

// subscriptionOf returns nil if there is none.
func subscriptionOf(ctx context.Context) *Subscription {
	sub, _ := ctx.Value(subscriptionKey{}).(*Subscription)
	return sub
}

package origin

import (
	"context"
	"errors"
	"sync"
)

// ErrRevoked ends the work of a claim whose table is being edited.
var ErrRevoked = errors.New("the table's sync was called off")

// Claim is the right to sync one table, until it is released or an edit revokes it.
// A table is copied under a snapshot that was taken after its claim, and so after its last edit.
type Claim struct {
	OID      uint32
	registry *Registry
	revoked  context.Context
	revoke   context.CancelFunc
	// working counts the calls of Do, which an edit waits out.
	working sync.WaitGroup
}

// ClaimUnready claims every table that needs a sync and has none.
func (r *Registry) ClaimUnready() []*Claim {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	var claims []*Claim
	for oid := range r.unclaimed {
		claim := &Claim{OID: oid, registry: r}
		claim.revoked, claim.revoke = context.WithCancel(context.Background())
		r.claims[oid] = claim
		claims = append(claims, claim)
	}
	if len(claims) > 0 {
		r.unclaimed = map[uint32]bool{}
	}
	return claims
}

// offer lets a table be claimed, if it needs a sync and nothing stands in the way.
func (r *Registry) offer(oid uint32) {
	if r.unready[oid] && r.claims[oid] == nil && r.reserved[oid] == 0 {
		r.unclaimed[oid] = true
	}
}

// Do runs work under a context that ends when the claim is revoked. If work then fails, the error is ErrRevoked.
func (c *Claim) Do(ctx context.Context, work func(context.Context) error) error {
	if !c.begin() {
		return ErrRevoked
	}
	defer c.working.Done()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.revoked, cancel)()
	err := work(ctx)
	if err != nil && c.revoked.Err() != nil {
		return ErrRevoked
	}
	return err
}

func (c *Claim) begin() bool {
	c.registry.mutex.Lock()
	defer c.registry.mutex.Unlock()
	if c.revoked.Err() != nil {
		return false
	}
	c.working.Add(1)
	return true
}

// Release gives the table back, to be claimed again unless it is ready. No call of Do may be under way.
func (c *Claim) Release() {
	r := c.registry
	r.mutex.Lock()
	defer r.mutex.Unlock()
	c.revoke()
	if r.claims[c.OID] == c {
		delete(r.claims, c.OID)
		r.offer(c.OID)
		r.wake()
	}
}

// Reserve ends the syncs of some objects, and keeps new ones from starting until release is called.
// The caller must not have the turn, which a sync may be waiting for.
func (r *Registry) Reserve(oids []uint32) (release func()) {
	var revoked []*Claim
	r.mutex.Lock()
	for _, oid := range oids {
		r.reserved[oid]++
		delete(r.unclaimed, oid)
		if claim := r.claims[oid]; claim != nil {
			claim.revoke()
			revoked = append(revoked, claim)
		}
	}
	r.mutex.Unlock()
	for _, claim := range revoked {
		claim.working.Wait()
		claim.Release()
	}
	return func() {
		r.mutex.Lock()
		defer r.mutex.Unlock()
		for _, oid := range oids {
			r.reserved[oid]--
			if r.reserved[oid] == 0 {
				delete(r.reserved, oid)
			}
			r.offer(oid)
		}
		r.wake()
	}
}

package origin

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// Registry is a run's live view of its objects and its position. Apply routes by it, the sync workers
// take their work from it, and it is the only way to change an object while they run. It is safe for concurrent use.
type Registry struct {
	store Store
	// turn is held for each batch, and sequenceTurn for each read or move of sequences. An edit holds both, taken in that order.
	turn, sequenceTurn await.Lock
	position, version  atomic.Uint64

	mutex   sync.Mutex
	objects map[uint32]Object
	// unready holds the tables that are not ready, and unclaimed those of them that no sync has.
	unready, unclaimed map[uint32]bool
	claims             map[uint32]*Claim
	// reserved counts the edits that keep an object from being claimed.
	reserved map[uint32]int
	// edited holds the objects that TakeEdited has yet to return.
	edited map[uint32]bool
	// incomplete says that the phase is not PhaseStreaming.
	incomplete bool
	changed    chan struct{}
	// doubt is the error of a commit whose outcome is unknown. Only a new registry can tell what is stored.
	doubt error
}

// NewRegistry starts from what is stored.
func NewRegistry(store Store, sub *Subscription, objects []Object) *Registry {
	r := &Registry{
		store: store, turn: await.NewLock(), sequenceTurn: await.NewLock(), changed: make(chan struct{}),
		objects: map[uint32]Object{}, unready: map[uint32]bool{}, unclaimed: map[uint32]bool{}, claims: map[uint32]*Claim{},
		reserved: map[uint32]int{}, edited: map[uint32]bool{}, incomplete: sub.Phase != PhaseStreaming,
	}
	r.position.Store(uint64(sub.Position))
	r.install(OIDs(objects), objects)
	r.Announce(OIDs(objects)...)
	return r
}

// Position returns how far the target durably is.
func (r *Registry) Position() pg.LSN { return pg.LSN(r.position.Load()) }

// Moved notes the position that a batch has committed, and the tables that it has sent back to the spool.
func (r *Registry) Moved(position pg.LSN, setAside []Object) {
	if len(setAside) > 0 {
		r.install(OIDs(setAside), setAside)
	}
	r.position.Store(uint64(position))
}

// Version changes whenever the target's tables, or the way that rows map onto them, may have.
func (r *Registry) Version() uint64 { return r.version.Load() }

// Reshaped changes the Version, and returns the new one.
func (r *Registry) Reshaped() uint64 { return r.version.Add(1) }

// Object returns an object as of its last edit. A sync's progress shows only once the table is ready.
func (r *Registry) Object(oid uint32) (object Object, registered bool) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	object, registered = r.objects[oid]
	return object, registered
}

// Count returns the number of objects.
func (r *Registry) Count() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return len(r.objects)
}

// Unready returns the tables that are not ready.
func (r *Registry) Unready() []uint32 {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return slices.Collect(maps.Keys(r.unready))
}

// Completable reports whether only schema steps, if any, keep the phase from being PhaseStreaming.
func (r *Registry) Completable() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.incomplete && len(r.unready) == 0
}

// Streaming reports whether the phase is PhaseStreaming.
func (r *Registry) Streaming() bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return !r.incomplete
}

// Changed returns a channel that is closed at the next change to the registry, or Announce.
func (r *Registry) Changed() <-chan struct{} {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.changed
}

// Announce wakes those who wait for a change. The given objects count as edited.
func (r *Registry) Announce(oids ...uint32) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, oid := range oids {
		r.edited[oid] = true
	}
	r.wake()
}

func (r *Registry) wake() {
	close(r.changed)
	r.changed = make(chan struct{})
}

// TakeEdited returns the objects that were added, changed or removed since the last call. At first that is all.
func (r *Registry) TakeEdited() []uint32 {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if len(r.edited) == 0 {
		return nil
	}
	oids := slices.Sorted(maps.Keys(r.edited))
	r.edited = map[uint32]bool{}
	return oids
}

// Turn runs work between two batches, or as a batch.
func (r *Registry) Turn(ctx context.Context, work func() error) error {
	return r.inTurn(ctx, r.turn, work)
}

// SequenceTurn runs work while no edit can rename, alter or drop a sequence.
func (r *Registry) SequenceTurn(ctx context.Context, work func() error) error {
	return r.inTurn(ctx, r.sequenceTurn, work)
}

func (r *Registry) inTurn(ctx context.Context, turn await.Lock, work func() error) error {
	return turn.Do(ctx, func() error {
		r.mutex.Lock()
		doubt := r.doubt
		r.mutex.Unlock()
		if doubt != nil {
			return doubt
		}
		return work()
	})
}

// install puts objects, as they are stored, in the place of those with the OIDs.
func (r *Registry) install(oids []uint32, objects []Object) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, oid := range oids {
		delete(r.objects, oid)
		delete(r.unready, oid)
		delete(r.unclaimed, oid)
	}
	for _, object := range objects {
		r.objects[object.OID] = object
		if object.Syncing() {
			r.unready[object.OID], r.incomplete = true, true
			r.offer(object.OID)
		}
	}
	r.wake()
}

package subscriber

import "time"

// Event is what [Config.OnEvent] is called with: an [ObjectReady], a [BatchApplied], a [Message],
// a [HealthChanged] or a [Progress]. More kinds may be added, so pass over those you do not know.
//
// Events come one at a time, each after the commit on the target that it describes. Batches and
// messages are in the source's commit order, a batch after the messages that it held. Nothing is
// queued: replication waits for the handler, which must therefore not call [Wait], [Verify] or
// [Cutover]. No event comes after the call that it belongs to has returned.
//
// A Message is delivered at least once. It is stored on the target with its transaction, and
// deleted some time after the handler has returned; after a crash, a stop or a reconnect, the last
// ones may come again, in order. Only a gap in the stream (see [ErrLost]) loses any. The other
// events are not stored: one whose commit came just before a crash is never delivered, and a crash
// of the target can undo an ObjectReady, which then comes again. [Status] has the present state.
type Event interface{ event() }

// ObjectReady says that a table or sequence has finished its sync, or a resync.
type ObjectReady struct{ Object ObjectStatus }

// BatchApplied says that one or more whole source transactions were committed on the target.
// Changes to a table that is not ready are kept there, and show once it is.
type BatchApplied struct {
	// LSN is how far the target now is.
	LSN LSN
	// Changes counts those that were applied or kept.
	Changes int
	// CommitTime is the source's, of the last transaction. It is zero if that is not known.
	CommitTime time.Time
}

// Message is a transactional pg_logical_emit_message with one of [Config.MessagePrefixes].
type Message struct {
	// Commit is the position of its transaction, which all messages of that transaction share.
	Commit  LSN
	Prefix  string
	Content []byte
}

// HealthChanged gives the health when [Run] first learns it and whenever it changes.
type HealthChanged struct{ Health Health }

// Progress comes about once a second from [Clone] and [Run], also during an outage, and from [Verify] and [Cutover] as they compare.
type Progress struct {
	// Phase and Health are "" until they are known. A comparison's phase is [PhaseComparing].
	Phase  Phase
	Health Health
	// Connected says that the stream is open. A clone has none.
	Connected bool
	// Ready counts those of the Objects that are.
	Ready, Objects int
	// BytesDone is how much of BytesTotal, the size of the source's tables, has been copied or compared.
	BytesDone, BytesTotal int64
	// Tables holds the largest few whose sync is under way.
	Tables []ObjectStatus
	// LagBytes, LagSeconds, SecondsLeft and Waiting are as in [StatusReport].
	SecondsLeft *float64
	LagBytes    int64
	LagSeconds  float64
	Waiting     string
}

func (ObjectReady) event()   {}
func (BatchApplied) event()  {}
func (Message) event()       {}
func (HealthChanged) event() {}
func (Progress) event()      {}

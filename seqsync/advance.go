package seqsync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/jackc/pgerrcode"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

const (
	lockGroup = 250
	// Holding one sequence while waiting for another could deadlock with the target's users, so
	// a group hardly waits at all. A lone sequence may wait, well under deadlock_timeout.
	groupLockTimeout = "1ms"
	loneLockTimeout  = "100ms"
	// maxDraws is the longest gap that a role without ownership closes by calling nextval.
	maxDraws = 1_000_000
)

// move is a sequence and the source's state of it.
type move struct {
	*sequence
	source value
}

// advance brings the target's sequences to the source's states. It marks those that it
// could not lock as blocked. Unless durable, the caller's next commit makes the result so.
func (s *Syncer) advance(ctx context.Context, moves []move, durable bool) error {
	var owned, alone []move
	for _, m := range moves {
		if m.definition.Owned && m.blocked == "" {
			owned = append(owned, m)
		} else {
			alone = append(alone, m)
		}
	}
	for group := range slices.Chunk(owned, lockGroup) {
		if err := s.setLocked(ctx, group, groupLockTimeout, durable); err != nil {
			if problem.Code(err) == "" {
				return err
			}
			alone = append(alone, group...)
		}
	}
	for _, m := range alone {
		if err := s.advanceOne(ctx, m, durable); err != nil {
			return err
		}
	}
	return nil
}

func (s *Syncer) advanceOne(ctx context.Context, m move, durable bool) (err error) {
	if m.definition.Owned {
		err = s.setLocked(ctx, []move{m}, loneLockTimeout, durable)
	} else {
		err = s.draw(ctx, m)
	}
	m.blocked = ""
	switch problem.Code(err) {
	case pgerrcode.LockNotAvailable:
		// Its users may have taken it past the source by now, so look again next time.
		m.blocked, m.onTarget = "is locked by an open transaction on the target", nil
		return nil
	case pgerrcode.NumericValueOutOfRange, pgerrcode.SequenceGeneratorLimitExceeded:
		err = outOfBounds(m.Name, m.source.last, err)
	}
	if err == nil || problem.Transient(err) {
		return err
	}
	return s.blockIfUnfollowed(ctx, m.sequence, problem.Explain(err, "sequence "+m.Name.String(), "cannot be advanced on the target",
		"it must exist there, and the target's role must own it or have SELECT and UPDATE on it"))
}

// blockIfUnfollowed returns a sequence's failure, unless following the source's schema will cure it.
func (s *Syncer) blockIfUnfollowed(ctx context.Context, member *sequence, failure error) error {
	// No edit can have come since the failure: this is the sequence turn.
	err := s.Explain(ctx, origin.Misfit{OID: member.OID, Version: s.Registry.Version(), Err: failure})
	if !errors.Is(err, origin.ErrUnfollowed) {
		return err
	}
	member.blocked, member.unfollowed = "has a new definition on the source", true
	member.definition, member.onTarget = nil, nil
	return nil
}

// outOfBounds is the problem of a source value that the target's sequence cannot hold.
func outOfBounds(name pg.Name, last int64, cause error) *problem.Problem {
	bound := "MAXVALUE"
	if last <= 0 {
		bound = "MINVALUE"
	}
	return &problem.Problem{
		Object: "sequence " + name.String(),
		Cause:  fmt.Sprintf("is at %d on the source, which is outside its bounds on the target", last),
		Err:    cause,
		Fix:    fmt.Sprintf("widen it on the target, such as: ALTER SEQUENCE %s AS bigint %s ...;", name.Quoted(), bound),
	}
}

// setLocked compares and sets under a lock that keeps nextval out; without it, a value drawn
// between the two would be handed out again. Giving a sequence to its present owner takes
// that lock and changes nothing.
func (s *Syncer) setLocked(ctx context.Context, moves []move, lockTimeout string, durable bool) error {
	oids, names := make([]uint32, len(moves)), make(map[uint32]string, len(moves))
	for i, m := range moves {
		oids[i], names[m.definition.OID] = m.definition.OID, m.Name.Quoted()
	}
	sql := "BEGIN; SET LOCAL lock_timeout = " + pg.Literal(lockTimeout) + ";"
	if !durable {
		sql += "SET LOCAL synchronous_commit = off;"
	}
	sql += `DO $$ DECLARE statement text; BEGIN
		FOR statement IN SELECT format('ALTER SEQUENCE %s OWNER TO %I', oid::regclass, pg_get_userbyid(relowner))
			FROM pg_catalog.pg_class WHERE oid = ANY ('{` + pg.List(oids, formatOID) + `}'::oid[])
		LOOP EXECUTE statement; END LOOP; END $$;` + directReadSQL(oids, names)
	values := make(map[uint32]value, len(moves))
	advanced := 0
	err := queryValues(ctx, s.target, sql, values)
	if err == nil {
		sql = ""
		for _, m := range moves {
			if m.follows(values[m.definition.OID], m.source) {
				sql += m.setSQL()
				advanced++
				values[m.definition.OID] = m.source
			}
		}
		err = pg.Script(ctx, s.target, sql+"COMMIT")
	}
	if err != nil {
		_ = pg.Script(ctx, s.target, "ROLLBACK") // If this fails, so does the next use of the connection.
		return err
	}
	s.Observer.Count(telemetry.SequenceAdvances, advanced)
	for _, m := range moves {
		m.onTarget = new(values[m.definition.OID])
	}
	return nil
}

// draw advances a sequence that the role may not lock. Calling nextval is atomic and only goes
// forward. A gap too long for that is set: users cannot close it between the read and the set.
func (s *Syncer) draw(ctx context.Context, m move) error {
	oid := m.definition.OID
	readSQL := directReadSQL([]uint32{oid}, map[uint32]string{oid: m.Name.Quoted()})
	values := map[uint32]value{}
	if err := queryValues(ctx, s.target, readSQL, values); err != nil {
		return err
	}
	if target := values[oid]; m.follows(target, m.source) {
		sql := m.setSQL()
		// Setting a value out of bounds fails and changes nothing; drawing towards it would use the sequence up.
		fits := m.definition.Min <= m.source.last && m.source.last <= m.definition.Max
		if count := draws(target, m.source, m.definition.Increment); count <= maxDraws && fits && !m.cycles {
			sql = fmt.Sprintf("SELECT count(nextval(%d::oid)) FROM (SELECT generate_series(1, %d)) AS g; DISCARD SEQUENCES", oid, count)
		}
		if err := pg.Script(ctx, s.target, sql); err != nil {
			return err
		}
		s.Observer.Count(telemetry.SequenceAdvances, 1)
		if err := queryValues(ctx, s.target, readSQL, values); err != nil {
			return err
		}
	}
	m.onTarget = new(values[oid])
	return nil
}

func (m move) setSQL() string {
	return fmt.Sprintf("SELECT setval(%d::oid, '%d', %t);", m.definition.OID, m.source.last, m.source.called)
}

func formatOID(oid uint32) string { return strconv.FormatUint(uint64(oid), 10) }

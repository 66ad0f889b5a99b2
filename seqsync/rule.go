package seqsync

// value is a sequence's whole state.
type value struct {
	last int64
	// called says that last has been handed out; otherwise it is the next to be.
	called bool
}

// advances reports whether setting the target to the source's state moves it forward:
// neither its last value nor the next it would hand out may go back.
func advances(target, source value, increment int64) bool {
	gap, step, forward := distance(target.last, source.last, increment)
	switch {
	case !forward:
		return false
	case gap == 0:
		return source.called && !target.called
	case target.called && !source.called:
		return gap >= step
	}
	return true
}

// distance measures from one value to another in the direction of increment.
// It is unsigned, since the bounds of a bigint are further apart than a bigint holds.
func distance(from, to, increment int64) (gap, step uint64, forward bool) {
	if increment < 0 {
		return uint64(from) - uint64(to), -uint64(increment), to <= from
	}
	return uint64(to) - uint64(from), uint64(increment), to >= from
}

// draws returns how many calls of nextval take the target past everything the source has
// handed out. The source must advance the target.
func draws(target, source value, increment int64) uint64 {
	gap, step, _ := distance(target.last, source.last, increment)
	count := gap / step
	if gap%step != 0 {
		count++
	}
	if !target.called && count < ^uint64(0) {
		count++
	}
	if !source.called {
		count--
	}
	return count
}

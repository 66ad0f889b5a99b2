package change

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// ErrMalformed is wrapped by every decoding error.
var ErrMalformed = errors.New("malformed replication message")

// reader consumes big-endian fields. After a short read it yields zeros and stays failed,
// so callers check once at the end.
type reader struct {
	data   []byte
	failed bool
}

func (r *reader) take(count int) []byte {
	if count < 0 || count > len(r.data) {
		r.data, r.failed = nil, true
		return nil
	}
	taken := r.data[:count:count]
	r.data = r.data[count:]
	return taken
}

var zeros [8]byte

func (r *reader) fixed(count int) []byte {
	if taken := r.take(count); !r.failed {
		return taken
	}
	return zeros[:count]
}

func (r *reader) byte() byte     { return r.fixed(1)[0] }
func (r *reader) uint16() uint16 { return binary.BigEndian.Uint16(r.fixed(2)) }
func (r *reader) uint32() uint32 { return binary.BigEndian.Uint32(r.fixed(4)) }
func (r *reader) uint64() uint64 { return binary.BigEndian.Uint64(r.fixed(8)) }
func (r *reader) sized() []byte  { return r.take(int(r.uint32())) }

func (r *reader) string() string {
	text := r.take(bytes.IndexByte(r.data, 0))
	r.take(1)
	return string(text)
}

// tuple consumes a row, which must have the given number of columns.
func (r *reader) tuple(columns int) (_ Tuple, whole bool) {
	start, whole := r.data, true
	if int(r.uint16()) != columns {
		r.failed = true
	}
	for range columns {
		switch Kind(r.byte()) {
		case Text:
			r.sized()
		case Unchanged:
			whole = false
		case Null:
		default:
			r.failed = true
		}
	}
	length := len(start) - len(r.data)
	return Tuple(start[:length:length]), whole
}

// rows consumes the old and new tuples of a row change.
func (r *reader) rows(c *Change) {
	columns := len(c.Relation.Columns)
	tag := r.byte()
	if (tag == 'K' || tag == 'O') && c.Op != Insert {
		c.Old, _ = r.tuple(columns)
		if c.Op == Delete {
			return
		}
		tag = r.byte()
	}
	if tag != 'N' || c.Op == Delete {
		r.failed = true
	}
	c.New, c.Whole = r.tuple(columns)
}

// relation consumes the rest of the data as the body of a relation message.
func (r *reader) relation() *Relation {
	relation := &Relation{wire: bytes.Clone(r.data)}
	relation.OID = r.uint32()
	relation.Name.Schema, relation.Name.Name = r.string(), r.string()
	relation.FullIdentity = r.byte() == 'f'
	for count := r.uint16(); count > 0 && !r.failed; count-- {
		flags := r.byte()
		relation.Columns = append(relation.Columns, Column{
			Key: flags&1 == 1, Withheld: flags&withheldFlag != 0, Name: r.string(), TypeOID: r.uint32(), Modifier: int32(r.uint32()),
		})
	}
	r.leaves(relation)
	return relation
}

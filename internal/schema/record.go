package schema

// Standing says what a target object is to us.
type Standing string

// The values are a stored format.
const (
	// Followed is an object that came from the source, or was found equal to the source's.
	Followed Standing = "followed"
	// Foreign is one that the target had first, under the name of a source object that it differs from.
	Foreign Standing = "foreign"
	// Kept is one that the source has dropped, and that something which stays on the target needs.
	Kept Standing = "kept"
	// Lifted is one of the target's own that was in the way of a change, and has yet to be put back.
	Lifted Standing = "lifted"
)

// Record is the ledger's line for one object. What has none is the target's own. It is a stored format.
type Record struct {
	// Key is the object's on the target.
	Key Key `json:"key"`
	// Catalog and the OIDs are its addresses, as far as it has any and they are known.
	Catalog   uint32 `json:"catalog,omitempty"`
	SourceOID uint32 `json:"source_oid,omitempty"`
	TargetOID uint32 `json:"target_oid,omitempty"`
	// SourceHash is that of the source's text as it was last followed. TargetHash is that of the
	// target's text for it, and is "" from when we make the object until we next read it.
	SourceHash string `json:"source_hash,omitempty"`
	TargetHash string `json:"target_hash,omitempty"`
	// SourceBinding is the source's Binding that goes with SourceHash.
	SourceBinding int64    `json:"source_binding,omitempty"`
	Standing      Standing `json:"standing"`
	// PutBack makes a Lifted object again.
	PutBack string `json:"put_back,omitempty"`
}

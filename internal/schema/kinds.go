package schema

// The kinds of pg_dump that have code of their own. Any other is made and removed by its statements alone.
const (
	KindSchema       = "SCHEMA"
	KindExtension    = "EXTENSION"
	KindTable        = "TABLE"
	KindForeignTable = "FOREIGN TABLE"
	KindSequence     = "SEQUENCE"
	KindView         = "VIEW"
	KindMatView      = "MATERIALIZED VIEW"
	KindType         = "TYPE"
	KindDomain       = "DOMAIN"
	KindDefault      = "DEFAULT"
	KindConstraint   = "CONSTRAINT"
	KindCheck        = "CHECK CONSTRAINT"
	KindForeignKey   = "FK CONSTRAINT"
	KindIndex        = "INDEX"
	KindIndexAttach  = "INDEX ATTACH"
	KindTableAttach  = "TABLE ATTACH"
	KindOwnedBy      = "SEQUENCE OWNED BY"
	KindStatistics   = "STATISTICS"
	KindTrigger      = "TRIGGER"
	KindRule         = "RULE"
	KindPolicy       = "POLICY"
	KindRowSecurity  = "ROW SECURITY"
	KindComment      = "COMMENT"
	KindLabel        = "SECURITY LABEL"
	KindGrant        = "ACL"
	KindDefaultGrant = "DEFAULT ACL"
	KindPublication  = "PUBLICATION"
	KindUserMapping  = "USER MAPPING"
)

// The kinds that are cut out of other entries.
const (
	KindColumn          = "COLUMN"
	KindGenerated       = "GENERATED"
	KindIdentity        = "IDENTITY"
	KindNotNull         = "NOT NULL"
	KindOwner           = "OWNER"
	KindReplicaIdentity = "REPLICA IDENTITY"
	KindInherits        = "INHERITS"
	KindPartitioning    = "PARTITIONING"
	KindAttributes      = "ATTRIBUTES"
	KindVersion         = "VERSION"
	// KindOption is any other setting of an object, such as a fillfactor, or that a trigger is disabled.
	KindOption = "OPTION"
)

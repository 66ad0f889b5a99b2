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
	// KindPublishedTable and KindPublishedSchema are members of a publication.
	KindPublishedTable  = "PUBLICATION TABLE"
	KindPublishedSchema = "PUBLICATION TABLES IN SCHEMA"
	KindUserMapping     = "USER MAPPING"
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
	KindVersion         = "VERSION"
	KindMember          = "EXTENSION MEMBER"
	// KindOption is any other setting of an object, such as a fillfactor, or that a trigger is disabled.
	KindOption = "OPTION"
)

// The kinds that a dump leaves out.
const (
	KindDatabase    = "DATABASE"
	KindLargeObject = "LARGE OBJECT"
	// KindSetting is one that is stored for the database, or for a role in it.
	KindSetting = "SETTING"
)

// Some facets of KindOption.
const (
	FacetUnlogged = "OPTION unlogged"
	// FacetOf is a typed table's type.
	FacetOf = "OPTION of"
	// FacetForced makes row-level security bind the owner too.
	FacetForced = "OPTION forced row security"
	// FacetMapping starts that of one token type's dictionaries in a text search configuration.
	FacetMapping = "OPTION mapping for "
	// FacetFiring is for a trigger or rule that is not enabled in the usual way.
	FacetFiring = "OPTION firing"
)

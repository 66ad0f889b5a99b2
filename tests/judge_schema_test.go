package tests

import (
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

const dumpedName = `("([^"]|"")*"|\w+)`

var (
	// dumpHeading begins an entry of a dump. pg_dump prints a newline in a name as a space there.
	dumpHeading = regexp.MustCompile(`(?m)^-- Name: (.*); Type: (.*?); Schema: (.*?); Owner.*$`)
	// dumpFiller is a line that pg_dump prints between entries.
	dumpFiller = regexp.MustCompile(`^(|--|-- PostgreSQL database dump complete|\\unrestrict .*|SET default_table(space|_access_method) = .*)$`)
	// notNull is a column's NOT NULL in CREATE TABLE, and inheritedNotNull that of a column which is not listed.
	notNull          = regexp.MustCompile(`( CONSTRAINT ` + dumpedName + `)? NOT NULL`)
	inheritedNotNull = regexp.MustCompile(`(?m)^    (CONSTRAINT ` + dumpedName + ` )?NOT NULL ` + dumpedName + `,?\n`)
)

// schemaDifferences compares the dumps of both sides entry by entry.
func (p *pair) schemaDifferences() (found []string) {
	p.t.Helper()
	sourceDump, targetDump := p.dumpSchema(p.source), p.dumpSchema(p.target)
	source, target := p.dumpEntries(sourceDump), p.dumpEntries(targetDump)
	names := source.unequal(target)
	// A definition can print differently after a restore, and once more after a second one.
	for range 2 {
		if !slices.ContainsFunc(names, func(name string) bool { return source[name] != nil && target[name] != nil || isFunctionGrant(name) }) {
			break
		}
		sourceDump, targetDump = p.restoreAndDump(sourceDump), p.restoreAndDump(targetDump)
		sourceAgain, targetAgain := p.dumpEntries(sourceDump), p.dumpEntries(targetDump)
		names = slices.DeleteFunc(names, func(name string) bool {
			return sourceAgain[name] != nil && slices.Equal(sourceAgain[name], targetAgain[name]) || restoredUnderAnotherName(name, source, sourceAgain, target)
		})
	}
	for _, name := range names {
		found = append(found, shortDiff(name, source[name], target[name]))
	}
	return found
}

func isFunctionGrant(name string) bool {
	return strings.HasPrefix(name, "ACL ") && strings.Contains(name, ".FUNCTION ")
}

// restoredUnderAnotherName holds for a grant on a function whose arguments the target's server names differently.
// Each grant on a function of that name must have been restored, and be on the target.
func restoredUnderAnotherName(name string, source, restored, target description) bool {
	function, _, _ := strings.Cut(name, "(")
	grants := func(d description) description {
		d = maps.Clone(d)
		maps.DeleteFunc(d, func(other string, _ []string) bool { return !strings.HasPrefix(other, function+"(") })
		return d
	}
	return isFunctionGrant(name) && len(grants(restored)) == len(grants(source)) && len(grants(restored).unequal(grants(target))) == 0
}

// newerProgram returns the path of a client program of the newer server.
func (p *pair) newerProgram(name string) string {
	install := p.target.Server.Install()
	if source := p.source.Server.Install(); source.Major > install.Major {
		install = source
	}
	return filepath.Join(install.BinDir, name)
}

func (p *pair) dumpSchema(database *pgtest.Database) string {
	p.t.Helper()
	var complaints strings.Builder
	command := exec.Command(p.newerProgram("pg_dump"), "--schema-only", "--no-subscriptions", "--exclude-schema=pgratchet", database.URL)
	command.Stderr = &complaints
	dump, err := command.Output()
	require.NoError(p.t, err, "pg_dump: %s", &complaints)
	return string(dump)
}

// restoreAndDump goes on after an error. An entry that does not restore is missing from the result, and so excuses nothing.
func (p *pair) restoreAndDump(dump string) string {
	p.t.Helper()
	scratch := pgtest.NewDatabase(p.t, p.target.Server)
	command := exec.Command(p.newerProgram("psql"), "--no-psqlrc", "--quiet", scratch.URL)
	command.Stdin = strings.NewReader(dump)
	output, err := command.CombinedOutput()
	require.NoError(p.t, err, "psql: %s", output)
	return p.dumpSchema(scratch)
}

func (p *pair) dumpEntries(dump string) description {
	entries := description{}
	bodies := dumpHeading.Split(dump, -1)[1:]
	for i, heading := range dumpHeading.FindAllStringSubmatch(dump, -1) {
		name, kind, schema := heading[1], heading[2], heading[3]
		if p.meantToDiffer(kind, name) {
			continue
		}
		key := kind + " " + strings.TrimPrefix(schema+"."+name, "-.")
		if (kind == "TABLE" || kind == "PUBLICATION") && p.source.Server.Install().Major < 18 && p.target.Server.Install().Major >= 18 {
			bodies[i] = withoutNewIn18(bodies[i])
		}
		for line := range strings.SplitSeq(bodies[i], "\n") {
			if !dumpFiller.MatchString(line) {
				entries[key] = append(entries[key], line)
			}
		}
		// Grants are printed in the order in which they were given.
		if strings.HasSuffix(kind, "ACL") {
			slices.Sort(entries[key])
		}
	}
	return entries
}

// meantToDiffer picks the subscription's own publications and fence, what names a temporary type, and the schema public if only one side has the owner that 15 gave it.
func (p *pair) meantToDiffer(kind, name string) bool {
	if kind == "SCHEMA" && name == "public" {
		return (p.source.Server.Install().Major < 15) != (p.target.Server.Install().Major < 15)
	}
	if strings.Contains(name, "pg_temp_") || (kind == "TRIGGER" && strings.HasSuffix(name, " pgratchet_fence")) {
		return true
	}
	return strings.HasPrefix(kind, "PUBLICATION") && strings.HasPrefix(name, p.config.Name)
}

// withoutNewIn18 takes out what an older source cannot say: a NOT NULL's name, whether a child has one of its own
// besides its parent's, and that a publication sends generated columns. The digests have which columns are NOT NULL.
func withoutNewIn18(body string) string {
	body = notNull.ReplaceAllString(inheritedNotNull.ReplaceAllString(body, ""), "")
	return strings.NewReplacer(",\n", "\n", ", publish_generated_columns = stored", "").Replace(body)
}

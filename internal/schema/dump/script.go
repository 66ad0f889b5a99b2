package dump

import (
	"regexp"
	"strconv"
	"strings"
)

// entry is one item of a dump.
type entry struct {
	id int
	// class and oid locate it in the source's catalog. They are zero for grants, comments and the like.
	class, oid uint32
	// kind is pg_dump's, such as TABLE or FK CONSTRAINT; title adds the name.
	kind, title string
	dependsOn   []int
	afterRows   bool
	sql         string
	// Once dumps are merged, piece says which it is from, and tables holds those that its SQL names.
	piece  int
	tables []uint32
}

var (
	listLine = regexp.MustCompile(`(?m)^(\d+); (\d+) (\d+) (.*)$`)
	// A heading is only comment lines: pg_restore replaces line breaks in the names there.
	heading = regexp.MustCompile(`(?m)^--\n-- TOC entry (\d+) \(class (\d+) OID (\d+)\)\n(?:-- Dependencies: ([\d ]+)\n)?` +
		`-- Name: (.*); Type: ([A-Z ]+); Schema: (.*); Owner: .*\n(?:-- .*\n)*--\n`)
	// The access method is set ahead of the heading of the first table that needs it.
	accessMethod = regexp.MustCompile(`\nSET (default_table_access_method = .*;)\s*$`)
)

// parseList returns the "id class oid" of each entry that an archive lists.
func parseList(list string) map[string]bool {
	listed := map[string]bool{}
	for _, match := range listLine.FindAllStringSubmatch(list, -1) {
		listed[strings.Join(match[1:4], " ")] = true
	}
	return listed
}

// parseScript cuts pg_restore's verbose output at its headings. Text that merely looks like
// one, in a function's body or a comment, is not among those listed.
func parseScript(script string, listed map[string]bool, afterRows bool) []entry {
	if end := strings.LastIndex(script, "\n-- Completed on "); end >= 0 {
		script = script[:end]
	}
	var (
		entries []entry
		method  string
		start   int
	)
	closeEntry := func(end int) {
		body, applying := script[start:end], method
		if match := accessMethod.FindStringSubmatchIndex(body); match != nil {
			method, body = "SET LOCAL "+body[match[2]:match[3]]+"\n", body[:match[0]]
		}
		if len(entries) == 0 {
			return
		}
		last := &entries[len(entries)-1]
		last.sql = strings.TrimSpace(body)
		if last.kind == "TABLE" || last.kind == "MATERIALIZED VIEW" {
			last.sql = applying + last.sql
		}
	}
	for _, at := range heading.FindAllStringSubmatchIndex(script, -1) {
		group := func(n int) string { return script[max(at[2*n], 0):max(at[2*n+1], 0)] }
		key := group(1) + " " + group(2) + " " + group(3)
		if !listed[key] {
			continue
		}
		delete(listed, key)
		closeEntry(at[0])
		next := entry{
			id: number(group(1)), class: uint32(number(group(2))), oid: uint32(number(group(3))),
			kind: group(6), title: strings.ToLower(group(6)) + " " + strings.TrimPrefix(group(7)+".", "-.") + group(5), afterRows: afterRows,
		}
		for id := range strings.FieldsSeq(group(4)) {
			next.dependsOn = append(next.dependsOn, number(id))
		}
		entries, start = append(entries, next), at[1]
	}
	closeEntry(len(script))
	return entries
}

func number(digits string) int {
	value, _ := strconv.Atoi(digits)
	return value
}

//go:build histories

package tests

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var (
	scriptToken = regexp.MustCompile(`(?s)^(--[^\n]*|/\*.*?\*/|[eE]'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$(?:[\pL_]\w*)?\$|\\;|\\[^\n]*|\w[\w$]*|\s+|.)`)
	copyIn      = regexp.MustCompile(`(?is)^copy\b.*\bfrom\s+std(in|out)\b`)
	// copyData is the rest of the line and the rows. It does not reach over another COPY, since one that is to fail may have no rows.
	copyData  = regexp.MustCompile(`(?s)^[^\n]*\n((?:[^\n]*\n)*?)(\\\.\n|(?i:copy)\s)`)
	reconnect = regexp.MustCompile(`^\\c(onnect)?\b`)
)

// scriptStatement is a statement or a backslash command of a psql script.
type scriptStatement struct {
	line int
	sql  string
	// data has the rows that follow COPY FROM STDIN.
	data string
}

func (s scriptStatement) copiesIn() bool   { return copyIn.MatchString(s.sql) }
func (s scriptStatement) reconnects() bool { return reconnect.MatchString(s.sql) }

// splitScript cuts a script where psql would. It fills in no variables, so a statement that has one fails.
func splitScript(script string) (statements []scriptStatement) {
	for rest := script; rest != ""; {
		token := nextToken(rest)
		if isBlank(token) || token[0] == '\\' && !reconnect.MatchString(token) {
			rest = rest[len(token):]
			continue
		}
		statement := scriptStatement{line: 1 + strings.Count(script[:len(script)-len(rest)], "\n"), sql: token}
		if !statement.reconnects() {
			statement.sql = rest[:statementLength(rest)]
		}
		rest = rest[len(statement.sql):]
		if statement.copiesIn() {
			statement.data, rest = cutCopyData(rest)
		}
		statements = append(statements, statement)
	}
	return statements
}

func cutCopyData(text string) (data, rest string) {
	match := copyData.FindStringSubmatch(text)
	if match == nil || match[2] != "\\.\n" {
		return "", text
	}
	return match[1], text[len(match[0]):]
}

func isBlank(token string) bool {
	return strings.TrimSpace(token) == "" || strings.HasPrefix(token, "--") || strings.HasPrefix(token, "/*")
}

// nextToken takes a dollar-quoted string whole.
func nextToken(text string) string {
	token := scriptToken.FindString(text)
	if len(token) < 2 || token[0] != '$' {
		return token
	}
	body, _, closed := strings.Cut(text[len(token):], token)
	if !closed {
		return text
	}
	return token + body + token
}

// statementLength reaches to a backslash command, or over a semicolon outside parentheses and BEGIN ATOMIC.
func statementLength(text string) (length int) {
	parentheses, blocks := 0, 0
	for length < len(text) {
		token := nextToken(text[length:])
		if token[0] == '\\' {
			break
		}
		length += len(token)
		token = strings.ToLower(token)
		switch {
		case token == "(":
			parentheses++
		case token == ")":
			parentheses--
		case token == "atomic", token == "case" && blocks > 0:
			blocks++
		case token == "end" && blocks > 0:
			blocks--
		case token == ";" && parentheses <= 0 && blocks == 0:
			return length
		}
	}
	return length
}

func TestReplaySplitsAsPsqlDoes(t *testing.T) {
	require.Equal(t, []scriptStatement{
		{line: 2, sql: `SELECT ';', E'\';', $a$ $$; $a$;`},
		{line: 3, sql: `\c -`},
		{line: 4, sql: "COPY gone FROM stdin;"},
		{line: 5, sql: "COPY t FROM stdin;", data: "it's\n"},
		{line: 8, sql: "CREATE PROCEDURE p() BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END;"},
		{line: 9, sql: "SELECT 1 "},
	}, splitScript(`-- a; comment
SELECT ';', E'\';', $a$ $$; $a$; \d t
\c -
COPY gone FROM stdin;
COPY t FROM stdin;
it's
\.
CREATE PROCEDURE p() BEGIN ATOMIC SELECT CASE WHEN true THEN 1 END; END;
SELECT 1 \gset
`))
}
